/* What the notes of -e requests mean. They hold times, sizes and the identities of sockets, but no payload.
 */
#pragma once

#include "bpf/method/waits.h"

/* The top bits of a note's kind */
enum request_note {
	NOTE_OFF_CPU,	/* a wait has ended. The rest of the note is as waits.h describes */
	NOTE_GOROUTINE, /* the thread was found running another than before */
	/* The rest are about a stream socket. */
	NOTE_ACCEPTED,
	NOTE_CONNECTED,
	NOTE_READ,
	NOTE_READ_NOTHING, /* by the thread that has just written to it */
	NOTE_WRITING,
	NOTE_WROTE,
	NOTE_CLOSING,
	NOTE_MISSED, /* the kernel skipped the program that would have reported a read or a write */
};

#define NOTE_TYPE_SHIFT 28
#define NOTE_IS_SERVED (1 << 27)  /* the socket came from a listening one */
#define NOTE_HAS_UNREAD (1 << 26) /* for NOTE_WRITING: bytes from the peer are waiting */
#define NOTE_IS_RETRY (1 << 25)	  /* for NOTE_OFF_CPU, as in struct off_cpu */
#define NOTE_PORT 0xffff	  /* the local one; 0 for a Unix socket */

/* A note's values. Its weight is how many notes have been lost so far. */
enum request_value {
	VALUE_SOCKET,
	VALUE_POLLED, /* when the thread first called poll or its like since its last note of a socket; or 0
		       */
	VALUE_GOROUTINE, /* 0 outside Go */
	VALUE_TIME,	 /* when the bytes that were read arrived, or those written were delivered; or 0 */
	VALUE_SENDER,	 /* for NOTE_READ: the thread that wrote them; or 0 */
	VALUE_SIZE = VALUE_SENDER, /* for NOTE_WROTE */
};

/* A thread of Go that runs only the runtime. */
#define NO_GOROUTINE 1

/* What a system call is to this method. */
enum call_class {
	CALL_OTHER,
	CALL_READS,
	CALL_WRITES,
	CALL_POLLS,
	CALL_ACCEPTS,
	CALL_CONNECTS,
	CALL_CLOSES,
};
