/* Serves the API with libmicrohttpd: a thread for each connection, and separate limits for each listener. */
#pragma once

#include "daemon/control.h"

/* `setup` must outlive the process. `remote_socket` may be -1. */
int http_start(const struct server_setup *setup, int local_socket, int remote_socket, struct error *error);
/* Waits a moment for the replies that are under way. The caller then exits. */
void http_finish(void);
