/* The limits on each ordinary user, which keep one from taking what the others and the administrator need. */
#pragma once

#include "daemon/protocol/attach.h"
#include "lib/base/base.h"

#define USER_GROUP "profd-users"

/* Where the group's socket is by default, given the daemon's own. The caller frees it. */
static inline char *user_socket_beside(const char *socket)
{
	return str_format("%.*suser.sock", (int)(path_base(socket) - socket), socket);
}

#define USER_MAX_FREQUENCY DEFAULT_SESSION_FREQUENCY
#define USER_MAX_LIVE_SESSIONS 4
#define USER_MAX_KEPT_SESSIONS 500
#define USER_MAX_PROBES 1024		   /* in one file, for one method */
#define USER_MAX_RECORDS_PER_SECOND 100000 /* from the kernel, for all of their sessions */
#define USER_REQUESTS_PER_SECOND 20
#define USER_REQUEST_BURST 200
#define USER_REQUESTS_AT_ONCE 8
#define USER_MAX_CONNECTIONS 32
#define USER_MAX_COMPARED_BYTES (256 * MIB)
