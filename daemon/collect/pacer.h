/*
 * Decides when to read from the kernel: on a timer, when a buffer fills, or when BPF has seen a new program.
 * A wake-up for each mapping would be simpler, but costs a fork-heavy target several percent of its time.
 */
#pragma once

#include "daemon/loop.h"

struct pacer {
	loop_fn *drain;
	void *context;
	bool hurry;
	struct watch ring, sideband, period;
};

void pacer_init(struct pacer *pacer, int ring_fd, int sideband_fd, loop_fn *drain, void *context);
void pacer_done(struct pacer *pacer);
/* A session wants short delays. Without one, the daemon's own tick is timer enough. */
void pacer_hurry(struct pacer *pacer, bool hurry);
