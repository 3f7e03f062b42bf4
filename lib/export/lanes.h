/* The selected samples of each thread in time order, with stacks of calls, for tools that show time. */
#pragma once

#include "lib/filter/selection.h"

struct lane {
	const struct task *task; /* the thread's latest labels */
	uint64_t weight;
	VEC(const struct sample *) samples;
};

struct lanes {
	const struct selection *selection;
	VEC(struct lane) threads; /* the heaviest first */
	struct tree calls;	  /* keys are calls */
	uint32_t *merged;	  /* the node there of each node of the selection */
	uint32_t *first_sites;	  /* of each call */
};

void lanes_init(struct lanes *lanes, const struct selection *selection);
void lanes_done(struct lanes *lanes);

/* A sample's node among the calls. */
static inline uint32_t lanes_leaf(const struct lanes *lanes, const struct sample *sample)
{
	return lanes->merged[selection_leaf(lanes->selection, sample)];
}
