/*
 * Appends a profile to a file as it is recorded. Adding a record only fills a buffer. writer_flush writes the
 * buffers out, and reports any failure since the last call. One thread at a time.
 *
 * Events, tasks, modules and frames are numbered from 0 in the order they are added.
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/profile/chunk.h"
#include "lib/profile/labels.h"
#include "lib/profile/requests.h"
#include "lib/profile/wait_levels.h"

struct writer;

/* Starts the file, from the descriptor's position. The caller keeps the descriptor. */
struct writer *writer_new(int fd, const struct recording *recording);
/* Replaces the start of a file that has nothing else yet. Records that were added are kept. */
void writer_restart(struct writer *writer, const struct recording *recording);
/*
 * Call it before any frame is added, to spend fewer bytes as compact_encoding.h describes. Then a mark
 * must be added before the flush of any later sample.
 */
void writer_use_compact_encoding(struct writer *writer);
void writer_set_compression(struct writer *writer, enum compression compression);
/* Past so many stack nodes it forgets them, to bound its memory, and writes stacks again as they come. */
void writer_limit_known_nodes(struct writer *writer, size_t count);
void writer_free(struct writer *writer);
DEFINE_AUTO(struct writer *, writer_free)

uint32_t writer_add_event(struct writer *writer, const struct event *event);
uint32_t writer_add_task(struct writer *writer, const struct task *task);
uint32_t writer_add_module(struct writer *writer, const char *path, enum module_kind kind);
uint32_t writer_add_frame(struct writer *writer, uint32_t module, uint64_t offset);
/* The node for `frames`, outermost first, which is added if need be. */
uint32_t writer_find_stack(struct writer *writer, const uint32_t *frames, size_t count);
/* Likewise below `node`, and replaces each frame with its node. */
void writer_extend_stack(struct writer *writer, uint32_t node, uint32_t *frames, size_t count);

/* Names may come at any time after their module or frame, and replace earlier ones. */
void writer_describe_module(struct writer *writer, uint32_t module, const struct module_symbols *symbols);
void writer_name_frame(struct writer *writer, uint32_t frame, const struct frame_name *name);
/* Calls back whenever a frame's name adds strings to the file. */
typedef void writer_named_fn(void *context, uint32_t frame, uint64_t string_bytes);
void writer_watch_names(struct writer *writer, writer_named_fn *named, void *context);

/* Is asked before a new label set is written. Those with an id, or another key of many values, come apart. */
struct label_payer {
	bool (*pay)(void *context, bool is_many_valued, size_t bytes);
	void *context;
};

struct found_labels {
	uint32_t number;
	bool is_partial;
};

/*
 * The set's number, for samples. If the file or `payer`, which may be NULL, has no room for a new set, its
 * keys get the value DROPPED_VALUE one by one, from the one with the most values.
 */
struct found_labels writer_find_labels(struct writer *writer, struct label_set wanted,
				       const struct label_payer *payer);
/*
 * Changes the set of one of a profile's samples to the file's. `known` has a number for each of the profile's
 * sets, and starts as zeroes. Returns false if any value was dropped.
 */
bool writer_copy_labels(struct writer *writer, const struct profile *profile, uint32_t *known,
			struct sample *sample);
uint32_t writer_label_set_count(const struct writer *writer);

void writer_add_sample(struct writer *writer, const struct sample *sample);
/*
 * Leaves out the detail's outcome and lifetime. For those, give the sample a unique `id`, and call
 * writer_add_outcome at any time, before or after. Otherwise `id` is 0.
 */
void writer_add_detailed_sample(struct writer *writer, const struct sample *sample,
				const struct detail *detail, uint64_t id);
/* The sample's time is not used. `kind` is that of its detail, or NULL if it has none. */
void writer_add_sum(struct writer *writer, const struct sample *sample, const struct sample_sum *sum,
		    const char *kind);
/* Marks the file as summed. The largest grain counts. */
void writer_add_grain(struct writer *writer, uint64_t grain_ns);
/* Marks the file as imported. `lacks` is a set of enum lack, and adds to any earlier one. */
void writer_add_lacks(struct writer *writer, uint32_t lacks);
void writer_add_merged_starts(struct writer *writer, const struct merged_starts *starts);
void writer_add_wait_change(struct writer *writer, const struct wait_change *change);
/*
 * Says that waits are recorded from `time` on, or that they no longer are. A file that never says so has them
 * throughout, if it has their event.
 */
void writer_cover_waits(struct writer *writer, uint64_t time, bool is_covered);
void writer_add_outcome(struct writer *writer, uint64_t id, enum outcome outcome, uint64_t lifetime_ns);
void writer_add_notice(struct writer *writer, const struct notice *notice);
/* Of each call only the name and count are used. */
void writer_add_counts(struct writer *writer, const struct counts *counts, const struct syscall_count *calls,
		       size_t call_count);
void writer_add_calls(struct writer *writer, const struct call_times *times);
/* Ids must rise. `work` has the request's spans. `connection` is any number, or 0 if it cannot be withdrawn.
 */
void writer_add_request(struct writer *writer, const struct request *request, const struct request_work *work,
			uint64_t connection);
/* Tells readers to leave out every request of that connection. */
void writer_withdraw_connection(struct writer *writer, uint64_t connection);
void writer_add_off_cpu(struct writer *writer, const struct off_cpu *wait);
void writer_add_gauge(struct writer *writer, const struct gauge *gauge);
void writer_add_cgroup_counts(struct writer *writer, const struct cgroup_counts *counts);
void writer_add_oom_kill(struct writer *writer, const struct oom_kill *kill);
void writer_add_life_event(struct writer *writer, const struct life_event *event);
/* A file without any is taken to have no metric but its gauges. */
void writer_add_coverage(struct writer *writer, const struct coverage *coverage);
void writer_add_mark(struct writer *writer, const struct mark *mark);
void writer_add_pause(struct writer *writer, const struct pause *pause);
void writer_add_loss(struct writer *writer, const struct loss *loss);

/* Writes whole chunks that were made elsewhere, and that number nothing in this file. */
void writer_add_chunks(struct writer *writer, const struct buf *chunks);

/* Writes all that was added, then the progress. An ending completes the file. A failure is final. */
int writer_flush(struct writer *writer, uint64_t duration_ns, enum ending ending);
/* The samples and losses so far, with the duration and ending of the last flush. */
const struct progress *writer_progress(const struct writer *writer);
/* Bytes written, in whole chunks. */
uint64_t writer_size(const struct writer *writer);
uint64_t writer_node_count(const struct writer *writer);
/* Samples of one wait that follow each other are stored as one run. */
uint64_t writer_wait_run_count(const struct writer *writer);
uint32_t writer_frame_count(const struct writer *writer);
/* The total size of its distinct strings. */
uint64_t writer_string_bytes(const struct writer *writer);
/* Roughly the memory that it holds in order to write each stack and string only once. */
size_t writer_memory(const struct writer *writer);

/* Writes a whole profile as one complete file. */
int profile_write(const struct profile *profile, int fd);
