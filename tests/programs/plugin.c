/* Built with -DNAME=..., as a library or as a program, so that two builds differ in nothing but one name. */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef NAME
#define NAME plugin
#endif

static SPINNER(NAME)

	long plugin_run(long ms)
{
	return spin_for(NAME, ms);
}

/* Spins for the milliseconds in its argument, or in each line of its input. */
int main(int argc, char **argv)
{
	char line[32];

	if (argc > 1)
		return plugin_run(atol(argv[1]));
	while (fgets(line, sizeof(line), stdin)) {
		printf("%ld\n", plugin_run(atol(line)));
		fflush(stdout);
	}
	return 0;
}
