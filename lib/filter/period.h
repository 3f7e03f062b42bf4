/* The time ranges of a recording that a filter selects, and how much of them was not paused. */
#pragma once

#include "lib/filter/filter.h"
#include "lib/profile/counts_cut.h"
#include "lib/profile/phases.h"

struct period {
	spans selected;	 /* in order, and apart. One that reaches the end goes on for ever */
	spans live;	 /* those, less the time when the whole recording was paused, and cut at its end */
	bool is_widened; /* to the ends of the sums that a bound fell inside */
	VEC(uint64_t) live_before; /* the length of all before each */
	uint64_t lacks_waits_ns; /* the live time that was left out of both, because the event needs waits */
	struct cut_counts
		cut; /* to be read in place of the profile's counts, system calls and traced calls */
};

int period_init(struct period *period, const struct profile *profile, const struct filter *filter,
		struct error *error);
void period_done(struct period *period);

bool period_holds(const struct period *period, uint64_t time);
bool period_meets(const struct period *period, struct span span);
uint64_t period_live_ns(const struct period *period, struct span span);
