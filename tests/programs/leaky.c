/* Allocates 100 blocks of 1,000 bytes in one function, and frees every other one. */
#include "spin.h"

#include <stdlib.h>

static void *volatile block;

OWN_FUNCTION void allocate(void)
{
	block = malloc(1000);
	KEEP_FRAME();
}

int main(void)
{
	for (int i = 0; i < 100; i++) {
		allocate();
		if (i % 2)
			free(block);
	}
	return 0;
}
