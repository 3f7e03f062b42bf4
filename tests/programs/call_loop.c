/* For each line of input, makes so many calls of a small function, and prints the CPU time of one, in ns. */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>

OWN_FUNCTION long leaf(long value)
{
	KEEP_FRAME();
	return value + 1;
}

/* It begins with a push, as most functions do, and has one return. */
OWN_FUNCTION long measured(long value)
{
	return leaf(value) + value;
}

int main(void)
{
	char line[32];

	while (fgets(line, sizeof(line), stdin)) {
		long count = atol(line), start = cpu_ms();

		for (long i = 0; i < count; i++)
			measured(i);
		printf("%.0f\n", (double)(cpu_ms() - start) * 1e6 / (double)count);
		fflush(stdout);
	}
	return 0;
}
