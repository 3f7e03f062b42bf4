/* Merges the ring, the sweeps and perf's side-band records into one series of events, in time order. */
#pragma once

#include "daemon/collect/probes.h"
#include "daemon/collect/sideband.h"

/* What they are handed lasts only for the call. */
struct stream_handlers {
	void (*record)(void *context, const struct record_header *record);
	void (*change)(void *context, struct change *change);
	void *context;
};

struct stream;

int stream_new(struct probes *probes, struct sideband *sideband, const struct stream_handlers *handlers,
	       struct stream **ret, struct error *error);
void stream_free(struct stream *stream);

/* Has every task that changed report its counts, for the next stream_drain to hand out. */
int stream_sweep(struct stream *stream);
/* Hands out all that happened before this call. */
void stream_drain(struct stream *stream);
