#include "daemon/profd/kernel/user_reads.h"

#include "daemon/profd/kernel/perf.h"
#include "lib/base/io.h"
#include "lib/base/parse.h"

#include "read_trial.skel.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define VERSION(major, minor, patch) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (patch))
#define SERIES(version) ((version) >> 16)

static uint64_t parse_version(const char *text)
{
	uint64_t parts[3] = { 0 };
	char *at = (char *)text;

	for (size_t i = 0; i < ARRAY_LEN(parts) && (i == 0 || *at++ == '.'); i++)
		parts[i] = strtoul(at, &at, 10) & 0xffff;
	return VERSION(parts[0], parts[1], parts[2]);
}

/* Debian's release says 6.1.0 whatever the patch level is. */
static uint64_t find_number(const char *release, const char *version)
{
	const char *debian = strstr(version, "Debian ");
	uint64_t number = parse_version(release);
	uint64_t debians = debian ? parse_version(debian + strlen("Debian ")) : 0;

	return SERIES(debians) == SERIES(number) ? debians : number;
}

bool user_reads_need_trial(const char *release, const char *version)
{
	uint64_t number = find_number(release, version);

	return number < VERSION(6, 1, 36) || (number >= VERSION(6, 2, 0) && number < VERSION(6, 3, 10));
}

bool user_reads_may_freeze(const char *release, const char *version, enum read_trial trial)
{
	if (!user_reads_need_trial(release, version) || trial == TRIAL_FIXED)
		return false;
	/* A kernel from 5.19 on has the lookup, so a trial that missed it may have been blind to inlined
	 * code. */
	return trial != TRIAL_NO_LOOKUP || find_number(release, version) >= VERSION(5, 19, 0);
}

/*
 * Counts this thread's lookups, with kprobes. The check's first version called find_vm_area, and before that
 * find_vmap_area was static and may have no symbol.
 */
static bool open_counters(fd_list *counters)
{
	static const char *const lookups[] = { "find_vmap_area", "find_vm_area" };
	AUTO_DONE(buf_done) struct buf text = { 0 };
	uint64_t type;

	if (io_read_file("/sys/bus/event_source/devices/kprobe/type", KIB, &text) ||
	    parse_uint(buf_str(&text), 0, UINT32_MAX, &type))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(lookups); i++) {
		struct perf_event_attr attr = { .type = type,
						.size = sizeof(attr),
						.kprobe_func = (uintptr_t)lookups[i] };
		int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

		if (fd >= 0)
			vec_push(counters, fd);
		else if (errno != ENOENT)
			return false;
	}
	return counters->len;
}

/* Reads once, and adds up the lookups so far. */
static bool try_read(struct read_trial_bpf *bpf, bool may_fault, const fd_list *counters, uint64_t *lookups)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	char source[sizeof(bpf->bss->copy)] = "";

	bpf->bss->address = (uintptr_t)source;
	bpf->bss->may_fault = may_fault;
	if (bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.profd_read_trial), &run) || run.retval)
		return false;
	VEC_EACH(fd, counters) {
		uint64_t count;

		if (read(*fd, &count, sizeof(count)) != sizeof(count))
			return false;
		*lookups += count;
	}
	return true;
}

static enum read_trial run_trial(void)
{
	AUTO_DONE(fd_list_done) fd_list counters = { 0 };
	struct read_trial_bpf *bpf = read_trial_bpf__open_and_load();
	uint64_t without_faults = 0, with_faults = 0;
	bool has_run = bpf && open_counters(&counters) && try_read(bpf, false, &counters, &without_faults) &&
		       try_read(bpf, true, &counters, &with_faults);

	read_trial_bpf__destroy(bpf);
	if (!has_run)
		return TRIAL_IMPOSSIBLE;
	return without_faults ? TRIAL_LOCKS : with_faults ? TRIAL_FIXED : TRIAL_NO_LOOKUP;
}

bool user_reads_are_safe(bool verbose)
{
	static const char *const findings[] = {
		[TRIAL_IMPOSSIBLE] = "could not be made; it needs kprobes",
		[TRIAL_LOCKS] = "took the vmap lock",
		[TRIAL_FIXED] = "shows that the kernel has the fix",
		[TRIAL_NO_LOOKUP] = "shows no use of the vmap lock by any copy",
	};
	struct utsname machine;

	if (uname(&machine))
		return false;
	if (!user_reads_need_trial(machine.release, machine.version))
		return true;
	if (!verbose)
		libbpf_set_print(NULL);

	enum read_trial trial = run_trial();

	if (verbose)
		log_line("a trial read of user memory %s", findings[trial]);
	return !user_reads_may_freeze(machine.release, machine.version, trial);
}
