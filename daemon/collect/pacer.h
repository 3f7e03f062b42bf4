/*
 * Decides when to read from the kernel. Samples are read in batches, on a timer or when the ring fills. A new
 * mapping is read at once, so that its file is opened before it can vanish, but a stream of them is batched
 * too.
 */
#pragma once

#include "daemon/collect/sideband.h"
#include "daemon/loop.h"

struct pacer;

struct pacer *pacer_new(int ring_fd, struct sideband *sideband, loop_fn *drain, void *context);
void pacer_free(struct pacer *pacer);
/* A session wants short delays. Without one, the daemon's own tick is timer enough. */
void pacer_hurry(struct pacer *pacer, bool hurry);
