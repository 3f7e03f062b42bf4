/*
 * Counts equal samples as they are read, for a reader that needs no times. A long recording then takes memory
 * and time by its distinct stacks. The result is sums, as sums.h describes, each within one phase.
 */
#pragma once

#include "lib/profile/profile.h"

/* All zeroes is an empty one. */
struct sample_tally {
	/* Of the current phase */
	struct span phase;
	VEC(struct tallied_kind {
		struct sample sample; /* but for its time and stack */
		struct span span;
	}) kinds;
	struct map kind_numbers; /* one more than each */
	struct map counts;	 /* by kind and stack */

	/* Of the earlier ones */
	VEC(struct sample) samples;
	VEC(struct sample_sum) sums;

	uint64_t end; /* every sample so far is before this. A mark before it would divide sums */
};

/* What a new distinct sample may take in memory. */
#define TALLIED_BYTES (3 * sizeof(struct map_entry) + 2 * (sizeof(struct sample) + sizeof(struct sample_sum)))

/* They must have no details, and weigh their event's period. Returns how many were unlike any before. */
size_t sample_tally_add(struct sample_tally *tally, const struct profile *profile,
			const struct sample *samples, size_t count);
/* Puts the sums before the profile's other samples, and leaves the tally empty. */
void sample_tally_finish(struct sample_tally *tally, struct profile *profile);
