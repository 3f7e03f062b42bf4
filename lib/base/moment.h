/* Points in time as people type them, in the forms that journalctl takes. */
#pragma once

#include "lib/base/base.h"

/* What times are reckoned from, in nanoseconds since 1970. */
struct reckoning {
	uint64_t now; /* for "today" and "yesterday" */
	uint64_t end; /* of what was recorded: for "now", "10m" and "03:10" */
};

/*
 * "now", "10m", "10m ago", "-10m", "+10m", "03:10", "yesterday", "yesterday 23:50", "2026-12-25",
 * "2026-12-25T03:10:00.5+01:00" or "@1798168200". A time without a zone is local. Returns 0 or -EINVAL.
 */
int moment_parse(const char *text, struct reckoning reckoning, uint64_t *ret_ns);
/* Whether it is a date or a time of day, whose meaning may depend on the time zone. */
bool moment_is_calendar(const char *text);
/* A time moved by a signed length, and kept within what can be stored. */
uint64_t moment_shift(uint64_t time, int64_t by_ns);
/* "@SECONDS.NANOSECONDS", which the caller frees. */
char *moment_spell(uint64_t wall_ns);
