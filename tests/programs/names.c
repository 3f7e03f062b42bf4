/* Spends its time in main > exported > hidden, where two more functions are inlined. Takes milliseconds. */
#include "spin.h"

#include <stdlib.h>

static inline __attribute__((always_inline)) unsigned long innermost(unsigned long value)
{
	for (long i = 0; i < ROUND; i++)
		__asm__ volatile("" : "=r"(value) : "0"(value * value)); /* the hot line */
	return value;
}

static inline __attribute__((always_inline)) unsigned long middle(unsigned long value)
{
	return innermost(value) + 1;
}

static unsigned long hidden(long ms);

/* Small, and just before `hidden`, so that it is the nearest symbol in a stripped file. */
OWN_FUNCTION unsigned long exported(long ms)
{
	return hidden(ms) + 1;
}

static OWN_FUNCTION unsigned long hidden(long ms)
{
	unsigned long value = 3;

	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		value = middle(value);
	return value;
}

int main(int argc, char **argv)
{
	return exported(argc > 1 ? strtol(argv[1], NULL, 10) : 0) == 42;
}
