/* What a recorder keeps of the warnings and the tasks that it is given. */
#include "daemon/profd/record/recorder.h"
#include "daemon/profd/record/task_numbers.h"
#include "lib/base/clock.h"
#include "lib/base/io.h"
#include "lib/profile/reader.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void many_notices_of_one_kind_crowd_out_no_other_and_their_end_is_told(void **state)
{
	AUTO_FD int fd = io_memory_file("recording", NULL, 0);
	struct recorder *recorder = recorder_new(
		&(struct recorder_options){ .fd = fd, .id = "", .name = "", .owner = "", .targets = "" });
	AUTO(profile_free) struct profile *profile = profile_new();

	(void)state;
	for (int i = 0; i < 1000; i++)
		recorder_add_notice(recorder, "library %d is not covered", i / 2);
	recorder_add_notice(recorder, "something else");
	assert_int_equal(recorder_flush(recorder, clock_now(), ENDING_DETACHED), 0);
	recorder_free(recorder);

	assert_int_equal(profile_read(profile, fd, 0, "recording", &(struct error){ "" }), 0);
	assert_int_equal(profile->notices.len, 102);
	assert_string_equal(profile->notices.at[99].text, "library 99 is not covered");
	assert_string_equal(profile->notices.at[100].text,
			    "any further warnings like this one are left out: library 100 is not covered");
	assert_string_equal(profile->notices.at[101].text, "something else");
}

static void a_task_is_forgotten_once_only_recordings_have_it(void **state)
{
	struct task task = { 7, 7, 1, 5, 5, 5, "", "", "", "", "", "", "", "", NULL, 0, "", "", "" };
	struct task_info *info = task_info_new(&task, 1);
	struct task_numbers recordings[2] = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(recordings); i++) {
		map_put(&recordings[i].by_key, info->key, 1);
		task_numbers_watch(&recordings[i], info->key, info);
		task_numbers_expire(&recordings[i]);
		assert_int_equal(recordings[i].by_key.len, 1);
	}
	task_info_unref(info);
	for (size_t i = 0; i < ARRAY_LEN(recordings); i++) {
		task_numbers_expire(&recordings[i]);
		assert_int_equal(recordings[i].by_key.len + recordings[i].watched.len, 0);
		task_numbers_done(&recordings[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(many_notices_of_one_kind_crowd_out_no_other_and_their_end_is_told),
		cmocka_unit_test(a_task_is_forgotten_once_only_recordings_have_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
