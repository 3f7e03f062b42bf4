#include "daemon/profd/collector/collector.h"

#include "daemon/profd/collector/deliver.h"
#include "daemon/profd/collector/metering.h"

/* After this long without activity, all of it is on disk and its files are closed, so ticks can stop. */
#define SETTLING_TIME (10 * SECOND)
/* Readings go into history, so this bounds what clients can add to it. */
#define REFRESH_INTERVAL (250 * MILLISECOND)
#define TASK_STATE_BYTES KIB
#define SMALL_MAPS_BYTES (300 * KIB)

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

void collector_follow_cpus(struct collector *collector)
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

void collector_expire(struct collector *collector, uint64_t now)
{
	collector_follow_cpus(collector);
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
