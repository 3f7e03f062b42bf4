#include "daemon/profd/collector/collector.h"

#include "daemon/profd/collector/deliver.h"
#include "daemon/profd/collector/metering.h"

/* Each sweep reaches at least one more generation of descendants, and usually all of them. */
#define MAX_JOIN_SWEEPS 64
/* After this long without activity, all of it is on disk and its files are closed, so ticks can stop. */
#define SETTLING_TIME (10 * SECOND)
/* At rates this low, a ring can fill further before it is read, so that one tick reads it all. */
#define SLOW_PERIOD (10 * MILLISECOND)
/* Readings go into history, so this bounds what clients can add to it. */
#define REFRESH_INTERVAL (250 * MILLISECOND)
#define TASK_STATE_BYTES KIB
#define SMALL_MAPS_BYTES (300 * KIB)

void watch_list_done(struct watch_list *list)
{
	vec_done(&list->cgroups);
	vec_done(&list->pids);
}

static void on_read_due(void *collector)
{
	collector_drain(collector);
}

static bool is_urgent(void *context)
{
	struct collector *collector = context;

	BITS_EACH(consumer, collector->consumers.open & EVERY_SESSION)
		if (methods_any_loaded(&collector->methods[consumer]))
			return true;
	return sideband_has_pending(collector->sideband) || unwinder_is_urgent(collector->unwinder);
}

static int collector_start(struct collector *collector, const struct collector_options *options,
			   struct error *error)
{
	struct stream_handlers handlers = { deliver_record, deliver_change, deliver_release, collector };

	cpu_watch_reset(&collector->cpus);
	active_threads_init(&collector->active_threads);

	int err = bpf_core_new(&options->bpf, &collector->bpf, error);

	if (!err)
		err = sideband_new(&collector->sideband, error);
	if (!err)
		err = rings_new(bpf_core_rings(collector->bpf), options->bpf.ring_size, &collector->rings,
				error);
	if (err)
		return err;
	collector->stream = stream_new(collector->bpf, collector->rings, collector->sideband, &handlers);
	collector->ring_size = options->bpf.ring_size;
	collector->files = files_new();
	collector->cgroups = cgroups_new();
	tasks_init(&collector->tasks, collector->files, collector->sideband, collector->cgroups);
	collector->unwinder = unwinder_new(&(struct unwinder_options){ .files = collector->files,
								       .symbol_path = options->symbol_path,
								       .readers = options->bpf.ring_count,
								       .ended = deliver_walk,
								       .context = collector });

	struct runtime_host host = { .tasks = &collector->tasks,
				     .files = collector->files,
				     .bpf = collector->bpf,
				     .drain = on_read_due,
				     .context = collector,
				     .workers = unwinder_workers(collector->unwinder) };

	collector->runtimes = runtimes_new(host, collector->unwinder);
	collector->label_sources = label_sources_new(host, deliver_label_loss);
	collector->symbol_path = options->symbol_path;
	collector->host_name = options->host_name ? str_dup(options->host_name) : NULL;
	collector->symbolizers = symbolizer_pool_new(options->symbol_path);
	read_scheduler_init(&collector->read_scheduler, bpf_core_rings(collector->bpf),
			    sideband_fd(collector->sideband), on_read_due, is_urgent, collector);
	/* Nothing is watched yet. This only learns what the kernel keeps for a task. */
	stream_sweep(collector->stream, EVERY_TASK);
	return 0;
}

int collector_new(const struct collector_options *options, struct collector **ret, struct error *error)
{
	struct collector *collector = NEW(struct collector);
	int err = collector_start(collector, options, error);

	if (err)
		collector_free(collector);
	else
		*ret = collector;
	return err;
}

static void drop_windows(struct collector *collector)
{
	MAP_EACH(entry, &collector->windows)
		free(entry->pointer);
	map_done(&collector->windows);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	memset(collector->consumers.recorders, 0, sizeof(collector->consumers.recorders));
	if (collector->methods[ALWAYS_ON].len)
		collector_drop_methods(collector, ALWAYS_ON);
	read_scheduler_done(&collector->read_scheduler);
	pool_free(collector->symbolizers);
	unwinder_free(collector->unwinder);
	runtimes_free(collector->runtimes);
	label_sources_free(collector->label_sources);
	label_records_done(&collector->label_records);
	drop_windows(collector);
	active_threads_done(&collector->active_threads);
	accounts_done(&collector->accounts);
	tasks_done(&collector->tasks);
	cgroups_free(collector->cgroups);
	files_free(collector->files);
	stream_free(collector->stream);
	rings_free(collector->rings);
	sideband_free(collector->sideband);
	bpf_core_free(collector->bpf);
	cpu_watch_done(&collector->cpus);
	free(collector->host_name);
	free(collector);
}

struct recorder *collector_new_recorder(struct collector *collector, struct recorder_options options)
{
	options.host_name = collector->host_name;
	options.cpus = bpf_core_cpus(collector->bpf);
	options.names = (struct name_sources){ collector->symbolizers,
					       { collector->bpf, collector->sideband,
						 files_kernel_base(collector->files) } };
	options.metrics = collector_metrics(collector);
	return recorder_new(&options);
}

static void sweep(struct collector *collector, uint32_t tid)
{
	int err = stream_sweep(collector->stream, tid);

	if (err)
		log_line("cannot read the tasks' counts: %s", strerror(-err));
}

/* After a fork or an exit was lost, only a list of all the tasks can correct the table. */
static void recount(struct collector *collector)
{
	struct settings *settings = bpf_core_settings(collector->bpf);
	uint64_t began = clock_now();

	settings->report_all = true;

	int err = stream_sweep(collector->stream, EVERY_TASK);

	settings->report_all = false;
	stream_drain(collector->stream);
	if (!err)
		tasks_drop_unseen(&collector->tasks, began);
}

static uint64_t drain(struct collector *collector, bool is_sync)
{
	BITS_EACH(consumer, collector->consumers.open)
		methods_before_drain(&collector->methods[consumer], is_sync);

	uint64_t time = clock_now();

	stream_drain(collector->stream);
	if (deliver_losses(collector, time - 1, is_sync))
		recount(collector);
	BITS_EACH(consumer, collector->consumers.open)
		methods_after_drain(&collector->methods[consumer], is_sync, time);
	return time;
}

void collector_drain(struct collector *collector)
{
	drain(collector, false);
}

static uint64_t sweep_all(struct collector *collector)
{
	active_threads_reset(&collector->active_threads, collector->bpf);
	sweep(collector, EVERY_TASK);
	return drain(collector, true);
}

uint64_t collector_sync(struct collector *collector)
{
	return collector->active_threads.last_activity = sweep_all(collector);
}

uint64_t collector_tick(struct collector *collector)
{
	struct active_threads *active_threads = &collector->active_threads;

	if (collector->consumers.taken != consumer_bit(ALWAYS_ON))
		return collector_sync(collector);
	stream_drain(collector->stream);
	if (!active_threads_suffice(active_threads, &collector->tasks, collector->bpf))
		return sweep_all(collector);
	if (clock_now() > active_threads->last_activity + SETTLING_TIME)
		return 0;
	MAP_EACH(entry, &active_threads->tids)
		sweep(collector, entry->key);
	map_done(&active_threads->tids);
	return drain(collector, true);
}

void collector_read_cgroups(struct collector *collector, uint64_t now)
{
	metering_read_cgroups(collector, now);
}

void collector_read_memory(struct collector *collector, uint64_t now, bool is_new_segment)
{
	metering_read_memory(collector, now, is_new_segment);
}

void collector_refresh(struct collector *collector, uint64_t now)
{
	if (now < collector->refreshed_at + REFRESH_INTERVAL)
		return;
	collector->refreshed_at = now;
	metering_read_cgroups(collector, now);
	metering_read_memory(collector, now, false);
}

uint32_t collector_metrics(const struct collector *collector)
{
	uint64_t has = bpf_core_totals(collector->bpf)->metrics;

	return METRIC_GAUGES | METRIC_OOM_KILLS | cgroups_metrics(collector->cgroups) |
	       (has & KERNEL_HAS_RUN_QUEUE ? METRIC_RUN_QUEUE : 0) |
	       (has & KERNEL_HAS_DISK_IO ? METRIC_DISK_IO : 0);
}

void collector_count_every_syscall(struct collector *collector)
{
	if (!collector->syscalls_are_inexact)
		return;
	bpf_core_settings(collector->bpf)->syscall_window.weight = 0;
	bpf_core_hook_syscalls(collector->bpf, true);
	collector_sync(collector);
	collector->syscalls_are_inexact = false;
}

void collector_stop_counting_syscalls(struct collector *collector)
{
	/* What came before stays exact. */
	collector_sync(collector);
	bpf_core_hook_syscalls(collector->bpf, false);
	bpf_core_settings(collector->bpf)->syscall_window.weight = 0;
	collector->syscalls_are_inexact = true;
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

static void follow_cpus(struct collector *collector)
{
	struct error error;

	if (!cpu_watch_changed(&collector->cpus))
		return;
	cpu_watch_reset(&collector->cpus);
	if (sideband_reopen(collector->sideband, &error) || bpf_core_reopen_timers(collector->bpf, &error)) {
		log_line("%s", error.text);
		cpu_watch_done(&collector->cpus);
	}
	BITS_EACH(consumer, collector->consumers.open)
		methods_follow_cpus(&collector->methods[consumer]);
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

	follow_cpus(collector);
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

void collector_expire(struct collector *collector, uint64_t now)
{
	follow_cpus(collector);
	accounts_expire(&collector->accounts, &collector->tasks, now);
	tasks_expire(&collector->tasks, now);
	runtimes_expire(collector->runtimes, now);
	label_records_expire(&collector->label_records, now);
	files_expire(collector->files, now);
	/* A window is left over only if its sample was lost. */
	drop_windows(collector);
}

void collector_advance(struct collector *collector)
{
	runtimes_advance(collector->runtimes);
	label_sources_advance(collector->label_sources);
	unwinder_advance(collector->unwinder);
	BITS_EACH(consumer, collector->consumers.open & EVERY_SESSION)
		recorder_advance(collector->consumers.recorders[consumer]);
}

const struct consumers *collector_consumers(const struct collector *collector)
{
	return &collector->consumers;
}

uint64_t collector_watched_cgroup(const struct collector *collector, unsigned consumer)
{
	return collector->cgroup_of[consumer];
}

bool collector_syscalls_are_exact(const struct collector *collector)
{
	return !collector->syscalls_are_inexact;
}

struct tasks *collector_tasks(struct collector *collector)
{
	return &collector->tasks;
}

struct cgroups *collector_cgroups(struct collector *collector)
{
	return collector->cgroups;
}

struct bpf_core *collector_bpf(const struct collector *collector)
{
	return collector->bpf;
}

const struct collector_stats *collector_stats(const struct collector *collector)
{
	return &collector->stats;
}

void collector_add_account_rows(struct collector *collector, struct buf *out)
{
	accounts_add_rows(&collector->accounts, &collector->tasks, out);
}

const char *collector_kernel_symbols_problem(const struct collector *collector)
{
	return files_special(collector->files, MODULE_KERNEL)->problem;
}

uint64_t collector_readers_cpu_ns(const struct collector *collector)
{
	return unwinder_readers_cpu_ns(collector->unwinder);
}

uint64_t collector_kernel_bytes(const struct collector *collector)
{
	return collector->ring_size * bpf_core_rings(collector->bpf)->len +
	       sideband_bytes(collector->sideband) + SMALL_MAPS_BYTES +
	       collector->tasks.threads.len * TASK_STATE_BYTES;
}
