/*
 * A JIT that leaves the naming of its code to a test. Build it with -O0 and frame pointers. It prints its pid
 * and the addresses of two pieces of generated code, OUTER and INNER, and then obeys lines:
 *
 *	run MS		main > qsort > compare > OUTER > INNER > work
 *	calls MS	the same without work, so that INNER does little but begin and end
 *	map PATH	maps a file as code, as a JIT does with its jitdump
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PIECE 256

typedef void inner_fn(void (*next)(void));
typedef void outer_fn(inner_fn *inner, void (*next)(void));

static char *code;
static void (*leaf)(void);
static long milliseconds;

static void outer_model(inner_fn *inner, void (*next)(void))
{
	for (int i = 0; i < 1000; i++)
		inner(next);
}

static void inner_model(void (*next)(void))
{
	if (next)
		next();
}

static void work(void)
{
	for (volatile int i = 0; i < 200; i++)
		continue;
}

static int compare(const void *a, const void *b)
{
	for (clock_t end = clock() + milliseconds * CLOCKS_PER_SEC / 1000; clock() < end;)
		for (int i = 0; i < 10; i++)
			((outer_fn *)code)((inner_fn *)(code + PIECE), leaf);
	return a != b;
}

int main(void)
{
	char line[4096], pair[2] = "";

	code = mmap(NULL, 2L * PIECE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, outer_model, PIECE);
	memcpy(code + PIECE, inner_model, PIECE);
	__builtin___clear_cache(code, code + 2L * PIECE);
	setlinebuf(stdout);
	printf("%d %p %p\n", getpid(), code, code + PIECE);
	while (fgets(line, sizeof(line), stdin)) {
		char *argument = line + strcspn(line, " ") + 1;

		line[strcspn(line, "\n")] = '\0';
		if (*line == 'm') {
			if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argument, O_RDONLY), 0) ==
			    MAP_FAILED)
				return 1;
		} else {
			leaf = *line == 'r' ? work : NULL;
			milliseconds = strtol(argument, NULL, 10);
			qsort(pair, 2, 1, compare);
		}
		puts("done");
	}
	return 0;
}
