/* Keeps the HTTP server's process running, and passes its requests on. */
#pragma once

#include "daemon/control/listeners.h"
#include "daemon/control/requests.h"

struct server;

/* Returns once it is serving. */
int server_new(const struct listeners *listeners, struct requests *requests, struct server **ret,
	       struct error *error);
void server_free(struct server *server);
