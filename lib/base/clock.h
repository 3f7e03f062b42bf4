/* Time, always in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

static inline uint64_t timespec_ns(const struct timespec *time)
{
	return time->tv_sec * SECOND + time->tv_nsec;
}

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_ns(&now);
}

/* The clock of BPF, of perf's records and of every deadline. */
static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* Since 1970. For display only, because it can step. */
static inline uint64_t clock_wall(void)
{
	return clock_read(CLOCK_REALTIME);
}
