/* What bpf/alloc.bpf.c shares with its method. */
#pragma once

#include "lib/sdk/sampler.h"

/* A note's kind is a sampler_op. */
enum alloc_value {
	ALLOC_ADDRESS,
	ALLOC_SIZE,
	ALLOC_ID, /* the method's own */
};

/* Where an allocator's function has its arguments. It is the number in a probe's cookie. */
enum alloc_shape {
	SHAPE_NONE,
	SHAPE_SIZE,
	SHAPE_COUNT_AND_SIZE,
	SHAPE_ALIGNMENT_AND_SIZE,
	SHAPE_RESULT_ALIGNMENT_AND_SIZE,
	SHAPE_BLOCK_AND_SIZE,
	SHAPE_BLOCK,
};
