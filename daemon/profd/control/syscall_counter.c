#include "daemon/profd/control/syscall_counter.h"

#include <sys/syscall.h>
#include <unistd.h>

/*
 * An estimate divides time into equal intervals (strata), counts during one window in each, and weighs each
 * call ONE_IN times. The window starts at a random time, so that no periodic job is always seen or always
 * missed.
 */
#define WINDOW (10 * MILLISECOND)
#define ONE_IN 50
/*
 * The kernel visits every thread to begin or end a window. So from this many, windows are twice as long and
 * half as frequent. Any rarer, and a reading of the counts could hold none.
 */
#define MANY_THREADS 2000

#define BATCHES 8
#define BATCH_CALLS 100

static bool is_exact(const struct syscall_counter *counter)
{
	return counter->has_sessions || counter->setting == COUNT_ALWAYS ||
	       (counter->setting == COUNT_AUTO && !counter->load.is_heavy);
}

static bool is_estimating(const struct syscall_counter *counter)
{
	return !is_exact(counter) && counter->setting != COUNT_IN_SESSIONS;
}

static uint64_t window_length(const struct syscall_counter *counter)
{
	return collector_tasks(counter->collector)->threads.len < MANY_THREADS ? WINDOW : 2 * WINDOW;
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

static void measure_cost(struct syscall_counter *counter)
{
	struct bpf_core *core = collector_bpf(counter->collector);
	struct syscall_window *window = &bpf_core_settings(core)->syscall_window;
	uint64_t counted = time_a_call();

	*window = (struct syscall_window){ .weight = 1, .end = UINT64_MAX };

	uint64_t in_window = time_a_call();

	bpf_core_hook_syscalls(core, false);

	uint64_t bare = time_a_call();

	*window = (struct syscall_window){ .bare_ns = bare, .cost_ns = in_window - MIN(in_window, bare) };
	bpf_core_hook_syscalls(core, true);
	/* A thread that is not watched pays less. */
	if (tasks_find_process(collector_tasks(counter->collector), getpid()))
		counter->cost_ns = counted - MIN(counted, bare);
}

/* BPF ends the window by the clock, so this timer may be late. */
static void on_timer(void *context)
{
	struct syscall_counter *counter = context;
	struct bpf_core *core = collector_bpf(counter->collector);
	struct syscall_window *window = &bpf_core_settings(core)->syscall_window;
	uint64_t length = window_length(counter), stratum = ONE_IN * length;

	if (!is_estimating(counter) || collector_syscalls_are_exact(counter->collector))
		return;
	counter->is_in_window = !counter->is_in_window;
	window->weight = ONE_IN;
	window->end = 0;
	bpf_core_hook_syscalls(core, counter->is_in_window);
	if (counter->is_in_window) {
		window->end = clock_now() + length;
		watch_fire_by(&counter->timer, window->end);
		return;
	}

	uint64_t start = clock_now() > counter->stratum_end + stratum ? clock_now() : counter->stratum_end;

	counter->stratum_end = start + stratum;
	watch_fire_by(&counter->timer, start + arc4random_uniform(stratum - length));
}

static void apply(struct syscall_counter *counter)
{
	struct collector *collector = counter->collector;
	bool was_estimating = bpf_core_settings(collector_bpf(collector))->syscall_window.weight;

	if (is_exact(counter)) {
		collector_count_every_syscall(collector);
	} else if (collector_syscalls_are_exact(collector) || was_estimating != is_estimating(counter)) {
		collector_stop_counting_syscalls(collector);
		/* As if a window had just ended. */
		watch_enable(&counter->timer, false);
		counter->is_in_window = true;
		counter->stratum_end = clock_now();
		on_timer(counter);
	}
}

void syscall_counter_set(struct syscall_counter *counter, enum syscall_counting setting, bool has_sessions)
{
	counter->setting = setting;
	counter->has_sessions = has_sessions;
	apply(counter);
}

void syscall_counter_init(struct syscall_counter *counter, struct collector *collector,
			  enum syscall_counting setting)
{
	*counter = (struct syscall_counter){ .collector = collector, .setting = setting };
	watch_init_timer(&counter->timer, on_timer, counter);
	if (collector_consumers(collector)->open & consumer_bit(ALWAYS_ON))
		measure_cost(counter);
	apply(counter);
	counter->time = clock_now();
}

void syscall_counter_done(struct syscall_counter *counter)
{
	watch_done(&counter->timer);
}

static uint64_t take_rate(uint64_t *last, uint64_t total, uint64_t elapsed)
{
	double gained = total - *last;

	*last = total;
	return (uint64_t)(gained * SECOND / MAX(elapsed, 1));
}

void syscall_counter_tick(struct syscall_counter *counter, uint64_t now)
{
	struct collector *collector = counter->collector;
	struct recorder *history = collector_consumers(collector)->recorders[ALWAYS_ON];
	uint64_t elapsed = now - counter->time;

	/* A shorter time may hold no window, or little but a burst. */
	if (elapsed < ONE_IN * window_length(counter))
		return;
	counter->time = now;
	counter->per_second = take_rate(&counter->syscalls, collector_stats(collector)->syscalls, elapsed);
	syscall_load_update(
		&counter->load,
		take_rate(&counter->dense_syscalls, collector_stats(collector)->dense_syscalls, elapsed),
		now);
	apply(counter);
	if (history && (counter->setting == COUNT_ESTIMATE || counter->setting == COUNT_IN_SESSIONS))
		recorder_add_notice(
			history, "%s, as count-syscalls asks",
			counter->setting == COUNT_ESTIMATE
				? "outside sessions, the counts of system calls are estimates from a fiftieth of the time"
				: "system calls were counted only while a session was live");
}

bool syscall_counter_may_switch(const struct syscall_counter *counter)
{
	return counter->setting == COUNT_AUTO && counter->load.high_readings && !counter->load.is_heavy;
}

double syscall_counter_share(const struct syscall_counter *counter)
{
	double share = (double)counter->per_second * counter->cost_ns / SECOND;

	if (is_exact(counter))
		return share;
	return is_estimating(counter) ? share / ONE_IN : 0;
}
