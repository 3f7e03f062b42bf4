/*
 * The open connections of all listeners. libmicrohttpd's timeout starts again with every byte, so clients
 * that send slowly could fill a listener for good, without a token. So when one is over its limit, the
 * connection that has waited longest without being served gives way.
 *
 * Clients that have been admitted could fill it too, by not reading their replies or by asking for what takes
 * long. So part of each listener is kept clear of those.
 *
 * A listener may limit each user too. One who is over that limit makes room among their own connections. Any
 * thread may call these.
 */
#pragma once

#include "lib/base/base.h"

struct connection;

struct connection_limits {
	unsigned all;
	unsigned per_address, per_user; /* 0 for no limit. Only a Unix socket has users */
};

/*
 * The address of `limits` stands for the listener. The socket must stay open until connection_free. This may
 * shut down another of the listener's, or this one.
 */
struct connection *connection_new(const struct connection_limits *limits, int socket);
void connection_free(struct connection *connection);

/*
 * Keeps it open while its reply is made. Returns false if it has given way already. If the listener is
 * crowded, the reply must not be waited for.
 */
bool connection_begin_serving(struct connection *connection, bool *ret_is_crowded);
/* When a reply of `size` bytes is ready, and each time that more of it has been taken. */
void connection_note_sending(struct connection *connection, uint64_t size);
/* For every request, served or not. */
void connection_end_request(struct connection *connection);

/* Whether one is being served, or is so new that its first request is probably on the way. */
bool connections_are_busy(void);
