#include "daemon/profd/record/recorder.h"

#include "daemon/profd/record/recorder_state.h"
#include "lib/base/clock.h"
#include "lib/profile/metrics.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>

#define MAX_NOTICES_OF_A_KIND 100
/* With the deepest stack more, they fit a table of 2 MiB, or of 1 MiB in history. */
#define MAX_KNOWN_NODES 88000
#define MAX_KNOWN_NODES_IN_HISTORY 39000

/* The result points into `machine`. */
static struct recording begin_now(struct recorder *recorder, const struct recorder_options *options,
				  struct utsname *machine)
{
	uname(machine);
	recorder->start = clock_now();
	recorder->start_wall = clock_wall();
	recorder->start_since_boot = clock_read(CLOCK_BOOTTIME);
	return (struct recording){
		.id = options->id,
		.name = options->name,
		.owner = options->owner,
		.targets = options->targets,
		.host = recorder->host_name ?: machine->nodename,
		.kernel = machine->release,
		.arch = machine->machine,
		.version = PROFD_VERSION,
		.start_wall_ns = recorder->start_wall,
		.cpus = recorder->cpus,
		.tracer = options->tracer,
	};
}

void recorder_restart(struct recorder *recorder, const struct recorder_options *options)
{
	struct utsname machine;
	struct recording recording = begin_now(recorder, options, &machine);

	writer_restart(recorder->writer, &recording);
}

struct recorder *recorder_new(const struct recorder_options *options)
{
	struct recorder *recorder = NEW(struct recorder);
	struct utsname machine;

	recorder->host_name = options->host_name;
	recorder->period = options->period_ns;
	recorder->cpus = options->cpus;
	recorder->with_cmdlines = options->with_cmdlines;
	recorder->is_confined = options->tracer;
	recorder->has_life_events = !str_equal(options->id, HISTORY_ID);

	struct recording recording = begin_now(recorder, options, &machine);

	recorder->writer = writer_new(options->fd, &recording);
	writer_limit_known_nodes(recorder->writer,
				 options->quota ? MAX_KNOWN_NODES_IN_HISTORY : MAX_KNOWN_NODES);
	if (options->is_compact)
		writer_use_compact_encoding(recorder->writer);
	writer_add_coverage(recorder->writer, &(struct coverage){ .metrics = options->metrics });
	if (options->quota)
		recorder->process_quotas = process_quotas_new(options->quota, recorder->writer);
	if (recorder->period)
		recorder->cpu_event =
			writer_add_event(recorder->writer, &(struct event){ "cpu", "ns", recorder->period });
	recorder->symbolizer = symbolizer_new(&options->names, recorder->writer, options->paces_lines);
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	symbolizer_free(recorder->symbolizer);
	process_quotas_free(recorder->process_quotas);
	writer_free(recorder->writer);
	task_numbers_done(&recorder->tasks);
	map_done(&recorder->processes);
	vec_done(&recorder->frames);
	vec_done(&recorder->held);
	vec_done(&recorder->held_waits);
	intern_done(&recorder->notices);
	map_done(&recorder->notices_of_kind);
	intern_done(&recorder->names);
	intern_done(&recorder->request_names);
	map_done(&recorder->thread_names);
	free(recorder);
}

static uint64_t thread_key(const struct task *task)
{
	return task->thread_start + ((uint64_t)task->tid << 42);
}

void recorder_name_thread(struct recorder *recorder, const struct task_info *info, const char *name)
{
	map_put_ptr(&recorder->thread_names, thread_key(&info->task),
		    (char *)intern_str(&recorder->names, name));
	recorder_task(recorder, info);
}

/* NULL unless the thread was named for this recording. */
static const char *given_name(const struct recorder *recorder, const struct task_info *info)
{
	return map_get_ptr(&recorder->thread_names, thread_key(&info->task));
}

static uint64_t task_key(const struct recorder *recorder, const struct task_info *info)
{
	return (recorder->with_cmdlines ? info->titled_key : info->key) +
	       (uintptr_t)given_name(recorder, info);
}

bool recorder_is_confined(const struct recorder *recorder)
{
	return recorder->is_confined;
}

static uint64_t process_key(const struct task *task)
{
	return hash_bytes((uint64_t[]){ task->pid, task->process_start }, 2 * sizeof(uint64_t));
}

static void see_process(struct recorder *recorder, const struct task *task, uint32_t number)
{
	uint64_t start = task->process_start - MIN(task->process_start, recorder->start_since_boot);

	if (map_get(&recorder->processes, process_key(task)))
		return;
	map_put(&recorder->processes, process_key(task), number + UINT64_C(1));
	/* The clock since boot also runs while the machine sleeps. */
	start = MIN(start, since_start(recorder, clock_now()));
	writer_add_life_event(recorder->writer, &(struct life_event){ start, number, false });
}

void recorder_add_exit(struct recorder *recorder, const struct task_info *info, uint64_t time)
{
	uint64_t key = process_key(&info->task), known = map_get(&recorder->processes, key);

	if (!known)
		return;
	map_remove(&recorder->processes, key);
	writer_add_life_event(recorder->writer,
			      &(struct life_event){ since_start(recorder, time), known - 1, true });
}

void recorder_forget_process(struct recorder *recorder, const struct task_info *info)
{
	process_quotas_forget(recorder->process_quotas, &info->task);
}

uint32_t recorder_task(struct recorder *recorder, const struct task_info *info)
{
	uint64_t key = task_key(recorder, info);
	uint64_t known = map_get(&recorder->tasks.by_key, key);

	if (known)
		return known - 1;

	struct task task = info->task;

	task.thread_name = given_name(recorder, info) ?: task.thread_name;
	/* The command line may be there only because another session records it. */
	if (!recorder->with_cmdlines)
		task.cmdline = "";

	uint32_t number;

	if (!recorder->process_quotas)
		number = writer_add_task(recorder->writer, &task);
	else if (!process_quotas_add_task(recorder->process_quotas, &task, key, &number))
		return number;
	if (recorder->has_life_events)
		see_process(recorder, &task, number);
	map_put(&recorder->tasks.by_key, key, number + UINT64_C(1));
	task_numbers_watch(&recorder->tasks, key, info);
	return number;
}

uint8_t recorder_add_event(struct recorder *recorder, const struct event *event)
{
	return writer_add_event(recorder->writer, event);
}

static void write_lost_labels(struct recorder *recorder)
{
	if (recorder->lost_labels.count)
		writer_add_loss(recorder->writer, &recorder->lost_labels);
	recorder->lost_labels.count = 0;
}

void recorder_lose_labels(struct recorder *recorder, uint64_t time)
{
	if (recorder->process_quotas)
		process_quotas_add_loss(recorder->process_quotas, LOSS_LABELS, 1);
	else
		recorder->lost_labels = (struct loss){ since_start(recorder, time), LOSS_LABELS,
						       recorder->lost_labels.count + 1 };
}

struct label_owner {
	struct process_quotas *quotas;
	const struct task *task;
};

static bool pay_for_labels(void *context, bool is_many_valued, size_t bytes)
{
	const struct label_owner *owner = context;

	return !owner->quotas ||
	       process_quotas_pay_for_labels(owner->quotas, owner->task, is_many_valued, bytes);
}

static uint32_t find_labels(struct recorder *recorder, const struct walk *walk)
{
	const struct walk_labels *own = &walk->own_labels;
	struct label_owner owner = { recorder->process_quotas, &walk->labels->task };
	struct label labels[MAX_LABELS];

	for (size_t i = 0; i < own->list.len; i++)
		labels[i] = (struct label){ own->list.at[i].key, own->list.at[i].value };

	struct found_labels found =
		writer_find_labels(recorder->writer, (struct label_set){ labels, own->list.len },
				   &(struct label_payer){ pay_for_labels, &owner });

	if (own->is_partial || found.is_partial)
		recorder_lose_labels(recorder, walk->time);
	return found.number;
}

static struct sample draft_without_labels(struct recorder *recorder, const struct walk *walk, size_t skip)
{
	frame_list *frames = &recorder->frames;
	size_t first_user = MAX(skip, walk->kernel_depth);

	frames->len = 0;
	for (size_t i = walk->places.len; i > first_user; i--)
		vec_push(frames, symbolizer_frame(recorder->symbolizer, &walk->places.at[i - 1]));

	bool is_overhead = walk->kernel_depth && !recorder->is_confined &&
			   !symbolizer_add_kernel_frames(recorder->symbolizer, walk, frames);

	return (struct sample){
		.time_ns = walk->time,
		.task = recorder_task(recorder, walk->labels),
		.stack = writer_find_stack(recorder->writer, frames->at, frames->len),
		.end = is_overhead ? WALK_NO_USER_STACK : walk->end,
		.in_kernel = walk->in_kernel,
	};
}

struct sample recorder_draft(struct recorder *recorder, const struct walk *walk, size_t skip)
{
	struct sample sample = draft_without_labels(recorder, walk, skip);

	sample.labels = find_labels(recorder, walk);
	return sample;
}

static void write_entry(struct recorder *recorder, const struct sample_entry *entry)
{
	if (entry->detail.kind)
		writer_add_detailed_sample(recorder->writer, &entry->sample, &entry->detail, entry->id);
	else
		writer_add_sample(recorder->writer, &entry->sample);
}

void recorder_add(struct recorder *recorder, struct sample sample, const struct detail *detail, uint64_t id)
{
	struct sample_entry entry = { sample, detail ? *detail : (struct detail){ 0 }, id };

	entry.sample.time_ns = since_start(recorder, sample.time_ns);
	if (recorder->holding)
		vec_push(&recorder->held, entry);
	else
		write_entry(recorder, &entry);
}

struct sample recorder_draft_within_quota(struct recorder *recorder, const struct walk *walk)
{
	struct walk kept = *walk;

	/* Adds the task first, so that it is not charged as part of the stack. */
	recorder_task(recorder, walk->labels);
	kept.places.len =
		walk->kernel_depth + process_quotas_begin_stack(recorder->process_quotas, &walk->labels->task,
								walk->places.len - walk->kernel_depth);
	if (kept.places.len < walk->places.len)
		kept.end = WALK_TOO_DEEP;

	struct sample sample = draft_without_labels(recorder, &kept, 0);

	process_quotas_end_stack(recorder->process_quotas);
	sample.labels = find_labels(recorder, walk);
	return sample;
}

void recorder_add_sample(struct recorder *recorder, const struct walk *walk)
{
	struct sample sample = recorder->process_quotas ? recorder_draft_within_quota(recorder, walk)
							: recorder_draft(recorder, walk, 0);

	sample.event = recorder->cpu_event;
	sample.weight = recorder->period * walk->note.weight;
	recorder_add(recorder, sample, NULL, 0);
}

void recorder_add_wait_change(struct recorder *recorder, struct wait_change change)
{
	change.time_ns = since_start(recorder, change.time_ns);
	if (recorder->holding)
		vec_push(&recorder->held_waits, change);
	else
		writer_add_wait_change(recorder->writer, &change);
}

void recorder_cover_waits(struct recorder *recorder, uint64_t time, bool is_covered)
{
	writer_cover_waits(recorder->writer, since_start(recorder, time), is_covered);
}

uint64_t recorder_new_id(struct recorder *recorder)
{
	return ++recorder->last_id;
}

void recorder_add_outcome(struct recorder *recorder, uint64_t id, enum outcome outcome, uint64_t lifetime_ns)
{
	writer_add_outcome(recorder->writer, id, outcome, lifetime_ns);
}

uint32_t recorder_named_frame(struct recorder *recorder, const struct code_location *location,
			      const char *function)
{
	return symbolizer_named_frame(recorder->symbolizer, location, function);
}

uint32_t recorder_find_stack(struct recorder *recorder, const uint32_t *frames, size_t count)
{
	return writer_find_stack(recorder->writer, frames, count);
}

void recorder_add_calls(struct recorder *recorder, const struct call_times *times)
{
	struct call_times placed = *times;

	placed.time_ns = since_start(recorder, times->time_ns);
	writer_add_calls(recorder->writer, &placed);
}

void recorder_add_notice(struct recorder *recorder, const char *format, ...)
{
	uint32_t known = intern_count(&recorder->notices);
	uint64_t alike = map_get(&recorder->notices_of_kind, (uintptr_t)format);
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (alike > MAX_NOTICES_OF_A_KIND || intern_add_str(&recorder->notices, text) < known)
		return;
	map_put(&recorder->notices_of_kind, (uintptr_t)format, alike + 1);

	AUTO(free)
	char *last = alike == MAX_NOTICES_OF_A_KIND
			     ? str_format("any further warnings like this one are left out: %s", text)
			     : NULL;

	writer_add_notice(recorder->writer,
			  &(struct notice){ since_start(recorder, clock_now()), last ?: text });
}

void recorder_add_counts(struct recorder *recorder, const struct task_info *info, uint64_t time,
			 const struct delta *delta)
{
	struct counts counts = { .time_ns = since_start(recorder, time),
				 .task = recorder_task(recorder, info) };

	memcpy(counts.values, delta->values, sizeof(counts.values));
	if (recorder->process_quotas)
		process_quotas_add_counts(recorder->process_quotas, &info->task, counts, delta->calls,
					  delta->call_count);
	else
		writer_add_counts(recorder->writer, &counts, delta->calls, delta->call_count);
}

void recorder_cut_counts(struct recorder *recorder, uint64_t time)
{
	write_lost_labels(recorder);
	if (recorder->process_quotas)
		process_quotas_cut(recorder->process_quotas, since_start(recorder, time));
}

uint64_t recorder_cut_bytes(const struct recorder *recorder)
{
	return process_quotas_cut_bytes(recorder->process_quotas);
}

void recorder_refuse_mark(struct recorder *recorder)
{
	process_quotas_add_loss(recorder->process_quotas, LOSS_MARKS, 1);
}

bool recorder_add_gauge(struct recorder *recorder, const struct task_info *info, struct gauge gauge)
{
	gauge.time_ns = since_start(recorder, gauge.time_ns);
	gauge.task = info ? recorder_task(recorder, info) : 0;
	if (info && !map_get(&recorder->tasks.by_key, task_key(recorder, info)))
		return false;
	writer_add_gauge(recorder->writer, &gauge);
	return true;
}

void recorder_add_cgroup_counts(struct recorder *recorder, struct cgroup_counts counts)
{
	if (!cgroup_counts_cut(&counts, (struct span){ recorder->start, UINT64_MAX }))
		return;
	counts.time_ns = since_start(recorder, counts.time_ns);
	writer_add_cgroup_counts(recorder->writer, &counts);
}

void recorder_add_oom_kill(struct recorder *recorder, const struct task_info *info, struct oom_kill kill)
{
	kill.time_ns = since_start(recorder, kill.time_ns);
	kill.task = recorder_task(recorder, info);
	writer_add_oom_kill(recorder->writer, &kill);
}

void recorder_add_mark(struct recorder *recorder, struct mark mark)
{
	recorder_cut_counts(recorder, mark.time_ns);
	mark.time_ns = since_start(recorder, mark.time_ns);
	writer_add_mark(recorder->writer, &mark);
}

void recorder_add_pause(struct recorder *recorder, struct pause pause)
{
	recorder_cut_counts(recorder, pause.time_ns);
	pause.time_ns = since_start(recorder, pause.time_ns);
	writer_add_pause(recorder->writer, &pause);
}

void recorder_add_loss(struct recorder *recorder, struct loss loss)
{
	loss.time_ns = since_start(recorder, loss.time_ns);
	writer_add_loss(recorder->writer, &loss);
}

void recorder_add_chunks(struct recorder *recorder, const struct buf *chunks)
{
	writer_add_chunks(recorder->writer, chunks);
}

bool recorder_name(struct recorder *recorder)
{
	/* The frames of held samples are not waited for. */
	return symbolizer_ask(recorder->symbolizer,
			      recorder->holding ? recorder->frames_before_hold : UINT32_MAX);
}

void recorder_demand_lines(struct recorder *recorder, bool demands)
{
	symbolizer_demand_lines(recorder->symbolizer, demands);
}

void recorder_advance(struct recorder *recorder)
{
	symbolizer_ask_urgent(recorder->symbolizer);
}

void recorder_hold(struct recorder *recorder, bool hold)
{
	if (hold && !recorder->holding) {
		recorder->frames_before_hold = symbolizer_frame_count(recorder->symbolizer);
		symbolizer_recheck_jits(recorder->symbolizer);
	}
	recorder->holding = hold;
	if (hold)
		return;
	VEC_EACH(entry, &recorder->held)
		write_entry(recorder, entry);
	vec_done(&recorder->held);
	VEC_EACH(change, &recorder->held_waits)
		writer_add_wait_change(recorder->writer, change);
	vec_done(&recorder->held_waits);
}

bool recorder_holds_before(const struct recorder *recorder, uint64_t time)
{
	VEC_EACH(entry, &recorder->held)
		if (entry->sample.time_ns <= since_start(recorder, time))
			return true;
	return false;
}

int recorder_flush(struct recorder *recorder, uint64_t time, enum ending ending)
{
	if (ending != ENDING_NONE) {
		recorder_hold(recorder, false);
		recorder_cut_counts(recorder, time);
		symbolizer_give_up(recorder->symbolizer);
	}
	write_lost_labels(recorder);
	task_numbers_expire(&recorder->tasks);
	return writer_flush(recorder->writer, since_start(recorder, time), ending);
}

uint64_t recorder_start(const struct recorder *recorder)
{
	return recorder->start;
}

uint64_t recorder_start_wall(const struct recorder *recorder)
{
	return recorder->start_wall;
}

const struct writer *recorder_writer(const struct recorder *recorder)
{
	return recorder->writer;
}

size_t recorder_memory(const struct recorder *recorder)
{
	return writer_memory(recorder->writer) +
	       (2 * symbolizer_frame_count(recorder->symbolizer) + recorder->tasks.by_key.cap) *
		       sizeof(struct map_entry);
}
