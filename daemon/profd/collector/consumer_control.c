/* The part of collector.h that opens, changes, pauses and closes consumers, and tells BPF whom to watch. */
#include "daemon/profd/collector/collector.h"

#include "daemon/profd/collector/deliver.h"
#include "daemon/profd/collector/metering.h"

/* Each sweep reaches at least one more generation of descendants, and usually all of them. */
#define MAX_JOIN_SWEEPS 64
/* At rates this low, a ring can fill further before it is read, so that one tick reads it all. */
#define SLOW_PERIOD (10 * MILLISECOND)

void watch_list_done(struct watch_list *list)
{
	vec_done(&list->cgroups);
	vec_done(&list->pids);
}

/* Sets which consumers BPF records and samples for, and how soon their records are read. */
static void sample_for(struct collector *collector, uint64_t consumers)
{
	struct settings *settings = bpf_core_settings(collector->bpf);
	bool has_session = collector->consumers.open & EVERY_SESSION;
	uint64_t sampling = 0;

	BITS_EACH(consumer, consumers)
		if (settings->periods[consumer])
			sampling |= consumer_bit(consumer);
	/* The wait sampler's thread reads it. */
	__atomic_store_n(&settings->recording, consumers, __ATOMIC_RELAXED);
	settings->sampling = sampling;
	bpf_core_retime(collector->bpf);
	settings->batch_size =
		collector->ring_size / (has_session || settings->timer_period < SLOW_PERIOD ? 8 : 3);
	read_scheduler_hurry(&collector->read_scheduler, has_session);
}

static uint64_t unpaused(const struct collector *collector, bool all_paused, uint64_t paused)
{
	return all_paused ? 0 : collector->consumers.open & ~paused;
}

static void update_sampling(struct collector *collector)
{
	sample_for(collector,
		   unpaused(collector, collector->consumers.all_paused, collector->consumers.paused));
}

uint64_t collector_pause(struct collector *collector, bool all, uint64_t consumers)
{
	/* Counting resumes at the sweep, so sampling must be on by then. */
	sample_for(collector,
		   bpf_core_settings(collector->bpf)->recording | unpaused(collector, all, consumers));

	uint64_t time = collector_sync(collector);

	collector->consumers.all_paused = all;
	collector->consumers.paused = consumers;
	update_sampling(collector);
	return time;
}

/* Numbers are taken in turn, so that one is long out of every task's state before it is used again. */
unsigned collector_unused_consumer(struct collector *collector)
{
	do
		collector->last_consumer = (collector->last_consumer + 1) % MAX_CONSUMERS;
	while (collector->last_consumer == ALWAYS_ON ||
	       collector->consumers.taken & consumer_bit(collector->last_consumer));
	return collector->last_consumer;
}

void collector_set_recorder(struct collector *collector, unsigned consumer, struct recorder *recorder)
{
	collector->consumers.recorders[consumer] = recorder;
	methods_set_recorder(&collector->methods[consumer], recorder);
}

void collector_note_barrier(struct collector *collector, enum barrier barrier, uint64_t time)
{
	methods_see_barrier(&collector->methods[ALWAYS_ON], barrier, time);
}

/* A task can be born behind the sweep, from a parent ahead of it. So sweep until nobody joins. */
static int join_processes(struct collector *collector, unsigned consumer, const pid_list *pids)
{
	struct settings *settings = bpf_core_settings(collector->bpf);
	const volatile struct totals *totals = bpf_core_totals(collector->bpf);
	uint64_t joined = UINT64_MAX;
	int err = 0;

	VEC_EACH(pid, pids)
		err = err ?: bpf_core_add_target(collector->bpf, *pid);
	settings->joining = consumer_bit(consumer);
	for (int i = 0; i < MAX_JOIN_SWEEPS && !err && joined != totals->joined; i++) {
		joined = totals->joined;
		err = stream_sweep(collector->stream, EVERY_TASK);
	}
	settings->joining = 0;
	bpf_core_clear_targets(collector->bpf);
	return err;
}

static int start_watching(struct collector *collector, unsigned consumer, const struct watch_list *list)
{
	struct settings *settings = bpf_core_settings(collector->bpf);
	uint64_t bit = consumer_bit(consumer);

	VEC_EACH(cgroup, &list->cgroups) {
		int err = bpf_core_watch_cgroup(collector->bpf, *cgroup, consumer, true);

		if (err)
			return err;
		collector->cgroup_of[consumer] = *cgroup;
		settings->by_cgroup |= bit;
	}
	if (list->everything)
		settings->everything |= bit;
	if (!list->pids.len)
		return stream_sweep(collector->stream, EVERY_TASK);
	settings->by_task |= bit;
	if (list->with_children)
		settings->inherited |= bit;
	return join_processes(collector, consumer, &list->pids);
}

static int explain_watch_failure(int err, struct error *error)
{
	return error_set(error, err,
			 "cannot watch so many targets: %s; name fewer, or a cgroup that holds them",
			 strerror(-err));
}

int collector_open(struct collector *collector, unsigned consumer, const struct consumer_options *options,
		   struct error *error)
{
	struct settings *settings = bpf_core_settings(collector->bpf);
	uint64_t bit = consumer_bit(consumer);

	collector_follow_cpus(collector);
	metering_read_cgroups(collector, clock_now());
	collector->consumers.recorders[consumer] = options->recorder;
	collector->consumers.taken |= bit;
	collector->consumers.open |= bit;
	if (options->paused)
		collector->consumers.paused |= bit;
	if (options->list->from_exec)
		collector->consumers.awaiting_exec |= bit;
	settings->periods[consumer] = options->period_ns;
	settings->tracers[consumer] = options->tracer;
	collector->consumers.records[consumer] = 0;
	collector->consumers.confined = (collector->consumers.confined & ~bit) | (options->tracer ? bit : 0);
	settings->confined = collector->consumers.confined;
	if (options->titled)
		settings->titled |= bit;

	int err = start_watching(collector, consumer, options->list);

	update_sampling(collector);
	/* Methods learn of the existing threads at their first sync. */
	if (collector->methods[consumer].len)
		collector_sync(collector);
	else
		collector_drain(collector);
	if (err)
		explain_watch_failure(err, error);
	else if (options->list->pids.len && !tasks_live_threads(&collector->tasks, consumer) &&
		 !collector->tasks.last_exit[consumer])
		err = error_set(error, -ESRCH,
				"process %u has exited%s; 'profctl top' or 'ps' lists the live ones",
				options->list->pids.at[0],
				options->tracer ? ", or has privileges that you lack" : "");
	if (err) {
		collector_close(collector, consumer);
		collector_release(collector, consumer);
	} else if (options->titled && !options->list->from_exec) {
		deliver_titles(collector, consumer);
	}
	return err;
}

int collector_methods_ready(struct collector *collector, unsigned consumer, struct error *error)
{
	return methods_ready(&collector->methods[consumer], error);
}

static bool has_cgroup(const struct watch_list *list, uint64_t cgroup)
{
	VEC_EACH(listed, &list->cgroups)
		if (*listed == cgroup)
			return true;
	return false;
}

int collector_change(struct collector *collector, unsigned consumer, const struct watch_list *old,
		     const struct consumer_options *options, struct error *error)
{
	struct settings *settings = bpf_core_settings(collector->bpf);
	uint64_t bit = consumer_bit(consumer);
	int err = start_watching(collector, consumer, options->list);

	VEC_EACH(cgroup, &old->cgroups)
		if (!has_cgroup(options->list, *cgroup))
			bpf_core_watch_cgroup(collector->bpf, *cgroup, consumer, false);
	if (!options->list->everything)
		settings->everything &= ~bit;
	if (!options->list->cgroups.len)
		settings->by_cgroup &= ~bit;
	methods_see_barrier(&collector->methods[consumer], BARRIER_SCOPE, collector_sync(collector));
	if (settings->periods[consumer] != options->period_ns) {
		/* A sample gets its weight when it is recorded. */
		unwinder_cut_short(collector->unwinder, bit);
		settings->periods[consumer] = options->period_ns;
		update_sampling(collector);
	}
	return err ? explain_watch_failure(err, error) : 0;
}

uint64_t collector_close(struct collector *collector, unsigned consumer)
{
	struct settings *settings = bpf_core_settings(collector->bpf);
	uint64_t others = ~consumer_bit(consumer), time = collector_sync(collector);

	/* A session whose targets have exited ends when the last one did, and no record may be later. */
	if (!tasks_live_threads(&collector->tasks, consumer) && collector->tasks.last_exit[consumer])
		metering_read_cgroups(collector, collector->tasks.last_exit[consumer]);
	else
		metering_read_cgroups(collector, time);
	methods_stop(&collector->methods[consumer]);
	settings->everything &= others;
	settings->by_cgroup &= others;
	settings->by_task &= others;
	settings->inherited &= others;
	settings->titled &= others;
	if (collector->cgroup_of[consumer])
		bpf_core_watch_cgroup(collector->bpf, collector->cgroup_of[consumer], consumer, false);
	collector->cgroup_of[consumer] = 0;
	collector->consumers.open &= others;
	collector->consumers.paused &= others;
	collector->consumers.awaiting_exec &= others;
	update_sampling(collector);
	return time;
}

bool collector_settle(struct collector *collector, unsigned consumer, uint64_t time)
{
	struct recorder *recorder = collector->consumers.recorders[consumer];
	bool is_unwound = methods_settle(&collector->methods[consumer], time) &&
			  !unwinder_owes(collector->unwinder, consumer_bit(consumer), time);

	/* A hold from an earlier call must not keep samples from before `time` out of the file. */
	if (!is_unwound || recorder_holds_before(recorder, time))
		recorder_hold(recorder, false);
	if (is_unwound)
		recorder_hold(recorder, true);
	return is_unwound && recorder_name(recorder);
}

void collector_drop_methods(struct collector *collector, unsigned consumer)
{
	unwinder_cut_short(collector->unwinder, consumer_bit(consumer));
	methods_free(&collector->methods[consumer]);
}

void collector_release(struct collector *collector, unsigned consumer)
{
	collector_drop_methods(collector, consumer);
	tasks_forget_consumer(&collector->tasks, consumer);
	collector->consumers.recorders[consumer] = NULL;
	collector->consumers.taken &= ~consumer_bit(consumer);
}
