/* Readings that sessions take once a second, beside the counts. */
#pragma once

#include "daemon/collect/collector.h"

/* The machine's CPU times at the last reading. */
struct gauges {
	uint64_t busy, total;
};

/* The machine's load, and the memory of each process that has run since the last call. */
void gauges_read(struct gauges *gauges, struct collector *collector, uint64_t time);
