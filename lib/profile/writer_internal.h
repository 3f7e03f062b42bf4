/* The writer's state, and what its files share. */
#pragma once

#include "lib/profile/compact_encoding.h"
#include "lib/profile/writer.h"

/* Fields that are stored as the difference from the record before. They start at zero in each chunk. */
struct previous {
	uint64_t sample_us, counts_ns, gauge_ns, cgroup_us, life_us, life_task;
	uint64_t sum_from, sum_to, sum_task, sum_stack;
	uint64_t detailed_ns, sample_id, outcome_id;
	uint64_t request_id, request_ns, connection, off_cpu_ns;
	uint64_t named_frame, address, entry, shared_name_frame, defined_frame;
	uint64_t label_set;
};

/* The maps' keys are hashes of the text. */
struct label_encoder {
	struct map sets; /* their numbers */
	struct map pairs, value_counts;
	uint64_t unlabelled[LABELLED_KIND_COUNT]; /* records since the last that had labels */
};

struct writer {
	int fd;
	int err;
	uint64_t size;
	char *host;
	struct progress progress;
	struct buf pending[CHUNK_TYPE_COUNT];
	struct buf record; /* one that is being built, to be stored with its length */
	struct previous previous;
	enum compression compression;
	bool is_compact;
	struct compact_encoding compact_encoding;
	struct wait_encoder waits;
	struct label_encoder labels;
	writer_named_fn *named;
	void *named_context;
	uint64_t string_bytes;

	struct intern strings, definitions;
	struct map nodes; /* by parent and frame */
	size_t max_known_nodes;
	VEC(uint64_t) periods;
	uint32_t tasks, modules, frames;
	uint32_t last_node;
	uint32_t fresh_frame; /* one more than the highest that a stack has used */
};

void writer_spill(struct writer *writer);
struct buf *writer_begin(struct writer *writer, enum chunk_type type);
void writer_end_sized(struct writer *writer, enum chunk_type type);
uint32_t writer_string_id(struct writer *writer, const char *text);
void label_encoder_done(struct label_encoder *encoder);
/* Call it for each record of these kinds, in the order in which they are stored. */
void writer_label_next(struct writer *writer, enum labelled_kind kind, uint32_t labels);

static inline void field_number(struct writer *writer, uint64_t value)
{
	buf_add_varint(&writer->record, value);
}

static inline void field_string(struct writer *writer, const char *text)
{
	field_number(writer, writer_string_id(writer, text));
}

static inline void add_delta(struct buf *out, uint64_t *previous, uint64_t value)
{
	buf_add_signed(out, (int64_t)(value - *previous));
	*previous = value;
}

/* "" for the recording's own. */
static inline const char *other_host(const struct writer *writer, const char *host)
{
	return host && !str_equal(host, writer->host) ? host : "";
}
