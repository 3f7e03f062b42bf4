/*
 * The pauses of a joined profile. A pause that several parts repeat becomes one, and the whole counts as
 * paused only while no part was recording. Times are those of the joined profile.
 */
#pragma once

#include "lib/profile/writer.h"

struct paused_span {
	uint64_t from, to;
	enum pause_scope scope;
	uint32_t id;
	const char *who, *resumer; /* the second is NULL if nobody resumed it */
};

typedef VEC(struct paused_span) paused_spans;

/* All zeroes is an empty one. */
struct join_pauses {
	paused_spans whole, partial;
	paused_spans recorded; /* `who` explains the gap after it, or is NULL */
	struct intern strings;
};

void join_pauses_done(struct join_pauses *pauses);
/* The part's own times from `from` to `to` are kept, and `shift` is added to them. */
void join_pauses_add(struct join_pauses *pauses, const struct profile *part, uint64_t from, uint64_t to,
		     int64_t shift, const char *note);
void join_pauses_write(struct join_pauses *pauses, uint64_t duration_ns, struct writer *writer);
