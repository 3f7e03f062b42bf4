/* A time range. */
#pragma once

#include "lib/base/vec.h"

/* It includes `from`, and excludes `to`. */
struct span {
	uint64_t from, to;
};

typedef VEC(struct span) spans;

static inline struct span span_overlap(struct span a, struct span b)
{
	return (struct span){ MAX(a.from, b.from), MIN(a.to, b.to) };
}

static inline uint64_t span_length(struct span span)
{
	return span.to - MIN(span.from, span.to);
}

static inline bool span_holds(struct span span, uint64_t time)
{
	return span.from <= time && time < span.to;
}
