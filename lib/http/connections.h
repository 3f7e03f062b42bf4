/*
 * The open connections of all listeners. libmicrohttpd's timeout starts again with every byte, so clients
 * that send slowly could fill a listener for good, without a token. So when one is over its limit, the
 * connection that has waited longest without being served gives way. Any thread may call these.
 */
#pragma once

#include "lib/http/listener.h"

struct connection;

/*
 * The socket must stay open until connection_free. This may shut down another of the listener's, or this one.
 */
struct connection *connection_new(const struct listener *listener, int socket);
void connection_free(struct connection *connection);

/* Keeps it open until connection_end_request. Returns false if it has given way already. */
bool connection_begin_serving(struct connection *connection);
/* For every request, served or not. */
void connection_end_request(struct connection *connection);

/* Whether one is being served, or is so new that its first request is probably on the way. */
bool connections_are_busy(void);
