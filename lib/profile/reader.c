#include "lib/profile/reader.h"

#include "lib/base/clock.h"
#include "lib/base/io.h"
#include "lib/profile/chunk.h"

#include <fcntl.h>
#include <unistd.h>

/* No record may claim a later time. It keeps sums of times far from overflow. */
#define MAX_TIME (HOUR * 24 * 3660)

/* A file's numbers are its own. Those of tasks, frames and stacks only need a base added. */
struct reader {
	struct profile *profile;
	struct cursor *c;
	bool began;
	const char *host;
	struct progress progress;
	uint64_t time_base, latest;
	uint32_t task_base, frame_base, node_base;
	uint32_t fresh_frame;
	VEC(const char *) strings;
	VEC(uint32_t) modules;
	VEC(struct event_ref {
		uint8_t index;
		uint64_t period;
	}) events;
	struct map details; /* by id, as a sample has it: those whose sample or whose fate is still to come */
	uint64_t previous[3]; /* the current chunk's delta fields */
};

static void reader_done(struct reader *r)
{
	vec_done(&r->strings);
	vec_done(&r->modules);
	vec_done(&r->events);
	map_done(&r->details);
}

static const char *take_string(struct reader *r)
{
	uint64_t id = cursor_below(r->c, r->strings.len);

	return r->c->failed ? "" : r->strings.at[id];
}

static uint64_t take_delta(struct reader *r, size_t field)
{
	return r->previous[field] += (uint64_t)cursor_signed(r->c);
}

static uint32_t take_task(struct reader *r)
{
	return r->task_base + cursor_below(r->c, r->profile->tasks.len - r->task_base);
}

static uint32_t take_node(struct reader *r)
{
	uint32_t node = cursor_below(r->c, r->profile->stacks.len - r->node_base);

	return node == NO_STACK ? NO_STACK : r->node_base + node;
}

static uint32_t take_module(struct reader *r)
{
	uint64_t id = cursor_below(r->c, r->modules.len);

	return r->c->failed ? 0 : r->modules.at[id];
}

static uint64_t place_time(struct reader *r, uint64_t time, uint64_t unit)
{
	if (r->c->failed || time > MAX_TIME / unit) {
		r->c->failed = true;
		return 0;
	}
	time = r->time_base + time * unit;
	r->latest = MAX(r->latest, time);
	return time;
}

static uint64_t take_time(struct reader *r)
{
	return place_time(r, cursor_varint(r->c), 1);
}

static void read_string(struct reader *r)
{
	vec_push(&r->strings, profile_string(r->profile, cursor_cstr(r->c)));
}

static void read_event(struct reader *r)
{
	struct profile *profile = r->profile;
	struct event event;
	size_t index = 0;

	event.name = take_string(r);
	event.unit = take_string(r);
	event.period = cursor_varint(r->c);
	while (index < profile->events.len && profile->events.at[index].name != event.name)
		index++;
	r->c->failed |= !event.period || index > UINT8_MAX;
	if (r->c->failed)
		return;
	if (index == profile->events.len)
		vec_push(&profile->events, event);
	profile->events.at[index].period = MIN(profile->events.at[index].period, event.period);
	vec_push(&r->events, (struct event_ref){ index, event.period });
}

static void read_task(struct reader *r)
{
	struct task task;
	const char **labels[] = { &task.comm,	&task.thread_name, &task.parent_comm, &task.exe,
				  &task.cgroup, &task.unit,	   &task.container,   &task.cmdline };

	task.pid = cursor_below(r->c, INT32_MAX);
	task.tid = task.pid + (uint32_t)cursor_signed(r->c);
	task.parent_pid = cursor_below(r->c, INT32_MAX);
	task.process_start = cursor_varint(r->c);
	task.thread_start = task.process_start + (uint64_t)cursor_signed(r->c);
	task.parent_start = cursor_varint(r->c);
	for (size_t i = 0; i < ARRAY_LEN(labels); i++)
		*labels[i] = take_string(r);
	task.host = cursor_left(r->c) ? take_string(r) : "";
	task.host = *task.host ? task.host : r->host;
	if (!r->c->failed)
		vec_push(&r->profile->tasks, task);
}

static void read_module(struct reader *r)
{
	const char *path = take_string(r);
	uint64_t kind = cursor_varint(r->c);

	if (!r->c->failed)
		vec_push(&r->modules, profile_add_module(r->profile, path,
							 kind < MODULE_KIND_COUNT ? kind : MODULE_UNKNOWN));
}

static void read_module_symbols(struct reader *r)
{
	uint32_t module = take_module(r);
	struct module_symbols symbols;

	symbols.build_id = take_string(r);
	symbols.level = cursor_below(r->c, SYMBOL_LEVEL_COUNT);
	symbols.problem = take_string(r);
	if (!r->c->failed)
		profile_describe_module(r->profile, module, &symbols);
}

static void read_frame(struct reader *r)
{
	struct frame frame = { .module = take_module(r) };

	frame.offset = cursor_varint(r->c);
	if (!r->c->failed)
		vec_push(&r->profile->frames, frame);
}

static void read_name(struct reader *r)
{
	struct source_line lines[MAX_INLINE_DEPTH];
	struct frame_name name = { .lines = lines };
	uint64_t frame = take_delta(r, 0);

	name.address = take_delta(r, 1);
	name.entry = take_delta(r, 2);
	name.depth = cursor_below(r->c, MAX_INLINE_DEPTH + 1);
	for (uint32_t i = 0; i < name.depth; i++) {
		lines[i].function = take_string(r);
		lines[i].file = take_string(r);
		lines[i].line = cursor_below(r->c, UINT32_MAX + UINT64_C(1));
	}
	r->c->failed |= frame >= r->profile->frames.len - r->frame_base;
	if (!r->c->failed)
		profile_name_frame(r->profile, r->frame_base + frame, &name);
}

static void read_twin(struct reader *r)
{
	size_t count = r->profile->frames.len - r->frame_base;
	uint64_t number = take_delta(r, 0), twin_number = cursor_below(r->c, count);

	r->c->failed |= number >= count;
	if (r->c->failed)
		return;

	struct frame *frame = &r->profile->frames.at[r->frame_base + number];
	struct frame twin = r->profile->frames.at[r->frame_base + twin_number];

	r->c->failed |= twin.module != frame->module;
	if (r->c->failed)
		return;
	twin.address += twin.address ? frame->offset - twin.offset : 0;
	twin.offset = frame->offset;
	*frame = twin;
}

static void read_stack(struct reader *r)
{
	struct profile *profile = r->profile;
	size_t frames = profile->frames.len - r->frame_base;
	uint32_t parent = take_node(r);

	for (uint64_t left = cursor_varint(r->c); left; left--) {
		uint64_t code = cursor_varint(r->c), frame = code ? code - 1 : r->fresh_frame;

		r->c->failed |= frame >= frames;
		if (r->c->failed)
			return;
		r->fresh_frame = MAX(r->fresh_frame, frame + 1);
		vec_push(&profile->stacks, (struct stack_node){ parent, r->frame_base + frame });
		parent = profile->stacks.len - 1;
	}
}

static void read_mark(struct reader *r)
{
	struct mark mark = { .time_ns = take_time(r) };
	typeof(r->profile->marks) *marks = &r->profile->marks;

	mark.text = take_string(r);
	mark.who = take_string(r);
	if (marks->len)
		mark.time_ns = MAX(mark.time_ns, marks->at[marks->len - 1].time_ns);
	if (!r->c->failed)
		vec_push(marks, mark);
}

static void read_pause(struct reader *r)
{
	struct pause pause = { .time_ns = take_time(r) };
	typeof(r->profile->pauses) *pauses = &r->profile->pauses;
	uint64_t scope = cursor_varint(r->c);

	pause.scope = scope;
	pause.id = cursor_below(r->c, INT32_MAX);
	pause.resumed = cursor_varint(r->c);
	pause.who = take_string(r);
	if (pauses->len)
		pause.time_ns = MAX(pause.time_ns, pauses->at[pauses->len - 1].time_ns);
	if (!r->c->failed && scope < PAUSE_SCOPE_COUNT)
		vec_push(pauses, pause);
}

static void read_loss(struct reader *r)
{
	uint64_t time = take_time(r), kind = cursor_varint(r->c), count = cursor_varint(r->c);

	if (r->c->failed)
		return;
	/* A kind from a later version must still be shown. */
	vec_push(&r->profile->losses, (struct loss){ time, MIN(kind, LOSS_SKIPPED_EVENTS), count });
	if (kind == LOSS_SAMPLES)
		r->profile->progress.lost_samples += count;
}

static void apply_flags(const struct reader *r, struct sample *sample, uint64_t flags)
{
	const struct event_ref *event = &r->events.at[flags >> 7];

	sample->event = event->index;
	sample->weight = event->period;
	sample->in_kernel = flags & 0x20;
	sample->end = (flags & 0x1f) < WALK_END_COUNT ? flags & 0x1f : WALK_NO_RULE;
}

static struct sample take_sample(struct reader *r, uint64_t time_unit)
{
	struct sample sample = { .time_ns = place_time(r, take_delta(r, 0), time_unit) };
	uint64_t flags = cursor_below(r->c, r->events.len << 7);

	sample.task = take_task(r);
	sample.stack = take_node(r);
	if (r->c->failed)
		return sample;
	apply_flags(r, &sample, flags);
	if (flags & 0x40)
		sample.weight = cursor_varint(r->c);
	return sample;
}

static void read_sample(struct reader *r)
{
	struct sample sample = take_sample(r, MICROSECOND);

	if (!r->c->failed)
		vec_push(&r->profile->samples, sample);
}

/* Each column fills in its part of every sample. None is kept unless all are sound. */
static void read_coarse_samples(struct reader *r)
{
	typeof(r->profile->samples) *all = &r->profile->samples;
	size_t count = cursor_below(r->c, cursor_left(r->c) / COARSE_COLUMN_COUNT + 1);
	uint64_t nodes = r->profile->stacks.len - r->node_base, highest = 0;

	vec_reserve(all, all->len + count);

	struct sample *samples = all->at + all->len;

	for (size_t i = 0; i < count; i++)
		samples[i] = (struct sample){ .time_ns = place_time(r, take_delta(r, 0), MILLISECOND) };
	for (size_t i = 0; i < count; i++) {
		uint64_t flags = cursor_below(r->c, r->events.len << 7);

		samples[i].task = take_task(r);
		if (r->c->failed)
			return;
		apply_flags(r, &samples[i], flags);
		samples[i].stack = flags >> 6 & 1;
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t base = samples[i].stack ? highest : 0,
			 node = base + cursor_below(r->c, nodes - base);

		samples[i].stack = node == NO_STACK ? NO_STACK : r->node_base + node;
		highest = MAX(highest, node);
	}
	all->len += r->c->failed ? 0 : count;
}

/* A sample and its fate come in either order, and the first adds their detail. Returns its index plus one. */
static uint32_t pair_detail(struct reader *r, uint64_t id)
{
	uint32_t waiting = map_get(&r->details, id);

	if (waiting) {
		map_remove(&r->details, id);
		return waiting;
	}
	vec_push(&r->profile->details, (struct detail){ .kind = "" });
	if (id)
		map_put(&r->details, id, r->profile->details.len);
	return r->profile->details.len;
}

static void read_detailed_sample(struct reader *r)
{
	struct sample sample = take_sample(r, 1);
	const char *kind = take_string(r);
	uint64_t size = cursor_varint(r->c), lock = cursor_varint(r->c);
	uint32_t waker = cursor_below(r->c, r->profile->tasks.len - r->task_base + 1);
	uint64_t flags = cursor_varint(r->c), id = flags & 2 ? take_delta(r, 1) : 0;

	if (r->c->failed)
		return;
	sample.detail = pair_detail(r, id);
	vec_push(&r->profile->samples, sample);

	struct detail *detail = &r->profile->details.at[sample.detail - 1];

	*detail = (struct detail){
		kind,	      size,	lock, detail->lifetime_ns, waker ? r->task_base + waker : 0,
		detail->fate, flags & 1
	};
}

static void read_fate(struct reader *r)
{
	uint64_t id = take_delta(r, 0), fate = cursor_varint(r->c), lifetime = cursor_below(r->c, MAX_TIME);

	if (r->c->failed || !id || fate >= FATE_COUNT)
		return;

	uint32_t index = pair_detail(r, id) - 1;

	r->profile->details.at[index].fate = fate;
	r->profile->details.at[index].lifetime_ns = lifetime;
}

static void read_notice(struct reader *r)
{
	struct notice notice = { .time_ns = take_time(r) };

	notice.text = take_string(r);
	if (!r->c->failed)
		vec_push(&r->profile->notices, notice);
}

static void read_counts(struct reader *r)
{
	struct counts counts = { .time_ns = place_time(r, take_delta(r, 0), 1) };

	counts.task = take_task(r);
	for (uint64_t i = 0, stored = cursor_varint(r->c); i < stored && !r->c->failed; i++) {
		uint64_t value = cursor_varint(r->c);

		if (i < COUNTER_COUNT)
			counts.values[i] = value;
	}
	if (!r->c->failed)
		vec_push(&r->profile->counts, counts);
	for (uint64_t left = cursor_varint(r->c); left && !r->c->failed; left--) {
		struct syscall_count call = { counts.time_ns, counts.task, take_string(r), 0 };

		call.count = cursor_varint(r->c);
		if (!r->c->failed)
			vec_push(&r->profile->syscalls, call);
	}
}

static void read_calls(struct reader *r)
{
	struct call_times times = { .time_ns = take_time(r) };
	uint32_t task = cursor_below(r->c, r->profile->tasks.len - r->task_base + 1);

	times.task = task ? r->task_base + task - 1 : NO_TASK;
	times.function = take_string(r);
	times.module = take_string(r);
	call_times_read(r->c, &times);
	if (r->c->failed)
		call_times_done(&times);
	else
		vec_push(&r->profile->calls, times);
}

static void read_gauge(struct reader *r)
{
	struct gauge gauge = { .time_ns = place_time(r, take_delta(r, 0), 1) };
	uint64_t kind = cursor_varint(r->c);

	gauge.kind = kind;
	if (kind == GAUGE_RESIDENT_BYTES)
		gauge.task = take_task(r);
	else
		cursor_varint(r->c);
	gauge.value = cursor_varint(r->c);
	if (!r->c->failed && kind < GAUGE_KIND_COUNT)
		vec_push(&r->profile->gauges, gauge);
}

static void read_recording(struct reader *r)
{
	struct recording recording, *kept = &r->profile->recording;
	const char **texts[] = { &kept->id,   &kept->name,   &kept->owner, &kept->targets,
				 &kept->host, &kept->kernel, &kept->arch,  &kept->version };

	chunk_read_recording(r->c, &recording);
	if (r->c->failed)
		return;
	r->began = true;
	r->host = profile_string(r->profile, recording.host);
	if (kept->start_wall_ns) {
		uint64_t later = recording.start_wall_ns - MIN(recording.start_wall_ns, kept->start_wall_ns);

		r->time_base = MIN(later, MAX_TIME);
		return;
	}
	*kept = recording;
	r->time_base = r->profile->lead_up_ns;
	kept->start_wall_ns -= MIN(kept->start_wall_ns, r->time_base);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		*texts[i] = profile_string(r->profile, *texts[i]);
}

static void read_progress(struct reader *r)
{
	struct progress progress;

	chunk_read_progress(r->c, &progress);
	place_time(r, progress.duration_ns, 1);
	if (!r->c->failed)
		r->progress = progress;
}

enum layout {
	LAYOUT_PACKED, /* records follow each other */
	LAYOUT_SIZED,  /* each has its length first, and may have fields that we do not know */
	LAYOUT_SINGLE, /* one record, likewise */
};

static const struct {
	void (*read)(struct reader *r);
	enum layout layout;
} chunk_types[CHUNK_TYPE_COUNT] = {
	[CHUNK_RECORDING] = { read_recording, LAYOUT_SINGLE },
	[CHUNK_STRINGS] = { read_string, LAYOUT_PACKED },
	[CHUNK_EVENTS] = { read_event, LAYOUT_SIZED },
	[CHUNK_TASKS] = { read_task, LAYOUT_SIZED },
	[CHUNK_MODULES] = { read_module, LAYOUT_SIZED },
	[CHUNK_MODULE_SYMBOLS] = { read_module_symbols, LAYOUT_SIZED },
	[CHUNK_FRAMES] = { read_frame, LAYOUT_PACKED },
	[CHUNK_NAMES] = { read_name, LAYOUT_PACKED },
	[CHUNK_STACKS] = { read_stack, LAYOUT_PACKED },
	[CHUNK_MARKS] = { read_mark, LAYOUT_SIZED },
	[CHUNK_PAUSES] = { read_pause, LAYOUT_SIZED },
	[CHUNK_LOSSES] = { read_loss, LAYOUT_SIZED },
	[CHUNK_SAMPLES] = { read_sample, LAYOUT_PACKED },
	[CHUNK_COUNTS] = { read_counts, LAYOUT_PACKED },
	[CHUNK_GAUGES] = { read_gauge, LAYOUT_PACKED },
	[CHUNK_PROGRESS] = { read_progress, LAYOUT_SINGLE },
	[CHUNK_DETAILED_SAMPLES] = { read_detailed_sample, LAYOUT_PACKED },
	[CHUNK_COARSE_SAMPLES] = { read_coarse_samples, LAYOUT_SINGLE },
	[CHUNK_TWINS] = { read_twin, LAYOUT_PACKED },
	[CHUNK_FATES] = { read_fate, LAYOUT_PACKED },
	[CHUNK_CALLS] = { read_calls, LAYOUT_SIZED },
	[CHUNK_NOTICES] = { read_notice, LAYOUT_SIZED },
};

static bool is_known(uint64_t type)
{
	return type < CHUNK_TYPE_COUNT && chunk_types[type].read;
}

static int read_records(struct reader *r, uint32_t type, struct cursor chunk)
{
	enum layout layout = chunk_types[type].layout;
	struct cursor record;

	if (r->began == (type == CHUNK_RECORDING))
		return -EBADMSG;
	memset(r->previous, 0, sizeof(r->previous));
	r->c = layout == LAYOUT_SIZED ? &record : &chunk;
	while (cursor_left(&chunk)) {
		if (layout == LAYOUT_SIZED) {
			size_t size = cursor_below(&chunk, cursor_left(&chunk));
			const void *bytes = cursor_bytes(&chunk, size);

			record = cursor_over(bytes, bytes ? size : 0);
		}
		chunk_types[type].read(r);
		chunk.failed |= r->c->failed;
		if (layout == LAYOUT_SINGLE)
			break;
	}
	r->c = NULL;
	return chunk.failed ? -EBADMSG : 0;
}

static int read_batch(struct reader *r, struct cursor batch)
{
	int err = 0;

	while (!err && cursor_left(&batch)) {
		uint64_t type = cursor_varint(&batch), size = cursor_varint(&batch);
		const void *bytes = cursor_bytes(&batch, size);

		if (bytes && is_known(type))
			err = read_records(r, type, cursor_over(bytes, size));
	}
	return batch.failed ? -EBADMSG : err;
}

static int read_chunk(struct reader *r, struct chunk_reader *chunks)
{
	if (chunks->type == CHUNK_BATCH)
		return read_batch(r, chunk_open(chunks));
	return is_known(chunks->type) ? read_records(r, chunks->type, chunk_open(chunks)) : 0;
}

/* Returns 0 at the end chunk. Otherwise *ret_good is how many bytes were sound. */
static int read_chunks(struct reader *r, struct chunk_reader *chunks, uint64_t *ret_good)
{
	for (uint64_t inflated = 0; r->progress.ending == ENDING_NONE;) {
		*ret_good = chunks->offset;

		int got = chunk_next(chunks);

		if (got <= 0)
			return got ?: -ENODATA;
		inflated += chunks->inflated_size;

		int err = inflated > PROFILE_MAX_INFLATED ? -EFBIG : read_chunk(r, chunks);

		if (err)
			return err;
	}
	return 0;
}

static void finish(struct reader *r)
{
	struct profile *profile = r->profile;

	for (size_t i = r->frame_base; i < profile->frames.len; i++)
		if (!profile->frames.at[i].depth)
			profile_name_frame(profile, i, &(struct frame_name){ 0 });
	profile->progress.duration_ns = MAX(profile->progress.duration_ns, r->latest);
	profile->progress.samples = profile->samples.len;
	profile->progress.ending = r->progress.ending;
}

static int read_file(struct profile *profile, int fd, uint64_t size, const char *name, struct error *error)
{
	AUTO_DONE(chunk_reader_done) struct chunk_reader chunks;
	AUTO_DONE(reader_done)
	struct reader r = {
		.profile = profile,
		.task_base = profile->tasks.len,
		.frame_base = profile->frames.len,
		.node_base = profile->stacks.len - 1,
	};
	uint64_t good = 0;
	int err = chunk_reader_init(&chunks, fd, size, name, error);

	if (err)
		return err;
	err = read_chunks(&r, &chunks, &good);
	finish(&r);
	if (!err)
		return 0;
	if (err == -EFBIG)
		return error_set(error, err,
				 "'%s' inflates to more than %zu MiB, the limit; record for less time", name,
				 PROFILE_MAX_INFLATED / MIB);
	if (err != -ENODATA && err != -EBADMSG)
		return error_set(error, err, "cannot read '%s': %s", name, strerror(-err));

	const char *fault = err == -ENODATA ? "cut short" : "damaged";

	if (!r.latest)
		return error_set(error, err,
				 "'%s' is %s at byte %" PRIu64 ", before any sample; copy or save it again",
				 name, fault, good);
	profile->is_damaged = err == -EBADMSG;
	error_format(&profile->damage,
		     "'%s' is %s at byte %" PRIu64
		     ", so this shows only its first %.1f s; copy or save it again",
		     name, fault, good, (double)(r.latest - r.time_base) / SECOND);
	return 0;
}

/* Returns a new file of the lead-up's pieces, or -ENOENT unless there is a whole one. */
static int find_lead_up(int fd, uint64_t size)
{
	AUTO_DONE(chunk_reader_done) struct chunk_reader chunks;
	AUTO_DONE(buf_done) struct buf file = { 0 };

	if (chunk_reader_init(&chunks, fd, size, "", &(struct error){ "" }) || chunk_next(&chunks) <= 0 ||
	    chunk_next(&chunks) <= 0 || chunks.type != CHUNK_LEAD_UP)
		return -ENOENT;
	while (chunk_next(&chunks) > 0 && file.len <= PROFILE_MAX_INFLATED) {
		if (chunks.type != CHUNK_LEAD_UP)
			continue;
		if (!chunks.inflated_size)
			return io_memory_file("lead-up", file.data, file.len);

		struct cursor piece = chunk_open(&chunks);

		buf_add(&file, piece.data, cursor_left(&piece));
	}
	return -ENOENT;
}

int profile_read(struct profile *profile, int fd, uint64_t size, const char *name, struct error *error)
{
	AUTO_FD int lead_up = profile->recording.start_wall_ns ? -ENOENT : find_lead_up(fd, size);
	int err = lead_up >= 0 ? read_file(profile, lead_up, 0, name, error) : 0;

	if (lead_up < 0 && lead_up != -ENOENT)
		return error_set(error, lead_up, "cannot read '%s': %s", name, strerror(-lead_up));
	if (err)
		return err;
	if (lead_up >= 0) {
		profile->lead_up_ns = profile->progress.duration_ns;
		profile->recording.start_wall_ns = 0;
	}
	return read_file(profile, fd, size, name, error);
}

/* Chunks are read by offset, so what cannot seek is copied first. */
static int make_seekable(int *fd)
{
	AUTO_DONE(buf_done) struct buf all = { 0 };

	if (lseek(*fd, 0, SEEK_CUR) >= 0)
		return 0;

	int err = io_read_all(*fd, PROFILE_MAX_INFLATED, &all);

	if (err)
		return err;
	fd_close(fd);
	*fd = io_memory_file("profile", all.data, all.len);
	return MIN(*fd, 0);
}

int profile_open(const char *path, struct profile **ret, struct error *error)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	int err = fd < 0 ? last_error() : make_seekable(&fd);

	if (err)
		return error_set(error, err, "cannot open '%s': %s; check the path and its permissions", path,
				 strerror(-err));

	AUTO(profile_free) struct profile *profile = profile_new();

	err = profile_read(profile, fd, 0, path, error);
	if (!err)
		*ret = take(profile);
	return err;
}
