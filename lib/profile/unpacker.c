#include "lib/profile/unpacker.h"

#include "lib/profile/sums.h"
#include "lib/profile/unpacker_internal.h"

_Static_assert(MAX_STACK_DEPTH <= UINT16_MAX, "depths are kept in 16 bits");

struct unpacker *unpacker_new(struct profile *profile, size_t room)
{
	struct unpacker *u = NEW(struct unpacker);

	*u = (struct unpacker){
		.profile = profile,
		.task_base = profile->tasks.len,
		.frame_base = profile->frames.len,
		.node_base = profile->stacks.len - 1,
		.gauge_base = profile->gauges.len,
		.coverage_base = profile->coverage.len,
		.room = room,
	};
	vec_push(&u->depths, 0);
	if (profile->requests.all.len)
		u->request_id_base = profile->requests.all.at[profile->requests.all.len - 1].id;
	return u;
}

void unpacker_free(struct unpacker *u)
{
	if (!u)
		return;
	vec_done(&u->strings);
	vec_done(&u->definitions);
	vec_done(&u->modules);
	vec_done(&u->events);
	vec_done(&u->depths);
	vec_done(&u->label_sets);
	for (size_t i = 0; i < ARRAY_LEN(u->label_uses); i++)
		vec_done(&u->label_uses[i].waiting);
	vec_done(&u->wait_states);
	map_done(&u->last_wait_states);
	vec_done(&u->wait_changes);
	vec_done(&u->connections);
	map_done(&u->withdrawn_connections);
	map_done(&u->details);
	map_done(&u->sum_details);
	free(u);
}

static void unpack_string(struct unpacker *u)
{
	const char *text = cursor_cstr(u->c);
	size_t len = strlen(text);

	if (is_within(u, len, MAX_STRING_SIZE, EXCESS_STRING) && afford(u, STRING_BYTES + len))
		vec_push(&u->strings, profile_string(u->profile, text));
}

static void unpack_event(struct unpacker *u)
{
	struct profile *profile = u->profile;
	struct event event;
	size_t index = 0;

	event.name = take_string(u);
	event.unit = take_string(u);
	event.period = cursor_varint(u->c);
	while (index < profile->events.len && profile->events.at[index].name != event.name)
		index++;
	u->c->failed |= !event.period || index > UINT8_MAX;
	if (u->c->failed)
		return;
	if (index == profile->events.len)
		vec_push(&profile->events, event);
	profile->has_wrong_sums |= u->tally.end && event.period < profile->events.at[index].period;
	profile->events.at[index].period = MIN(profile->events.at[index].period, event.period);
	keep(u, &u->events, (struct event_ref){ index, event.period });
}

static void unpack_task(struct unpacker *u)
{
	struct task task;
	const char **labels[] = { &task.comm,	&task.thread_name, &task.parent_comm, &task.exe,
				  &task.cgroup, &task.unit,	   &task.container,   &task.cmdline };

	task.pid = cursor_below(u->c, INT32_MAX);
	task.tid = task.pid + (uint32_t)cursor_signed(u->c);
	task.parent_pid = cursor_below(u->c, INT32_MAX);
	task.process_start = cursor_varint(u->c);
	task.thread_start = task.process_start + (uint64_t)cursor_signed(u->c);
	task.parent_start = cursor_varint(u->c);
	for (size_t i = 0; i < ARRAY_LEN(labels); i++)
		*labels[i] = take_string(u);
	task.host = cursor_left(u->c) ? take_string(u) : "";
	task.host = *task.host ? task.host : u->host;
	task.tracer = cursor_left(u->c) ? cursor_varint(u->c) : 0;
	task.pod = task.pod_namespace = task.container_name = "";
	if (cursor_left(u->c)) {
		task.pod = take_string(u);
		task.pod_namespace = take_string(u);
		task.container_name = take_string(u);
	}
	keep(u, &u->profile->tasks, task);
}

static void unpack_mark(struct unpacker *u)
{
	struct mark mark = { .time_ns = take_time(u) };
	typeof(u->profile->marks) *marks = &u->profile->marks;

	mark.text = take_string(u);
	mark.who = take_string(u);
	if (marks->len)
		mark.time_ns = MAX(mark.time_ns, marks->at[marks->len - 1].time_ns);
	keep(u, marks, mark);
	u->profile->has_wrong_sums |= mark.time_ns < u->tally.end;
}

static void unpack_pause(struct unpacker *u)
{
	struct pause pause = { .time_ns = take_time(u) };
	typeof(u->profile->pauses) *pauses = &u->profile->pauses;
	uint64_t scope = cursor_varint(u->c);

	pause.scope = scope;
	pause.id = cursor_below(u->c, INT32_MAX);
	pause.resumed = cursor_varint(u->c);
	pause.who = take_string(u);
	if (pauses->len)
		pause.time_ns = MAX(pause.time_ns, pauses->at[pauses->len - 1].time_ns);
	if (scope < PAUSE_SCOPE_COUNT)
		keep(u, pauses, pause);
}

static void unpack_loss(struct unpacker *u)
{
	uint64_t time = take_time(u), kind = cursor_varint(u->c), count = cursor_varint(u->c);

	if (u->c->failed)
		return;
	/* A kind from a later version must still be shown. */
	keep(u, &u->profile->losses,
	     (struct loss){ time, kind < LOSS_KIND_COUNT ? kind : LOSS_SKIPPED_EVENTS, count });
	if (kind == LOSS_SAMPLES)
		u->profile->progress.lost_samples += count;
}

static void unpack_grain(struct unpacker *u)
{
	uint64_t grain = cursor_below(u->c, MAX_TIME);

	u->c->failed |= grain < SECOND;
	if (!u->c->failed)
		u->profile->grain_ns = MAX(u->profile->grain_ns, grain);
}

static void unpack_notice(struct unpacker *u)
{
	struct notice notice = { .time_ns = take_time(u) };

	notice.text = take_string(u);
	keep(u, &u->profile->notices, notice);
}

static void unpack_recording(struct unpacker *u)
{
	struct recording recording, *kept = &u->profile->recording;
	const char **texts[] = { &kept->id,   &kept->name,   &kept->owner, &kept->targets,
				 &kept->host, &kept->kernel, &kept->arch,  &kept->version };

	chunk_read_recording(u->c, &recording);
	if (u->c->failed)
		return;
	u->began = true;
	u->host = profile_string(u->profile, recording.host);
	if (kept->start_wall_ns) {
		uint64_t later = recording.start_wall_ns - MIN(recording.start_wall_ns, kept->start_wall_ns);

		u->time_base = MIN(later, MAX_TIME);
		return;
	}
	*kept = recording;
	u->time_base = u->profile->lead_up_ns;
	kept->start_wall_ns -= MIN(kept->start_wall_ns, u->time_base);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		*texts[i] = profile_string(u->profile, *texts[i]);
}

static void unpack_progress(struct unpacker *u)
{
	struct progress progress;

	chunk_read_progress(u->c, &progress);
	place_time(u, progress.duration_ns, 1);
	if (!u->c->failed)
		u->progress = progress;
}

enum layout {
	LAYOUT_PACKED, /* records follow each other */
	LAYOUT_SIZED,  /* each has its length first, and may have fields that we do not know */
	LAYOUT_SINGLE, /* one record, likewise */
};

static const struct {
	void (*read)(struct unpacker *u);
	enum layout layout;
} chunk_types[CHUNK_TYPE_COUNT] = {
	[CHUNK_RECORDING] = { unpack_recording, LAYOUT_SINGLE },
	[CHUNK_STRINGS] = { unpack_string, LAYOUT_PACKED },
	[CHUNK_EVENTS] = { unpack_event, LAYOUT_SIZED },
	[CHUNK_TASKS] = { unpack_task, LAYOUT_SIZED },
	[CHUNK_MODULES] = { unpack_module, LAYOUT_SIZED },
	[CHUNK_MODULE_SYMBOLS] = { unpack_module_symbols, LAYOUT_SIZED },
	[CHUNK_FRAMES] = { unpack_frame, LAYOUT_PACKED },
	[CHUNK_NAMES] = { unpack_name, LAYOUT_PACKED },
	[CHUNK_STACKS] = { unpack_stack, LAYOUT_PACKED },
	[CHUNK_MARKS] = { unpack_mark, LAYOUT_SIZED },
	[CHUNK_PAUSES] = { unpack_pause, LAYOUT_SIZED },
	[CHUNK_LOSSES] = { unpack_loss, LAYOUT_SIZED },
	[CHUNK_SAMPLES] = { unpack_samples, LAYOUT_PACKED },
	[CHUNK_COUNTS] = { unpack_counts, LAYOUT_PACKED },
	[CHUNK_GAUGES] = { unpack_gauge, LAYOUT_PACKED },
	[CHUNK_PROGRESS] = { unpack_progress, LAYOUT_SINGLE },
	[CHUNK_DETAILED_SAMPLES] = { unpack_detailed_sample, LAYOUT_PACKED },
	[CHUNK_COARSE_SAMPLES] = { unpack_coarse_samples, LAYOUT_SINGLE },
	[CHUNK_SHARED_NAMES] = { unpack_shared_name, LAYOUT_PACKED },
	[CHUNK_DEFINITIONS] = { unpack_definition, LAYOUT_SIZED },
	[CHUNK_DEFINED_FRAMES] = { unpack_defined_frame, LAYOUT_PACKED },
	[CHUNK_OUTCOMES] = { unpack_outcome, LAYOUT_PACKED },
	[CHUNK_CALLS] = { unpack_calls, LAYOUT_SIZED },
	[CHUNK_COVERAGE] = { unpack_coverage, LAYOUT_SIZED },
	[CHUNK_CGROUP_COUNTS] = { unpack_cgroup_counts, LAYOUT_PACKED },
	[CHUNK_OOM_KILLS] = { unpack_oom_kill, LAYOUT_SIZED },
	[CHUNK_LIFE_EVENTS] = { unpack_life_event, LAYOUT_PACKED },
	[CHUNK_LACKS] = { unpack_lacks, LAYOUT_SIZED },
	[CHUNK_GRAIN] = { unpack_grain, LAYOUT_SIZED },
	[CHUNK_SUMMED_SAMPLES] = { unpack_summed_sample, LAYOUT_PACKED },
	[CHUNK_MERGED_STARTS] = { unpack_merged_starts, LAYOUT_SIZED },
	[CHUNK_WAIT_STATES] = { unpack_wait_state, LAYOUT_PACKED },
	[CHUNK_WAIT_CHANGES] = { unpack_wait_change, LAYOUT_PACKED },
	[CHUNK_WAIT_COVERAGE] = { unpack_wait_coverage, LAYOUT_SIZED },
	[CHUNK_REQUESTS] = { unpack_request, LAYOUT_PACKED },
	[CHUNK_WITHDRAWN_CONNECTIONS] = { unpack_withdrawn_connection, LAYOUT_SIZED },
	[CHUNK_OFF_CPU] = { unpack_off_cpu, LAYOUT_PACKED },
	[CHUNK_LABEL_SETS] = { unpack_label_set, LAYOUT_SIZED },
	[CHUNK_LABEL_USES] = { unpack_label_use, LAYOUT_PACKED },
	[CHUNK_NOTICES] = { unpack_notice, LAYOUT_SIZED },
};

static bool is_known(uint64_t type)
{
	return type < CHUNK_TYPE_COUNT && chunk_types[type].read;
}

static int read_records(struct unpacker *u, uint32_t type, struct cursor chunk)
{
	enum layout layout = chunk_types[type].layout;
	struct cursor record;

	if (u->began == (type == CHUNK_RECORDING))
		return -EBADMSG;
	memset(u->previous, 0, sizeof(u->previous));
	u->c = layout == LAYOUT_SIZED ? &record : &chunk;
	while (cursor_left(&chunk)) {
		if (layout == LAYOUT_SIZED) {
			size_t size = cursor_below(&chunk, cursor_left(&chunk));
			const void *bytes = cursor_bytes(&chunk, size);

			record = cursor_over(bytes, bytes ? size : 0);
		}
		chunk_types[type].read(u);
		chunk.failed |= u->c->failed;
		if (layout == LAYOUT_SINGLE)
			break;
	}
	u->c = NULL;
	return chunk.failed ? -EBADMSG : 0;
}

static int read_batch(struct unpacker *u, struct cursor batch)
{
	int err = 0;

	while (!err && cursor_left(&batch)) {
		uint64_t type = cursor_varint(&batch), size = cursor_varint(&batch);
		const void *bytes = cursor_bytes(&batch, size);

		if (bytes && is_known(type))
			err = read_records(u, type, cursor_over(bytes, size));
	}
	return batch.failed ? -EBADMSG : err;
}

int unpacker_add(struct unpacker *u, struct chunk_reader *chunks)
{
	/* No recording packs tighter. The limit on memory then stops a made-up file, before it has taken
	 * long. */
	const uint64_t most_samples_per_byte = 8;

	u->tallies_left += u->profile->forgets_times ? chunks->stored.len * most_samples_per_byte : 0;
	if (chunks->type == CHUNK_BATCH)
		return read_batch(u, chunk_open(chunks));
	return is_known(chunks->type) ? read_records(u, chunks->type, chunk_open(chunks)) : 0;
}

bool unpacker_has_ended(const struct unpacker *u)
{
	return u->progress.ending != ENDING_NONE;
}

struct unpacked unpacker_finish(struct unpacker *u)
{
	struct profile *profile = u->profile;

	for (size_t i = u->frame_base; i < profile->frames.len; i++)
		if (!profile->frames.at[i].depth)
			profile_name_frame(profile, i, &(struct frame_name){ 0 });
	unpack_finish_waits(u);
	sample_tally_finish(&u->tally, profile);
	unpack_finish_coverage(u);
	unpack_finish_requests(u);
	profile->progress.duration_ns = MAX(profile->progress.duration_ns, u->latest);
	profile->progress.samples = profile_sample_count(profile);
	profile->progress.ending = u->progress.ending;
	return (struct unpacked){ u->time_base, u->latest, u->room, u->excess };
}
