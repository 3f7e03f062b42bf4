/*
 * The container of a .profd file. docs/reference/format.md has the bytes.
 *
 * A file is a short header and then chunks. Each chunk has a type, a checksum, and a payload that zlib
 * compressed by itself. A payload holds records of one type, which refer to earlier records by number: a
 * sample to its task and its stack, a stack to its frames, a frame to its module.
 *
 * A file is only ever appended to, and a writer flushes definitions before the records that use them. So any
 * prefix of whole chunks is a valid profile: a crash loses only the last flush, and a live session can be
 * read by copying its file. Names come later than the frames that they name, as records of their own. Readers
 * skip chunk types that they do not know, which is how the format grows.
 *
 * writer.h makes chunks from records, and unpacker.h turns them back.
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/base/error.h"
#include "lib/base/vec.h"
#include "lib/profile/model.h"

#define FORMAT_VERSION 1
#define FILE_HEADER_SIZE 12
/* The most that a chunk may inflate to. */
#define CHUNK_MAX_SIZE (16 * MIB)
#define MAX_LEAD_UP_SIZE (16 * MIB)
#define MAX_STRING_SIZE (64 * KIB)

/* A writer flushes in this order, so that a record comes after those that it refers to. */
enum chunk_type {
	CHUNK_RECORDING = 1,
	CHUNK_STRINGS,
	CHUNK_EVENTS,
	CHUNK_TASKS,
	CHUNK_MODULES,
	CHUNK_MODULE_SYMBOLS,
	CHUNK_FRAMES,
	CHUNK_NAMES,
	CHUNK_STACKS,
	CHUNK_MARKS,
	CHUNK_PAUSES,
	CHUNK_LOSSES,
	CHUNK_SAMPLES,
	CHUNK_COUNTS,
	CHUNK_GAUGES,
	CHUNK_PROGRESS, /* with an ending, it is the end chunk */
	CHUNK_LEAD_UP,	/* a piece of another file, which holds what came before this one */
	CHUNK_BATCH,	/* what would be several chunks */
	CHUNK_COARSE_SAMPLES,
	CHUNK_DETAILED_SAMPLES = 20,
	CHUNK_OUTCOMES,
	CHUNK_NOTICES,
	CHUNK_CALLS = 24,
	CHUNK_SHARED_NAMES = 29,
	CHUNK_DEFINITIONS = 32,
	CHUNK_DEFINED_FRAMES,
	CHUNK_WAIT_STATES,
	CHUNK_WAIT_CHANGES,
	CHUNK_WAIT_COVERAGE,
	CHUNK_COVERAGE = 40,
	CHUNK_CGROUP_COUNTS,
	CHUNK_OOM_KILLS,
	CHUNK_LACKS = 47,
	CHUNK_GRAIN,
	CHUNK_SUMMED_SAMPLES,
	CHUNK_MERGED_STARTS,
	CHUNK_SUM_SOURCES, /* follows the end chunk of a stored sum of history */
	CHUNK_REQUESTS = 56,
	CHUNK_WITHDRAWN_CONNECTIONS,
	CHUNK_OFF_CPU,
	CHUNK_LABEL_SETS = 64,
	CHUNK_LABEL_USES, /* says which of the records to come have labels */
	CHUNK_LIFE_EVENTS = 80,
	CHUNK_TYPE_COUNT,
};

/* The kinds of record that can have labels. */
enum labelled_kind {
	LABELLED_SAMPLE,
	LABELLED_COARSE_SAMPLE,
	LABELLED_DETAILED_SAMPLE,
	LABELLED_SUM,
	LABELLED_WAIT_STATE,
	LABELLED_KIND_COUNT,
	LABELLED_KIND_LIMIT = 8,
};

enum compression {
	COMPRESS_WELL,
	COMPRESS_FAST, /* for a file that is sent once */
	COMPRESS_NOT,  /* for one that is read back at once */
};

enum definition_flag {
	DEFINITION_IS_LOCAL = 1 << 0,
	DEFINITION_HAS_NAMESAKE = 1 << 1,
};

/* A file has a cgroup's times in microseconds, as the kernel gives them. */
static inline uint64_t cgroup_counter_unit(enum cgroup_counter counter)
{
	return counter == CGROUP_THROTTLED_PERIODS || counter == CGROUP_PERIODS ? 1 : 1000;
}

enum coarse_column {
	COARSE_TIME,
	COARSE_KIND, /* flags and task */
	COARSE_STACK,
	COARSE_COLUMN_COUNT,
};

/* The payload of a CHUNK_BATCH. All zeroes is an empty one. */
struct batch {
	struct buf bytes;
	VEC(size_t) ends; /* of its columns, which in a small batch are compressed by their own statistics */
};

/* Adds one member, whose payload is the columns one after another. */
void batch_add(struct batch *batch, uint32_t type, const struct buf *columns, size_t count);
/* Appends the chunk unless it is empty, and frees the batch. */
void batch_finish(struct batch *batch, struct buf *out);

/* Whether these first bytes of a file are those of a profile, or of one that was cut short. */
bool chunk_is_magic(const void *start, size_t size);
void chunk_add_file_header(struct buf *out);
void chunk_add(struct buf *out, uint32_t type, const struct buf *payload);
void chunk_add_with(struct buf *out, uint32_t type, const struct buf *payload, enum compression compression);
void chunk_add_progress(struct buf *out, const struct progress *progress);
/*
 * A lead-up is the history from just before a session. Its announcement must directly follow the recording's
 * chunk. Its contents may come at any later time.
 */
void chunk_announce_lead_up(struct buf *out);
void chunk_add_lead_up(struct buf *out, const struct buf *file);

/* Reads the chunks of one file in turn, by offset, so the descriptor's position does not matter. */
struct chunk_reader {
	int fd;
	uint64_t size;	 /* of the file, or of the part to read */
	uint64_t offset; /* just past the last whole chunk */
	uint32_t type;	 /* of that chunk */
	uint32_t inflated_size;
	struct buf stored, inflated;
};

/* Checks the file's header. `name` is for messages. `size` 0 means the whole file. */
int chunk_reader_init(struct chunk_reader *reader, int fd, uint64_t size, const char *name,
		      struct error *error);
void chunk_reader_done(struct chunk_reader *reader);
/* Goes back to the first chunk. */
void chunk_rewind(struct chunk_reader *reader);
/* 1 for a chunk, 0 at the end of the file, -ENODATA if it is cut, -EBADMSG if it is damaged. */
int chunk_next(struct chunk_reader *reader);
/* The current chunk's contents, good until the next call. The cursor has failed if they do not inflate. */
struct cursor chunk_open(struct chunk_reader *reader);

/*
 * Reads on from the first chunk, and returns a new file of the lead-up's pieces. -ENOENT unless there is a
 * whole one, and -EFBIG if it is over MAX_LEAD_UP_SIZE.
 */
int chunk_find_lead_up(struct chunk_reader *chunks);

/* Strings stay in the chunk's memory. */
void chunk_read_recording(struct cursor *c, struct recording *ret);
void chunk_read_progress(struct cursor *c, struct progress *ret);
