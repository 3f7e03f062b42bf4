/* Copying a stack from outside. The thread is our own. */
#include "daemon/method/sleepers.h"
#include "daemon/unwind/arch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

/* A stack of one page between two guards. */
static void check_copy(size_t sp, size_t first_copied)
{
	static struct process process;
	static struct thread thread = { .process = &process };
	size_t page = getpagesize();
	uint8_t *stack =
		(uint8_t *)mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
	AUTO(sleepers_free) struct sleepers *sleepers = sleepers_new(NULL, NULL);
	struct wait_report report = { .record.header.flags = SAMPLE_HAS_USER };

	assert_int_equal(mprotect(stack, page, PROT_READ | PROT_WRITE), 0);
	memset(stack, 7, page);
	report.record.registers[arch.sp] = (uintptr_t)stack + sp;
	sleepers->may_read = true;
	thread.tid = gettid();
	sleepers_add(sleepers, &thread, &report);
	sleepers->job.run(&sleepers->job, NULL);

	const struct sample_record *copy = &sleepers->list.at->report->record;

	assert_int_equal(copy->stack_base, (uintptr_t)stack + first_copied);
	assert_int_equal(copy->stack_size, page - first_copied);
	assert_memory_equal(copy->stack, stack + first_copied, copy->stack_size);
	munmap(stack - page, 3 * page);
}

static void a_copy_reaches_from_the_red_zone_to_the_first_hole(void **state)
{
	(void)state;
	check_copy(1024, 1024 - 128);
}

static void a_red_zone_that_is_not_mapped_is_left_out(void **state)
{
	(void)state;
	check_copy(64, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_reaches_from_the_red_zone_to_the_first_hole),
		cmocka_unit_test(a_red_zone_that_is_not_mapped_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
