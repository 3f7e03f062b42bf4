/* The two sides of GET /v1/diff/views/VIEW, as its parameters name them. */
#pragma once

#include "lib/diff/noise.h"
#include "lib/http/call.h"

#define DIFF_ROUTE "/v1/diff/views/"

struct side_source {
	const char *session, *file; /* one of them, or neither for history */
	const char *since, *until;  /* of history; "" if open */
};

/* Takes their parameters out of the call, which is left with the options of a diff. */
int sides_take(struct call *call, struct side_source sides[SIDE_COUNT], struct error *error);
/* Whether one reading serves both. */
bool sides_are_same(const struct side_source sides[SIDE_COUNT]);
