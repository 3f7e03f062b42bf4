#include "daemon/profd/collector/deliver.h"

#include "daemon/profd/collector/metering.h"

/* With more CPU time than this for each system call, a thread loses under half a percent to counting. */
#define DENSE_SYSCALL_SPACING (40 * MICROSECOND)

static void add_counts(struct collector *collector, uint64_t receivers, struct thread *thread, uint64_t time,
		       const struct delta *delta)
{
	BITS_EACH(consumer, receivers)
		if (collector->consumers.recorders[consumer])
			recorder_add_counts(collector->consumers.recorders[consumer], thread_info_of(thread),
					    time, delta);
}

/* Records empty counts, so that sessions list even a thread that never runs, under its latest name. */
static void list_thread(struct collector *collector, uint64_t receivers, struct thread *thread, uint64_t time)
{
	static const struct delta nothing;

	add_counts(collector, receivers & EVERY_SESSION, thread, time, &nothing);
}

static void add_loss(struct collector *collector, uint64_t consumers, struct loss loss)
{
	BITS_EACH(consumer, loss.count ? consumers : 0)
		if (collector->consumers.recorders[consumer])
			recorder_add_loss(collector->consumers.recorders[consumer], loss);
	collector->stats.losses[loss.kind] += loss.count;
}

static bool is_counted(const struct collector *collector, const struct thread *thread)
{
	return thread->consumers && !collector->consumers.all_paused && !thread->paused &&
	       !thread->process->paused;
}

/* What a thread did since its last record belongs to those who were recording it until this one. */
static void close_interval(struct collector *collector, struct thread *thread,
			   const struct task_record *record)
{
	struct delta *delta = &collector->delta;
	bool is_live = thread->state == THREAD_LIVE;

	if (!is_live) {
		/* The time that exiting took is reported late, but belongs to the phase of the exit. */
		thread->counted_at = thread->exit_time;
	} else if (thread->cut_at) {
		thread->counted_at = thread->cut_at;
		thread->last_receivers = thread->cut_receivers & collector->consumers.open;
		thread->cut_at = 0;
	} else {
		thread->counted_at = record->header.time;
		thread->last_receivers = consumers_recording_thread(&collector->consumers, thread);
	}
	if (is_live)
		thread->last_counted = is_counted(collector, thread);
	if (!counted_totals_take(&thread->counted, record, &collector->delta))
		return;
	thread->process->active = true;
	collector->stats.syscalls += delta->values[COUNTER_SYSCALLS];
	if (delta->values[COUNTER_SYSCALLS] * DENSE_SYSCALL_SPACING > delta->values[COUNTER_CPU_NS])
		collector->stats.dense_syscalls += delta->values[COUNTER_SYSCALLS];
	if (is_live && collector->syscalls_are_inexact)
		delta->values[COUNTER_INEXACT_NS] = MAX(delta->values[COUNTER_CPU_NS], 1);
	for (size_t i = 0; thread->last_counted && i < COUNTER_COUNT; i++)
		thread->usage.values[i] += delta->values[i];
	if (thread->last_receivers & consumer_bit(ALWAYS_ON))
		accounts_add(&collector->accounts, thread->process->cgroup, delta->values);
	add_counts(collector, thread->last_receivers & ~collector->consumers.gated, thread,
		   thread->counted_at, delta);
}

/* A command's faults and CPU time count from its fork, as they do for the kernel and for time(1). */
static void start_command(struct collector *collector, struct thread *thread, uint64_t time)
{
	uint64_t starting = thread->consumers & collector->consumers.awaiting_exec;
	struct delta *delta = &collector->delta;

	collector->consumers.awaiting_exec &= ~starting;
	memcpy(delta->values, thread->counted.values, sizeof(delta->values));
	delta->values[COUNTER_SYSCALLS] = delta->values[COUNTER_READ_BYTES] =
		delta->values[COUNTER_WRITTEN_BYTES] = 0;
	delta->call_count = 0;
	add_counts(collector, starting & consumers_sampling_thread(&collector->consumers, thread), thread,
		   time, delta);
}

/* The labels of a session's own targets are looked for at once, so that their first samples have them. */
static void look_for_labels(struct collector *collector, const struct thread *thread)
{
	const struct settings *settings = bpf_core_settings(collector->bpf);

	if (!thread || thread->state != THREAD_LIVE || !settings->reads_labels ||
	    !(thread->consumers & EVERY_SESSION & ~settings->everything))
		return;
	label_sources_look(collector->label_sources, thread->process);
}

/* A user's session loses a thread only when they may no longer trace it. */
static void tell_of_leaving(struct collector *collector, const struct thread *thread, uint64_t consumers)
{
	const struct consumers *all = &collector->consumers;

	BITS_EACH(consumer, thread->consumers & ~consumers & all->confined & all->open)
		recorder_add_notice(all->recorders[consumer],
				    "Collection stopped for process %u, which became setuid or undumpable.",
				    thread->process->identity.pid);
}

static void forget_if_last(struct collector *collector, struct thread *thread)
{
	struct recorder *history = collector->consumers.recorders[ALWAYS_ON];

	if (history && LIST_FIRST(&thread->process->threads) == thread && !LIST_NEXT(thread, link))
		recorder_forget_process(history, thread_info_of(thread));
}

static void deliver_task(struct collector *collector, const struct task_record *record)
{
	const struct record_header *header = &record->header;
	uint64_t consumers = header->consumers & collector->consumers.open;
	struct thread *thread = tasks_admit(&collector->tasks, record, consumers);

	if (!thread)
		return;

	uint64_t joining = consumers & ~thread->consumers;
	unsigned version = thread_version(thread);

	collector->stats.other_records++;
	close_interval(collector, thread, record);
	metering_see_task(collector, thread, record);
	tell_of_leaving(collector, thread, consumers);
	if (header->type == RECORD_FREE)
		forget_if_last(collector, thread);
	tasks_update(&collector->tasks, thread, record, consumers);
	if (header->type == RECORD_FREE)
		return;
	active_threads_add(&collector->active_threads, thread, header->time);
	if (header->type == RECORD_EXEC && thread->consumers & collector->consumers.awaiting_exec)
		start_command(collector, thread, header->time);
	if (header->type == RECORD_EXEC)
		label_sources_see_exec(collector->label_sources, thread->process, header->time);
	if (joining || header->type == RECORD_EXEC)
		look_for_labels(collector, thread);
	thread->process->active |= joining != 0;
	if (header->type == RECORD_COUNTS && thread->state == THREAD_LIVE) {
		uint64_t receivers = consumers_recording_thread(&collector->consumers, thread);
		bool is_renamed = version != thread_version(thread);

		list_thread(collector, is_renamed ? receivers : receivers & joining, thread, header->time);
	}
	cgroup_note_activity(thread->process->cgroup,
			     consumers_recording_thread(&collector->consumers, thread));
	metering_see_exit(collector, thread, header->time);
	BITS_EACH(consumer, thread->consumers & collector->consumers.open)
		VEC_EACH(method, &collector->methods[consumer])
			if ((*method)->hooks->task)
				(*method)->hooks->task(*method, thread, record);
}

static void deliver_gate(struct collector *collector, const struct task_record *record)
{
	struct thread *thread = map_get_ptr(&collector->tasks.threads, record->header.thread);

	collector->stats.other_records++;
	BITS_EACH(consumer, thread ? record->header.consumers & collector->consumers.open : 0)
		VEC_EACH(method, &collector->methods[consumer])
			if ((*method)->hooks->gate)
				(*method)->hooks->gate(*method, thread, record);
}

static void count_record(struct collector *collector, const struct record_header *header)
{
	BITS_EACH(consumer, header->consumers & collector->consumers.confined)
		collector->consumers.records[consumer]++;
}

static void deliver_note(struct collector *collector, const struct method_record *record)
{
	struct thread *thread = map_get_ptr(&collector->tasks.threads, record->header.thread);
	struct method *method = collector_find_method(collector, record->note.method);

	collector->stats.other_records++;
	if (thread && method && method->hooks->record &&
	    (!method->stopped || method->hooks->records_after_stop))
		method->hooks->record(method, thread, record);
}

void deliver_label_loss(void *collector, uint64_t consumers, uint64_t time)
{
	const struct consumers *all = &((struct collector *)collector)->consumers;

	BITS_EACH(consumer, consumers & all->open)
		if (all->recorders[consumer])
			recorder_lose_labels(all->recorders[consumer], time);
}

void deliver_to_unwinder(struct collector *collector, struct thread *thread, struct task_info *info,
			 const struct sample_record *record, const struct note *note, uint64_t consumers)
{
	struct address_space *space = tasks_address_space(&collector->tasks, thread);
	enum label_reading reading =
		label_sources_see_sample(collector->label_sources, thread->process, record, consumers);
	struct walk_labels labels = { .is_partial = reading == LABELS_ARE_UNREAD,
				      .may_be_unread = reading != LABELS_ARE_READ };

	if (reading == LABELS_ARE_READ && record->header.flags & SAMPLE_LABELS_READ) {
		labels = label_records_take(&collector->label_records, &record->header);
		labels.is_partial |= thread->process->labels.has_too_many;
	}
	unwinder_add(collector->unwinder, record, collector->window, note, consumers, space,
		     info ?: thread_info_of(thread), labels);
}

static void deliver_sample(struct collector *collector, const struct sample_record *record)
{
	const struct record_header *header = &record->header;
	struct thread *thread = map_get_ptr(&collector->tasks.threads, header->thread);
	AUTO(free) struct sample_record *window = map_get_ptr(&collector->windows, header->thread);

	map_remove(&collector->windows, header->thread);
	if (!thread) {
		add_loss(collector, header->consumers & consumers_recording(&collector->consumers),
			 (struct loss){ header->time, LOSS_SAMPLES, 1 });
		return;
	}

	uint64_t allowed = header->consumers;

	/* Until its next task record says whose it is now, it is no user's. */
	if (header->flags & SAMPLE_NEW_TRACER) {
		thread_set_tracer(thread, 0);
		allowed &= ~collector->consumers.confined;
		if (!allowed)
			return;
	}

	uint64_t receivers = allowed & consumers_sampling_thread(&collector->consumers, thread);

	collector->window = window && window->header.time == header->time ? window : NULL;
	if (record->note.method) {
		deliver_note(collector, (const struct method_record *)record);
	} else if (receivers) {
		collector->stats.timer_records++;
		active_threads_add(&collector->active_threads, thread, header->time);
		thread->usage.samples += receivers >> ALWAYS_ON & 1;
		deliver_to_unwinder(collector, thread, NULL, record, &record->note, receivers);
	}
	collector->window = NULL;
}

static void keep_window(struct collector *collector, const struct sample_record *record)
{
	free(map_get_ptr(&collector->windows, record->header.thread));
	map_put_ptr(&collector->windows, record->header.thread,
		    mem_dup(record, sizeof(*record) + record->stack_size));
}

static void deliver_title(struct collector *collector, const struct title_record *record)
{
	const struct thread *thread = map_get_ptr(&collector->tasks.threads, record->header.thread);

	if (thread)
		process_set_title(thread->process, record->text, record->size);
}

static void deliver_active(struct collector *collector, const struct record_header *record)
{
	const struct thread *thread = map_get_ptr(&collector->tasks.threads, record->thread);

	if (thread)
		active_threads_add(&collector->active_threads, thread, record->time);
}

void deliver_record(void *collector, const struct record_header *record)
{
	if (record->type == RECORD_SAMPLE || record->type == RECORD_METHOD)
		count_record(collector, record);
	if (record->type == RECORD_SAMPLE)
		deliver_sample(collector, (const struct sample_record *)record);
	else if (record->type == RECORD_WINDOW)
		keep_window(collector, (const struct sample_record *)record);
	else if (record->type == RECORD_TITLE)
		deliver_title(collector, (const struct title_record *)record);
	else if (record->type == RECORD_LABEL)
		label_records_add(&((struct collector *)collector)->label_records,
				  (const struct label_record *)record);
	else if (record->type == RECORD_METHOD)
		deliver_note(collector, (const struct method_record *)record);
	else if (RECORD_RUNTIME(record->type))
		runtimes_see_record(((struct collector *)collector)->runtimes, record);
	else if (record->type == RECORD_ACTIVE)
		deliver_active(collector, record);
	else if (record->type == RECORD_GATE)
		deliver_gate(collector, (const struct task_record *)record);
	else if (record->type != RECORD_WAKE)
		deliver_task(collector, (const struct task_record *)record);
}

void deliver_change(void *context, struct change *change)
{
	struct collector *collector = context;
	struct process *process = tasks_change_mappings(&collector->tasks, change);

	if (process && collector->consumers.open & EVERY_SESSION && process->labels.looked_at)
		look_for_labels(collector, process_live_thread(process));
	BITS_EACH(consumer, process ? collector->consumers.open : 0)
		VEC_EACH(method, &collector->methods[consumer])
			if ((*method)->hooks->mapped)
				(*method)->hooks->mapped(*method, process, change);
}

void deliver_release(void *context)
{
	const struct collector *collector = context;

	unwinder_catch_up(collector->unwinder);
}

void deliver_walk(void *context, const struct walk *walk)
{
	struct collector *collector = context;
	struct method *method = collector_find_method(collector, walk->note.method);

	/* History's waits would swamp the figures of the samples that were asked for. */
	if (!method || method->consumer != ALWAYS_ON) {
		collector->stats.samples++;
		collector->stats.walks[walk->end]++;
	}
	if (method && method->hooks->walked)
		method->hooks->walked(method, walk);
	BITS_EACH(consumer, walk->note.method ? 0 : walk->consumers)
		if (collector->consumers.recorders[consumer])
			recorder_add_sample(collector->consumers.recorders[consumer], walk);
}

bool deliver_losses(struct collector *collector, uint64_t time, bool thorough)
{
	const volatile struct totals *totals = bpf_core_totals(collector->bpf);
	uint64_t records_before = collector->stats.losses[LOSS_TASK_RECORDS],
		 total_before = collector->stats.losses[LOSS_SAMPLES];
	uint64_t most = 0, now[LOSS_KIND_COUNT] = {
		[LOSS_TASK_RECORDS] = totals->lost_task_records,
		[LOSS_MAPPINGS] = sideband_lost(collector->sideband),
		[LOSS_RENAMES] = totals->unsent_relabels,
		[LOSS_UNTRACKED_TASKS] = totals->untracked_tasks,
		[LOSS_SKIPPED_EVENTS] =
			thorough ? bpf_core_skipped(collector->bpf) + totals->uncounted_syscalls : 0,
	};

	for (unsigned consumer = 0; consumer < MAX_CONSUMERS; consumer++) {
		uint64_t lost = totals->lost_samples[consumer] - collector->lost_samples[consumer];

		collector->lost_samples[consumer] += lost;
		add_loss(collector, consumer_bit(consumer) & collector->consumers.open,
			 (struct loss){ time, LOSS_SAMPLES, lost });
		most = MAX(most, lost);
	}
	/* One sample serves several consumers, so the daemon's own figure is that of the hardest hit. */
	collector->stats.losses[LOSS_SAMPLES] = total_before + most;
	for (enum loss_kind kind = LOSS_TASK_RECORDS; kind < LOSS_KIND_COUNT; kind++)
		add_loss(collector, consumers_recording(&collector->consumers),
			 (struct loss){ time, kind,
					now[kind] - MIN(now[kind], collector->stats.losses[kind]) });
	return collector->stats.losses[LOSS_TASK_RECORDS] != records_before;
}

struct title_job {
	struct job job;
	struct collector *collector;
	uint64_t thread;
	uint32_t tid;
	unsigned version;
	struct buf words;
};

static void title_run(struct job *job, struct symbols *symbols)
{
	struct title_job *read = (struct title_job *)job;

	(void)symbols;
	procfs_read(read->tid, "cmdline", &read->words);
}

static void title_done(struct job *job)
{
	AUTO(free) struct title_job *read = (struct title_job *)job;
	struct collector *collector = read->collector;
	struct thread *thread = map_get_ptr(&collector->tasks.threads, read->thread);

	/* If BPF has sent a command line meanwhile, that one is newer. */
	if (thread && read->words.len && thread->process->title_version == read->version) {
		process_set_title(thread->process, read->words.data, read->words.len);
		list_thread(collector, consumers_recording_thread(&collector->consumers, thread), thread,
			    clock_now());
	}
	buf_done(&read->words);
}

void deliver_titles(struct collector *collector, unsigned consumer)
{
	struct process *process;

	TAILQ_FOREACH(process, &collector->tasks.present, link) {
		const struct thread *thread = process_live_thread(process);

		if (!thread || !(thread->consumers & consumer_bit(consumer)))
			continue;

		struct title_job *read = NEW(struct title_job);

		*read = (struct title_job){
			{ title_run, title_done, NULL }, collector, thread->key, thread->tid,
			process->title_version,		 { 0 }
		};
		pool_submit(collector->symbolizers, &read->job);
	}
}
