/* Part of a selection as gzipped pprof, for a system that stores profiles by series. */
#pragma once

#include "lib/base/buf.h"
#include "lib/filter/selection.h"

typedef VEC(const struct sample *) pprof_samples;

struct pprof_size {
	size_t inflated_bytes, stacks;
};

/*
 * The samples must be selected ones, and `span` is the time that they stand for. Their only label is the
 * process's name, since such a system makes a series of each set of labels.
 */
struct pprof_size pprof_write_part(const struct selection *selection, const pprof_samples *samples,
				   struct span span, struct buf *out);
