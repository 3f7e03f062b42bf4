/* Serves HTTP with libmicrohttpd: a thread for each connection, and separate limits for each listener. */
#pragma once

#include "lib/http/call.h"
#include "lib/http/connections.h"

struct listener {
	int socket;	  /* listening already */
	const char *name; /* for messages */
	struct connection_limits connections;
	unsigned idle_seconds;
	const char *tls_cert, *tls_key; /* PEM, or NULL */

	/* Sees the call before its body or parameters are read, and refuses it by giving it a reply. */
	void (*admit)(struct call *call, void *context);
	/* Gives an admitted call its reply. HEAD comes as GET. */
	void (*serve)(struct call *call, void *context);
	void *context;
};

/* `listener` must outlive the process. */
int listener_start(const struct listener *listener, struct error *error);
/* Waits a moment for the replies that are under way. The caller then ends with _exit. */
void listeners_finish(void);
