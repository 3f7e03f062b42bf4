#include "daemon/control/syscall_counter.h"

#include <sys/syscall.h>
#include <unistd.h>

/* An estimate counts for one window in so many, on average, and takes each call that many times. */
#define WINDOW (100 * MILLISECOND)
#define ONE_IN 20

#define BATCHES 8
#define BATCH_CALLS 100

static bool is_exact(const struct syscall_counter *counter)
{
	return counter->has_sessions || counter->setting == COUNT_ALWAYS;
}

/* The quickest batch is the one that nothing interrupted. */
static uint64_t time_a_call(void)
{
	uint64_t quickest = UINT64_MAX;

	for (int i = 0; i < BATCHES; i++) {
		uint64_t began = clock_now();

		for (int j = 0; j < BATCH_CALLS; j++)
			syscall(SYS_getgid);

		uint64_t took = clock_now() - began;

		quickest = MIN(quickest, took);
	}
	return quickest / BATCH_CALLS;
}

static uint64_t measure_cost(struct probes *probes)
{
	uint64_t counted = time_a_call();

	probes_count_syscalls(probes, 0);

	uint64_t bare = time_a_call();

	return counted - MIN(counted, bare);
}

static void apply(struct syscall_counter *counter)
{
	probes_count_syscalls(counter->collector->probes, is_exact(counter)	  ? 1
							  : counter->is_in_window ? ONE_IN
										  : 0);
}

/* The gaps are of random length, so that no job that runs by the clock is always seen or always missed. */
static void on_timer(void *context)
{
	struct syscall_counter *counter = context;

	counter->is_in_window = !counter->is_in_window && counter->setting == COUNT_ESTIMATE;
	apply(counter);
	if (counter->setting == COUNT_ESTIMATE)
		watch_fire_by(&counter->timer,
			      clock_now() + (counter->is_in_window
						     ? WINDOW
						     : arc4random_uniform(2 * (ONE_IN - 1) * 1000) *
							       (WINDOW / 1000)));
}

void syscall_counter_set(struct syscall_counter *counter, enum syscall_counting setting, bool has_sessions)
{
	if (setting != counter->setting)
		watch_fire_by(&counter->timer, 0);
	counter->setting = setting;
	counter->has_sessions = has_sessions;
	apply(counter);
}

void syscall_counter_init(struct syscall_counter *counter, struct collector *collector,
			  enum syscall_counting setting)
{
	*counter = (struct syscall_counter){ collector, setting, .time = clock_now() };
	watch_init_timer(&counter->timer, on_timer, counter);
	if (tasks_find_process(&collector->tasks, getpid()))
		counter->cost_ns = measure_cost(collector->probes);
	on_timer(counter);
}

void syscall_counter_done(struct syscall_counter *counter)
{
	watch_done(&counter->timer);
}

void syscall_counter_tick(struct syscall_counter *counter, uint64_t now)
{
	struct collector *collector = counter->collector;
	struct recorder *history = collector->recorders[ALWAYS_ON];

	counter->per_second = (uint64_t)((double)(collector->syscalls - counter->syscalls) * SECOND /
					 MAX(now - counter->time, 1));
	counter->syscalls = collector->syscalls;
	counter->time = now;
	if (history && counter->setting != COUNT_ALWAYS)
		recorder_add_notice(
			history, "%s, as count-syscalls asks",
			counter->setting == COUNT_ESTIMATE
				? "outside sessions, the counts of system calls are estimates from a twentieth of the time"
				: "system calls were counted only while a session was live");
}

double syscall_counter_share(const struct syscall_counter *counter)
{
	double share = (double)counter->per_second * counter->cost_ns / SECOND;

	return is_exact(counter) ? share : counter->setting == COUNT_ESTIMATE ? share / ONE_IN : 0;
}
