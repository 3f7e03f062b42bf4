/* The parts of the collector's process. main.c starts and stops them, and requests act on them. */
#pragma once

#include "daemon/config.h"
#include "daemon/control/listeners.h"
#include "daemon/record/pauses.h"
#include "daemon/record/recent.h"

struct daemon {
	struct config config;
	uint64_t started;
	struct listeners listeners;
	struct store *store;
	struct collector *collector;
	struct recent *recent; /* NULL without always-on samples */
	struct sessions sessions;
	struct pauses pauses;
	struct requests *requests;
	struct server *server;
	const char *warning; /* what does not work on this machine, or "" */
	struct watch tick, after_others, signals[2], parent;
};
