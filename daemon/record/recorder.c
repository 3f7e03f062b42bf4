#include "daemon/record/recorder.h"

#include "lib/base/clock.h"

#include <sys/utsname.h>

struct recorder {
	struct writer *writer;
	struct namer *namer;
	uint64_t start, start_wall;
	uint64_t period;
	uint32_t cpu_event;
	bool with_cmdlines;
	struct map tasks; /* by the key of their labels; one more than the task's number */
	VEC(uint32_t) frames;
	bool holding;
	uint32_t frames_before_hold;
	VEC(struct sample) held;
};

struct recorder *recorder_new(const struct recorder_options *options)
{
	struct recorder *recorder = NEW(struct recorder);
	struct utsname machine;

	uname(&machine);
	recorder->start = clock_now();
	recorder->start_wall = clock_wall();
	recorder->period = options->period_ns;
	recorder->with_cmdlines = options->with_cmdlines;

	struct recording recording = {
		.id = options->id,
		.name = options->name,
		.owner = options->owner,
		.targets = options->targets,
		.host = machine.nodename,
		.kernel = machine.release,
		.arch = machine.machine,
		.version = PROFD_VERSION,
		.start_wall_ns = recorder->start_wall,
		.cpus = options->cpus,
	};

	recorder->writer = writer_new(options->fd, &recording);
	recorder->cpu_event =
		writer_add_event(recorder->writer, &(struct event){ "cpu", "ns", recorder->period });
	recorder->namer = namer_new(options->namers, options->files, recorder->writer, options->with_lines);
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	namer_free(recorder->namer);
	writer_free(recorder->writer);
	map_done(&recorder->tasks);
	vec_done(&recorder->frames);
	vec_done(&recorder->held);
	free(recorder);
}

static uint64_t since_start(const struct recorder *recorder, uint64_t time)
{
	return time - MIN(time, recorder->start);
}

static uint32_t task_of(struct recorder *recorder, const struct labels *labels)
{
	uint64_t key = recorder->with_cmdlines ? labels->titled_key : labels->key;
	uint64_t known = map_get(&recorder->tasks, key);

	if (known)
		return known - 1;

	struct task task = labels->task;

	/* Another session may have asked for them. */
	if (!recorder->with_cmdlines)
		task.cmdline = "";

	uint32_t number = writer_add_task(recorder->writer, &task);

	map_put(&recorder->tasks, key, number + UINT64_C(1));
	return number;
}

void recorder_add_sample(struct recorder *recorder, const struct walk *walk)
{
	size_t depth = walk->places.len;

	vec_reserve(&recorder->frames, depth);
	for (size_t i = 0; i < depth; i++)
		recorder->frames.at[i] = namer_frame(recorder->namer, &walk->places.at[depth - 1 - i]);

	struct sample sample = {
		.time_ns = since_start(recorder, walk->time),
		.weight = recorder->period,
		.task = task_of(recorder, walk->labels),
		.stack = writer_find_stack(recorder->writer, recorder->frames.at, depth),
		.event = recorder->cpu_event,
		.end = walk->end,
		.in_kernel = walk->in_kernel,
	};

	if (recorder->holding)
		vec_push(&recorder->held, sample);
	else
		writer_add_sample(recorder->writer, &sample);
}

void recorder_add_counts(struct recorder *recorder, const struct labels *labels, uint64_t time,
			 const struct delta *delta)
{
	struct counts counts = { .time_ns = since_start(recorder, time), .task = task_of(recorder, labels) };

	memcpy(counts.values, delta->values, sizeof(counts.values));
	writer_add_counts(recorder->writer, &counts, delta->calls, delta->call_count);
}

void recorder_add_gauge(struct recorder *recorder, const struct labels *labels, struct gauge gauge)
{
	gauge.time_ns = since_start(recorder, gauge.time_ns);
	gauge.task = labels ? task_of(recorder, labels) : 0;
	writer_add_gauge(recorder->writer, &gauge);
}

void recorder_add_mark(struct recorder *recorder, struct mark mark)
{
	mark.time_ns = since_start(recorder, mark.time_ns);
	writer_add_mark(recorder->writer, &mark);
}

void recorder_add_pause(struct recorder *recorder, struct pause pause)
{
	pause.time_ns = since_start(recorder, pause.time_ns);
	writer_add_pause(recorder->writer, &pause);
}

void recorder_add_loss(struct recorder *recorder, struct loss loss)
{
	loss.time_ns = since_start(recorder, loss.time_ns);
	writer_add_loss(recorder->writer, &loss);
}

bool recorder_name(struct recorder *recorder)
{
	/* The frames of held samples are not waited for. */
	return namer_ask(recorder->namer, recorder->holding ? recorder->frames_before_hold : UINT32_MAX);
}

void recorder_advance(struct recorder *recorder)
{
	namer_ask_urgent(recorder->namer);
}

void recorder_hold(struct recorder *recorder, bool hold)
{
	if (hold && !recorder->holding)
		recorder->frames_before_hold = namer_frame_count(recorder->namer);
	recorder->holding = hold;
	if (hold)
		return;
	VEC_EACH(sample, &recorder->held)
		writer_add_sample(recorder->writer, sample);
	vec_done(&recorder->held);
}

bool recorder_holds_before(const struct recorder *recorder, uint64_t time)
{
	VEC_EACH(sample, &recorder->held)
		if (sample->time_ns <= since_start(recorder, time))
			return true;
	return false;
}

int recorder_flush(struct recorder *recorder, uint64_t time, enum ending ending)
{
	if (ending != ENDING_NONE) {
		recorder_hold(recorder, false);
		namer_give_up(recorder->namer);
	}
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
	       (2 * namer_frame_count(recorder->namer) + recorder->tasks.cap) * sizeof(struct map_entry);
}
