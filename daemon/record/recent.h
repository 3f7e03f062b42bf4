/* Always-on samples of the last minute or so, kept as two short recordings: the current one and the one
 * before. */
#pragma once

#include "daemon/collect/collector.h"
#include "daemon/record/store.h"

#define RECENT_FILES 2

struct recent;

/* Gives always-on collection its recorder. */
struct recent *recent_new(struct collector *collector, struct store *store, uint64_t period_ns);
void recent_free(struct recent *recent);

/* Starts a new recording when the current one is old or large. */
void recent_tick(struct recent *recent, uint64_t now);
void recent_advance(struct recent *recent);
/* Once the samples up to `time` are written and named, returns how many files there are. Until then, 0. */
size_t recent_snapshot(struct recent *recent, uint64_t time, struct file_row ret_rows[RECENT_FILES],
		       int ret_fds[RECENT_FILES]);
