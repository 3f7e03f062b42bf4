/*
 * A sink is one kind of server that history can be pushed to. It owns the format and the meaning of the
 * server's answers. The pusher owns the rest: reading history, HTTP, credentials, the outbox and trying
 * again.
 *
 * A new sink is one file, one row in sinks.c, and its name in daemon/protocol/push.h.
 */
#pragma once

#include "daemon/protocol/push.h"
#include "daemon/server/push/push_batch.h"
#include "lib/profile/profile.h"

enum push_verdict {
	PUSH_ACCEPTED,
	PUSH_REFUSED,	  /* for a fault of the batch itself, so for good */
	PUSH_DEFERRED,	  /* other batches may fare better */
	PUSH_UNAVAILABLE, /* no batch will be accepted for now */
};

#define MAX_REPLY_SIZE (4 * MIB)

struct push_reply {
	long status; /* 0 if there was no answer */
	struct buf body;
	bool is_cut; /* at MAX_REPLY_SIZE */
};

struct push_outcome {
	enum push_verdict verdict;
	uint64_t rejected; /* profiles that the server left out of a batch that it accepted */
	char message[200]; /* why it failed. With a batch that was accepted whole, a warning or "" */
};

struct sink {
	const char *route; /* added to the server's URL, unless that ends with it */
	const char *content_type;
	const char *content_encoding; /* of the batches, or NULL */
	/* Appends the requests that carry a profile. `labels` has ",NAME=VALUE" for each label that all of
	 * them get. */
	int (*pack)(const struct profile *profile, const char *labels, push_batch_list *out,
		    struct error *error);
	struct push_outcome (*judge)(const struct push_reply *reply);
};

extern const struct sink pyroscope_sink, otlp_sink;

const struct sink *sink_of(enum push_format format);

/* Sorts pointers to samples by their time, so that a profile that is too large can be halved. */
static inline int sink_compare_times(const void *left, const void *right)
{
	return COMPARE((*(const struct sample *const *)left)->time_ns,
		       (*(const struct sample *const *)right)->time_ns);
}
