/* A profile's marks divide it into phases, which are numbered in order. These keep no state. */
#pragma once

#include "lib/profile/profile.h"

#define FIRST_PHASE "start"

/* Phase 0 comes before the first mark. */
static inline size_t phase_count(const struct profile *profile)
{
	return profile->marks.len + 1;
}

size_t phase_at(const struct profile *profile, uint64_t time);
const char *phase_name(const struct profile *profile, size_t phase);
/* The last goes on for ever. */
struct span phase_span(const struct profile *profile, size_t phase);
