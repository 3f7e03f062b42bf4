/* One HTTP request and its reply, as the routes see them. */
#pragma once

#include "daemon/control.h"
#include "lib/base/json.h"
#include "lib/base/vec.h"

struct parameter {
	const char *name, *value; /* "" where the query has only the name */
};

struct call {
	const char *method, *path;
	VEC(struct parameter) parameters;
	struct buf body;
	char who[WHO_SIZE];
	uint32_t peer_pid;
	bool remote;

	/* The reply's body is the first `file_size` bytes of `file`, and then `text`. */
	unsigned status;
	char type[64];
	int file; /* or -1 */
	uint64_t file_size;
	struct buf text;
	struct buf allowed; /* the methods, for a 405 */
};

struct call *call_new(void);
void call_free(struct call *call);

/* Takes the value. */
void call_reply(struct call *call, json_t *value);
/* Replaces the reply with {"error": TEXT}. */
void call_fail(struct call *call, unsigned status, const char *format, ...) PRINTF(3, 4);

/* Finds the call's route, and fills in its reply. */
void routes_serve(struct call *call);
