/*
 * The unpacker's state, and what its files share. Each unpack_ function reads one record at the cursor, and
 * fails the cursor if the record is invalid.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/profile/sample_tally.h"
#include "lib/profile/unpacker.h"
#include "lib/profile/wait_levels.h"

/* No record may claim a later time. It keeps sums of times far from overflow. */
#define MAX_TIME (HOUR * 24 * 3660)
#define MAX_SUM_COUNT (UINT64_C(1) << 40)
/* The most that an entry takes in a hash map, and a string beside its bytes. */
#define MAP_ENTRY_BYTES (3 * sizeof(struct map_entry))
#define STRING_BYTES (MAP_ENTRY_BYTES + 48)

/* The labels of the records of one kind that are still to come. */
struct label_uses {
	VEC(struct label_use {
		uint64_t after; /* so many records without labels */
		uint32_t set;
	}) waiting;
	size_t next;
	uint64_t unlabelled; /* records since the last that had labels */
};

/* A file's numbers are its own. Those of tasks, frames and stacks only need a base added. */
struct unpacker {
	struct profile *profile;
	struct cursor *c;
	bool began;
	const char *host;
	struct progress progress;
	uint64_t time_base, latest;
	uint32_t task_base, frame_base, node_base;
	size_t gauge_base, coverage_base;
	uint32_t fresh_frame;
	VEC(const char *) strings;
	VEC(const struct definition *) definitions;
	VEC(uint32_t) modules;
	VEC(struct event_ref {
		uint8_t index;
		uint64_t period;
	}) events;
	struct map
		details; /* by id, as a sample has it: those whose sample or whose outcome is still to come */
	struct map sum_details; /* by kind and length, since sums share them */
	VEC(uint16_t) depths;	/* of its stack nodes */
	uint64_t previous[4];	/* the current chunk's delta fields */
	size_t room;		/* the bytes of memory that further records may take */
	enum excess excess;
	struct sample_tally tally;
	uint64_t tallies_left; /* how many more samples it may take */

	uint32_t request_id_base;
	VEC(uint64_t) connections; /* of this file's requests */
	struct map withdrawn_connections;

	VEC(uint32_t) label_sets;
	struct label_uses label_uses[LABELLED_KIND_COUNT];

	VEC(struct wait_state) wait_states;
	struct map last_wait_states; /* by task: one more than the state's number */
	wait_changes wait_changes;
	bool states_coverage; /* the file says when it has waits */
	bool covers_waits;    /* at present, and since this time: */
	uint64_t waits_covered_since;
};

/* Returns whether the record is valid so far, and `amount` is within `limit`. */
static inline bool is_within(struct unpacker *u, uint64_t amount, uint64_t limit, enum excess excess)
{
	if (!u->c->failed && amount > limit) {
		u->c->failed = true;
		u->excess = excess;
	}
	return !u->c->failed;
}

/* Returns whether the record is valid so far, and that much more memory is allowed. */
static inline bool afford(struct unpacker *u, size_t bytes)
{
	if (!is_within(u, bytes, u->room, EXCESS_MEMORY))
		return false;
	u->room -= bytes;
	return true;
}

/* Appends the record, if it is valid and there is room. */
#define keep(u, vec, ...)                           \
	do {                                        \
		if (afford(u, sizeof(*(vec)->at)))  \
			vec_push(vec, __VA_ARGS__); \
	} while (0)

static inline const char *take_string(struct unpacker *u)
{
	uint64_t id = cursor_below(u->c, u->strings.len);

	return u->c->failed ? "" : u->strings.at[id];
}

static inline uint64_t take_delta(struct unpacker *u, size_t field)
{
	return u->previous[field] += (uint64_t)cursor_signed(u->c);
}

static inline uint32_t take_task(struct unpacker *u)
{
	return u->task_base + cursor_below(u->c, u->profile->tasks.len - u->task_base);
}

static inline uint32_t take_node(struct unpacker *u)
{
	uint32_t node = cursor_below(u->c, u->profile->stacks.len - u->node_base);

	return node == NO_STACK ? NO_STACK : u->node_base + node;
}

static inline uint64_t place_time(struct unpacker *u, uint64_t time, uint64_t unit)
{
	if (u->c->failed || time > MAX_TIME / unit) {
		u->c->failed = true;
		return 0;
	}
	time = u->time_base + time * unit;
	u->latest = MAX(u->latest, time);
	return time;
}

static inline uint64_t take_time(struct unpacker *u)
{
	return place_time(u, cursor_varint(u->c), 1);
}

/* unpack_code.c */
void unpack_module(struct unpacker *u);
void unpack_module_symbols(struct unpacker *u);
void unpack_frame(struct unpacker *u);
void unpack_name(struct unpacker *u);
void unpack_shared_name(struct unpacker *u);
void unpack_definition(struct unpacker *u);
void unpack_defined_frame(struct unpacker *u);
void unpack_stack(struct unpacker *u);

/* unpack_samples.c */
void unpack_samples(struct unpacker *u);
void unpack_coarse_samples(struct unpacker *u);
void unpack_detailed_sample(struct unpacker *u);
void unpack_summed_sample(struct unpacker *u);
void unpack_outcome(struct unpacker *u);
void unpack_wait_state(struct unpacker *u);
void unpack_wait_change(struct unpacker *u);
void unpack_wait_coverage(struct unpacker *u);
void unpack_finish_waits(struct unpacker *u);

/* unpack_requests.c */
void unpack_request(struct unpacker *u);
void unpack_withdrawn_connection(struct unpacker *u);
void unpack_off_cpu(struct unpacker *u);
void unpack_finish_requests(struct unpacker *u);

/* unpack_labels.c */
void unpack_label_set(struct unpacker *u);
void unpack_label_use(struct unpacker *u);
/* Call it once for each record of these kinds. */
uint32_t take_labels(struct unpacker *u, enum labelled_kind kind);

/* unpack_counts.c */
void unpack_merged_starts(struct unpacker *u);
void unpack_counts(struct unpacker *u);
void unpack_calls(struct unpacker *u);
void unpack_gauge(struct unpacker *u);
void unpack_cgroup_counts(struct unpacker *u);
void unpack_oom_kill(struct unpacker *u);
void unpack_life_event(struct unpacker *u);
void unpack_lacks(struct unpacker *u);
void unpack_coverage(struct unpacker *u);
void unpack_finish_coverage(struct unpacker *u);
