/* What profd concludes about a kernel. */
#include "daemon/profd/kernel/user_reads.h"
#include "lib/base/io.h"
#include "lib/base/kernel_floor.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define RHEL "5.14.0-362.8.1.el9_3.x86_64"
#define OF_5_18 \
	"\0BPF_MAP_TYPE_TASK_STORAGE\0BPF_FUNC_loop\0BPF_FUNC_find_vma\0BPF_FUNC_copy_from_user_task\0"

static void test_a_kernel_may_freeze_unless_its_number_or_a_trial_clears_it(void **state)
{
	enum {
		NEVER = 0,
		UNLESS_CLEARED = 1 << TRIAL_IMPOSSIBLE | 1 << TRIAL_LOCKS,
		UNLESS_FIXED = UNLESS_CLEARED | 1 << TRIAL_NO_LOOKUP,
	};
	static const struct {
		const char *release, *version;
		unsigned freezes; /* after which trials */
	} cases[] = {
		{ RHEL, "#1 SMP PREEMPT_DYNAMIC", UNLESS_CLEARED },
		{ "5.19", "", UNLESS_FIXED },
		{ "6.1.35", "#1 SMP", UNLESS_FIXED },
		{ "6.1.36", "#1 SMP", NEVER },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", UNLESS_FIXED },
		{ "6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", NEVER },
		{ "6.2.16", "#1 SMP Debian 12", UNLESS_FIXED },
		{ "6.2.0-39-generic", "#40-Ubuntu SMP", UNLESS_FIXED },
		{ "6.3.9-arch1-1", "", UNLESS_FIXED },
		{ "6.3.10", "", NEVER },
		{ "6.12.0", "", NEVER },
		{ "custom", "", UNLESS_CLEARED },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		const char *release = cases[i].release, *version = cases[i].version;

		assert_int_equal(user_reads_need_trial(release, version), cases[i].freezes != NEVER);
		for (enum read_trial trial = 0; trial <= TRIAL_NO_LOOKUP; trial++)
			if (user_reads_may_freeze(release, version, trial) != (cases[i].freezes >> trial & 1))
				fail_msg("%s is misjudged after trial %d", release, trial);
	}
}

/* The error's text, or "". */
static const char *judge(const char *release, const char *btf, size_t size)
{
	static struct error error;
	AUTO_FD int fd = io_memory_file("btf", btf, size);
	AUTO(free) char *path = str_format("/proc/self/fd/%d", fd);

	return kernel_check_floor(release, path, &error) ? error.text : "";
}

#define JUDGE(release, btf) judge(release, btf, sizeof(btf))

static void test_a_kernel_with_an_old_number_is_judged_by_its_features(void **state)
{
	struct error error;

	(void)state;
	assert_string_equal(JUDGE(RHEL, OF_5_18 "BPF_TASK_ITER_TID"), "");
	assert_string_equal(JUDGE("5.15.0", "\0BPF_MAP_TYPE_TASK_STORAGE"),
			    "Linux 5.15.0 is older than 6.1 and lacks bpf_loop; boot Linux 6.1 or later");
	assert_non_null(strstr(JUDGE("6.0.19", OF_5_18), "iterators"));
	assert_non_null(strstr(JUDGE(RHEL, OF_5_18 "BPF_TASK_ITER_TIDY\0NO_BPF_TASK_ITER_TID"), "iterators"));
	assert_int_equal(kernel_check_floor("4.19.0", "/nonexistent", &error), -ENOSYS);
	assert_string_equal(JUDGE("6.1.0-9-amd64", ""), "");
	assert_string_equal(JUDGE("6.12.0", ""), "");
	assert_string_equal(JUDGE("10.0", ""), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_kernel_may_freeze_unless_its_number_or_a_trial_clears_it),
		cmocka_unit_test(test_a_kernel_with_an_old_number_is_judged_by_its_features),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
