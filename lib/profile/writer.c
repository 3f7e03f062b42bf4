#include "lib/profile/writer.h"

#include "lib/base/clock.h"
#include "lib/base/io.h"
#include "lib/profile/writer_internal.h"

#include <unistd.h>

/* Buffers go out early at this size, which keeps every chunk far below CHUNK_MAX_SIZE. */
#define SPILL_SIZE (1 * MIB)
#define MAX_KNOWN_NODES 1500000

static void write_out(struct writer *writer, const struct buf *bytes)
{
	if (!writer->err)
		writer->err = io_write(writer->fd, bytes->data, bytes->len);
	if (!writer->err)
		writer->size += bytes->len;
}

static void store_sample(struct writer *writer, struct buf *out, const struct sample *sample);

/*
 * Chunks go out by type, except that definitions and labels follow names, so that a cut file's samples have
 * them all.
 */
static enum chunk_type type_in_turn(uint32_t turn)
{
	static const enum chunk_type early[] = { CHUNK_DEFINITIONS, CHUNK_DEFINED_FRAMES, CHUNK_LABEL_SETS,
						 CHUNK_LABEL_USES };

	if (turn <= CHUNK_NAMES)
		return turn;
	if (turn <= CHUNK_NAMES + ARRAY_LEN(early))
		return early[turn - CHUNK_NAMES - 1];
	turn -= ARRAY_LEN(early);
	for (size_t i = 0; i < ARRAY_LEN(early); i++)
		turn += turn >= early[i];
	return turn;
}

/* Only now are all the marks known that a rounded time might cross. */
static void pack_batch(struct writer *writer, struct buf *out)
{
	struct compact_encoding *compact_encoding = &writer->compact_encoding;
	struct batch batch = { 0 };
	size_t kept = 0;

	VEC_EACH(sample, &compact_encoding->samples) {
		if (compact_encoding_may_round(compact_encoding, sample))
			compact_encoding->samples.at[kept++] = *sample;
		else
			store_sample(writer, &writer->pending[CHUNK_SAMPLES], sample);
	}
	compact_encoding->samples.len = kept;
	VEC_EACH(sample, &compact_encoding->samples)
		writer_label_next(writer, LABELLED_COARSE_SAMPLE, sample->labels);
	for (uint32_t turn = 0; turn < CHUNK_TYPE_COUNT; turn++) {
		enum chunk_type type = type_in_turn(turn);

		batch_add(&batch, type, &writer->pending[type], 1);
		buf_done(&writer->pending[type]);
	}
	compact_encoding_add_samples(compact_encoding, &batch);
	batch_finish(&batch, out);
	compact_encoding->batches++;
}

static void pack_pending(struct writer *writer, struct buf *out)
{
	wait_encoder_pack(&writer->waits, &writer->pending[CHUNK_WAIT_STATES],
			  &writer->pending[CHUNK_WAIT_CHANGES]);
	VEC_EACH(labels, &writer->waits.new_labels)
		writer_label_next(writer, LABELLED_WAIT_STATE, *labels);
	vec_done(&writer->waits.new_labels);
	if (writer->is_compact)
		pack_batch(writer, out);
	for (uint32_t turn = 0; turn < CHUNK_TYPE_COUNT; turn++) {
		enum chunk_type type = type_in_turn(turn);

		if (writer->pending[type].len)
			chunk_add_with(out, type, &writer->pending[type], writer->compression);
		buf_done(&writer->pending[type]);
	}
	writer->previous = (struct previous){ 0 };
}

void writer_spill(struct writer *writer)
{
	AUTO_DONE(buf_done) struct buf out = { 0 };

	pack_pending(writer, &out);
	write_out(writer, &out);
}

/* The buffer for one more record of `type`. */
struct buf *writer_begin(struct writer *writer, enum chunk_type type)
{
	if (writer->pending[type].len > SPILL_SIZE || writer->pending[CHUNK_STRINGS].len > SPILL_SIZE ||
	    writer->compact_encoding.samples.len > SPILL_SIZE / sizeof(struct sample) ||
	    writer->waits.pending.len > SPILL_SIZE / sizeof(struct wait_change))
		writer_spill(writer);
	return &writer->pending[type];
}

/* Rare records carry their length, so that a later version can add fields at their end. */
void writer_end_sized(struct writer *writer, enum chunk_type type)
{
	struct buf *out = writer_begin(writer, type);

	buf_add_varint(out, writer->record.len);
	buf_add(out, writer->record.data, writer->record.len);
	buf_truncate(&writer->record, 0);
}

uint32_t writer_string_id(struct writer *writer, const char *text)
{
	size_t len = strnlen(text, MAX_STRING_SIZE);
	uint32_t known = intern_count(&writer->strings), id = intern_add(&writer->strings, text, len);

	if (id == known) {
		buf_add_cstr(&writer->pending[CHUNK_STRINGS], intern_at(&writer->strings, id));
		writer->string_bytes += len;
	}
	return id;
}

static void write_header(struct writer *writer, const struct recording *recording)
{
	const char *texts[] = { recording->id,	 recording->name,   recording->owner, recording->targets,
				recording->host, recording->kernel, recording->arch,  recording->version };
	AUTO_DONE(buf_done) struct buf payload = { 0 }, out = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		buf_add_cstr(&payload, texts[i]);
	buf_add_varint(&payload, recording->start_wall_ns);
	buf_add_varint(&payload, recording->cpus);
	if (recording->tracer)
		buf_add_varint(&payload, recording->tracer);
	chunk_add_file_header(&out);
	chunk_add(&out, CHUNK_RECORDING, &payload);
	write_out(writer, &out);
}

struct writer *writer_new(int fd, const struct recording *recording)
{
	struct writer *writer = NEW(struct writer);

	writer->fd = fd;
	writer->max_known_nodes = MAX_KNOWN_NODES;
	writer->host = str_dup(recording->host);
	write_header(writer, recording);
	writer_string_id(writer, "");
	return writer;
}

void writer_restart(struct writer *writer, const struct recording *recording)
{
	if (ftruncate(writer->fd, 0) || lseek(writer->fd, 0, SEEK_SET))
		writer->err = writer->err ?: last_error();
	writer->size = 0;
	write_header(writer, recording);
}

void writer_use_compact_encoding(struct writer *writer)
{
	writer->is_compact = true;
}

void writer_set_compression(struct writer *writer, enum compression compression)
{
	writer->compression = compression;
}

void writer_limit_known_nodes(struct writer *writer, size_t count)
{
	writer->max_known_nodes = count;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	for (size_t type = 0; type < CHUNK_TYPE_COUNT; type++)
		buf_done(&writer->pending[type]);
	buf_done(&writer->record);
	intern_done(&writer->strings);
	intern_done(&writer->definitions);
	map_done(&writer->nodes);
	vec_done(&writer->periods);
	compact_encoding_done(&writer->compact_encoding);
	wait_encoder_done(&writer->waits);
	label_encoder_done(&writer->labels);
	free(writer->host);
	free(writer);
}

uint32_t writer_add_event(struct writer *writer, const struct event *event)
{
	field_string(writer, event->name);
	field_string(writer, event->unit);
	field_number(writer, event->period);
	writer_end_sized(writer, CHUNK_EVENTS);
	vec_push(&writer->periods, event->period);
	return writer->periods.len - 1;
}

uint32_t writer_add_task(struct writer *writer, const struct task *task)
{
	const char *labels[] = { task->comm,   task->thread_name, task->parent_comm, task->exe,
				 task->cgroup, task->unit,	  task->container,   task->cmdline };
	bool is_in_pod = task->pod && *task->pod;

	field_number(writer, task->pid);
	buf_add_signed(&writer->record, (int64_t)task->tid - task->pid);
	field_number(writer, task->parent_pid);
	field_number(writer, task->process_start);
	buf_add_signed(&writer->record, (int64_t)(task->thread_start - task->process_start));
	field_number(writer, task->parent_start);
	for (size_t i = 0; i < ARRAY_LEN(labels); i++)
		field_string(writer, labels[i]);
	field_string(writer, other_host(writer, task->host));
	if (task->tracer || is_in_pod)
		field_number(writer, task->tracer);
	if (is_in_pod) {
		field_string(writer, task->pod);
		field_string(writer, task->pod_namespace);
		field_string(writer, task->container_name);
	}
	writer_end_sized(writer, CHUNK_TASKS);
	return writer->tasks++;
}

/* What follows a sample's time. */
static void add_sample_fields(struct writer *writer, struct buf *out, const struct sample *sample)
{
	bool own_weight = sample->weight != writer->periods.at[sample->event];

	buf_add_varint(out, sample->event << 7 | own_weight << 6 | sample->in_kernel << 5 | sample->end);
	buf_add_varint(out, sample->task);
	buf_add_varint(out, sample->stack);
	if (own_weight)
		buf_add_varint(out, sample->weight);
}

static void store_sample(struct writer *writer, struct buf *out, const struct sample *sample)
{
	writer_label_next(writer, LABELLED_SAMPLE, sample->labels);
	add_delta(out, &writer->previous.sample_us, sample->time_ns / MICROSECOND);
	add_sample_fields(writer, out, sample);
}

void writer_add_sample(struct writer *writer, const struct sample *sample)
{
	struct buf *out = writer_begin(writer, CHUNK_SAMPLES);

	if (writer->is_compact && sample->weight == writer->periods.at[sample->event])
		vec_push(&writer->compact_encoding.samples, *sample);
	else
		store_sample(writer, out, sample);
	writer->progress.samples++;
}

void writer_add_detailed_sample(struct writer *writer, const struct sample *sample,
				const struct detail *detail, uint64_t id)
{
	struct buf *out = writer_begin(writer, CHUNK_DETAILED_SAMPLES);

	if (wait_encoder_add_sample(&writer->waits, sample, detail))
		return;
	writer_label_next(writer, LABELLED_DETAILED_SAMPLE, sample->labels);
	add_delta(out, &writer->previous.detailed_ns, sample->time_ns);
	add_sample_fields(writer, out, sample);
	buf_add_varint(out, writer_string_id(writer, detail->kind));
	buf_add_varint(out, detail->size);
	buf_add_varint(out, detail->lock);
	buf_add_varint(out, detail->waker);
	buf_add_varint(out, detail->is_estimate << 2 | (id != 0) << 1 | detail->continues);
	if (id)
		add_delta(out, &writer->previous.sample_id, id);
	writer->progress.samples++;
}

void writer_add_sum(struct writer *writer, const struct sample *sample, const struct sample_sum *sum,
		    const char *kind)
{
	struct buf *out = writer_begin(writer, CHUNK_SUMMED_SAMPLES);
	bool own_weight = sample->weight != sum->count * writer->periods.at[sample->event];

	writer_label_next(writer, LABELLED_SUM, sample->labels);
	add_delta(out, &writer->previous.sum_from, sum->span.from);
	add_delta(out, &writer->previous.sum_to, sum->span.to);
	buf_add_varint(out, sample->event << 7 | own_weight << 6 | sample->in_kernel << 5 | sample->end);
	buf_add_varint(out, kind ? writer_string_id(writer, kind) + UINT64_C(1) : 0);
	add_delta(out, &writer->previous.sum_task, sample->task);
	add_delta(out, &writer->previous.sum_stack, sample->stack);
	buf_add_varint(out, sum->count);
	if (own_weight)
		buf_add_varint(out, sample->weight);
	writer->progress.samples += sum->count;
}

void writer_add_grain(struct writer *writer, uint64_t grain_ns)
{
	field_number(writer, grain_ns);
	writer_end_sized(writer, CHUNK_GRAIN);
}

void writer_add_wait_change(struct writer *writer, const struct wait_change *change)
{
	writer_begin(writer, CHUNK_WAIT_CHANGES);
	vec_push(&writer->waits.pending, *change);
}

void writer_cover_waits(struct writer *writer, uint64_t time, bool is_covered)
{
	field_number(writer, time);
	field_number(writer, is_covered);
	writer_end_sized(writer, CHUNK_WAIT_COVERAGE);
}

void writer_add_outcome(struct writer *writer, uint64_t id, enum outcome outcome, uint64_t lifetime_ns)
{
	struct buf *out = writer_begin(writer, CHUNK_OUTCOMES);

	add_delta(out, &writer->previous.outcome_id, id);
	buf_add_varint(out, outcome);
	buf_add_varint(out, lifetime_ns);
}

void writer_add_notice(struct writer *writer, const struct notice *notice)
{
	field_number(writer, notice->time_ns);
	field_string(writer, notice->text);
	writer_end_sized(writer, CHUNK_NOTICES);
}

static void note_barrier(struct writer *writer, uint64_t time)
{
	if (writer->is_compact)
		vec_push(&writer->compact_encoding.barriers, time);
}

void writer_add_mark(struct writer *writer, const struct mark *mark)
{
	field_number(writer, mark->time_ns);
	field_string(writer, mark->text);
	field_string(writer, mark->who);
	writer_end_sized(writer, CHUNK_MARKS);
	note_barrier(writer, mark->time_ns);
}

void writer_add_pause(struct writer *writer, const struct pause *pause)
{
	field_number(writer, pause->time_ns);
	field_number(writer, pause->scope);
	field_number(writer, pause->id);
	field_number(writer, pause->resumed);
	field_string(writer, pause->who);
	writer_end_sized(writer, CHUNK_PAUSES);
	note_barrier(writer, pause->time_ns);
}

void writer_add_loss(struct writer *writer, const struct loss *loss)
{
	field_number(writer, loss->time_ns);
	field_number(writer, loss->kind);
	field_number(writer, loss->count);
	writer_end_sized(writer, CHUNK_LOSSES);
	if (loss->kind == LOSS_SAMPLES)
		writer->progress.lost_samples += loss->count;
}

void writer_add_chunks(struct writer *writer, const struct buf *chunks)
{
	write_out(writer, chunks);
}

int writer_flush(struct writer *writer, uint64_t duration_ns, enum ending ending)
{
	AUTO_DONE(buf_done) struct buf out = { 0 };

	writer->progress.duration_ns = duration_ns;
	writer->progress.ending = ending;
	pack_pending(writer, &out);
	chunk_add_progress(&out, &writer->progress);
	write_out(writer, &out);
	return writer->err;
}

const struct progress *writer_progress(const struct writer *writer)
{
	return &writer->progress;
}

uint64_t writer_size(const struct writer *writer)
{
	return writer->size;
}

uint64_t writer_node_count(const struct writer *writer)
{
	return writer->last_node;
}

uint64_t writer_wait_run_count(const struct writer *writer)
{
	return writer->waits.runs;
}

uint32_t writer_frame_count(const struct writer *writer)
{
	return writer->frames;
}

uint64_t writer_string_bytes(const struct writer *writer)
{
	return writer->string_bytes;
}

size_t writer_memory(const struct writer *writer)
{
	const size_t per_string = 160;

	return (writer->nodes.cap + writer->compact_encoding.first_named.cap + writer->labels.sets.cap +
		writer->labels.pairs.cap) *
		       sizeof(struct map_entry) +
	       writer->compact_encoding.frames.cap * sizeof(struct compact_encoding_frame) +
	       (intern_count(&writer->strings) + intern_count(&writer->definitions)) * per_string;
}
