/* Functions that burn CPU time, each under its own name. */
#pragma once

#include <time.h>

#define ROUND 100000L

/* What follows a call, so that the call keeps its frame instead of becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

#ifdef __clang__
#define OWN_FUNCTION __attribute__((noinline, aligned(64)))
#else
#define OWN_FUNCTION __attribute__((noipa, aligned(64)))
#endif

/* A chain of multiplications, which takes the same time wherever it lies and whatever ran before. */
#define SPINNER(name)                                       \
	OWN_FUNCTION void name(long rounds)                 \
	{                                                   \
		unsigned long value = 3;                    \
		for (long i = 0; i < rounds; i++) {         \
			value *= value;                     \
			__asm__ volatile("" : "+r"(value)); \
		}                                           \
	}

static inline long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) long spin_for(void (*spinner)(long), long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		spinner(4 * ROUND);
	return 0;
}
