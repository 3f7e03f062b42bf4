/*
 * What passes between lib/symbols and the worker. A message is a type and then fields, as a buf writes and a
 * cursor reads them, and may carry one descriptor. The client sends a request. The worker may then send any
 * number of WIRE_FIND, each answered by WIRE_FOUND, and ends with WIRE_ANSWER or WIRE_FAILURE.
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"

#define WIRE_MAX_MESSAGE (256 * MIB)
#define WIRE_MAX_CODE MIB
#define WIRE_MAX_BUILD_ID 64 /* bytes; twice as many digits */
#define WIRE_NO_DEADLINE UINT64_MAX

enum wire_type {
	/*
	 * A request has the module's id, the runtime that made the module (or 0), its build id, and then the
	 * fields of its type. The file comes with it, if there is one.
	 */
	WIRE_RULES, /* these four have a count, and so many offsets */
	WIRE_NAMES,
	WIRE_LINES,
	WIRE_LINES_ONCE, /* the same, but no more will be asked for soon, so large debug info is not kept */
	WIRE_PLACES,	 /* see probe_sites.h, also for the answer */
	/*
	 * No fields. The answer is the runtime_id of the interpreter in the file, or 0, and then that
	 * runtime's own description of it.
	 */
	WIRE_DETECT,
	/*
	 * The runtime's own fields, with a process's memory as the file. The answer has the size and bytes of
	 * each record that BPF would have sent for a blocked thread.
	 */
	WIRE_CAPTURE,
	WIRE_FIND_LABELS, /* no fields. The answer is a struct label_file, or empty */
	/*
	 * A struct label_thread with the register that may hold a goroutine, and a struct label_process. It
	 * is answered as WIRE_CAPTURE is, and the last record is the sample's flags.
	 */
	WIRE_READ_LABELS,
	WIRE_ENGINE, /* see jit_walk.h for these two */
	WIRE_WALK,
	WIRE_GO_PROGRAM, /* see go_heap.h for these three */
	WIRE_GO_HEAP,
	WIRE_GO_STACKS,
	/*
	 * A file offset. The answer has the ELF machine, and the address, offset and bytes of the function
	 * there.
	 */
	WIRE_CODE,
	/*
	 * For rules: each one's reach before and after, its size and its bytes.
	 * For names: for each offset its address, entry and depth, and so many times a function, a file and a
	 * line; then the module's build id, level and problem. A function or a file is the number of a
	 * string, and the string follows the first use of its number.
	 */
	WIRE_ANSWER,
	WIRE_FAILURE, /* why the file cannot be parsed */
	WIRE_FIND,    /* enum wire_search, build id, name, how many candidate paths to skip */
	WIRE_FOUND,   /* how many candidates are used up, errno, path (empty after the last); and the file */
	WIRE_TYPE_COUNT,
};

enum wire_search {
	SEARCH_DEBUG_FILE, /* the module's own; the name is its debug link, or empty */
	SEARCH_SUPPLEMENT, /* a file that debug info refers to; the name is a path */
	SEARCH_KIND_COUNT,
};

/* The errno in WIRE_FOUND for a file whose names must be kept from some users of the module. */
#define SEARCH_TOO_PRIVATE EKEYREJECTED

/* Empties `message` and begins a new one. */
void wire_begin(struct buf *message, enum wire_type type);
/*
 * `fd` may be -1. Both fail with -EPIPE when the peer has gone, and -ETIMEDOUT once clock_now() passes the
 * deadline.
 */
int wire_send(int socket, const struct buf *message, int fd, uint64_t deadline);
/* Replaces the contents of `message`. The descriptor is -1 if none came. */
int wire_receive(int socket, uint64_t deadline, struct buf *message, int *ret_fd);
