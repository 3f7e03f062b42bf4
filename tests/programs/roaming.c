/*
 * One worker for each CPU, all at once. The even ones stay on theirs, and the odd ones move at each turn.
 *
 *	roaming TURNS			threads, which call hop
 *	roaming TURNS EVEN.so ODD.so	processes, which also load the libraries in turn, at one address
 *
 * It starts when its input has a byte or ends. A library is this file with -DWORK=NAME.
 */
#include "spin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WORK

#define CALLS 5

SPINNER(burn)

OWN_FUNCTION void WORK(void)
{
	for (int i = 0; i < CALLS; i++)
		syscall(SYS_getppid);
	spin_for(burn, 4);
	KEEP_FRAME();
}

#else

/* With 32 CPUs, a worker changes halves, and so rings, at nearly every step. */
#define STRIDE 17

static long cpus, turns;
static char **libraries;

/* It is entered on one CPU, and returns on another. */
OWN_FUNCTION void hop(long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set) || sched_getcpu() != cpu)
		abort();
}

/* The code is mapped on one CPU, and runs on the next. */
static inline __attribute__((always_inline)) void use(const char *path, const char *name, long cpu)
{
	static void *first_address;
	void *library = dlopen(path, RTLD_NOW), *work = dlsym(library, name);

	first_address = first_address ?: work;
	if (!work || work != first_address)
		abort();
	hop(cpu);
	((void (*)(void))work)();
	dlclose(library);
}

OWN_FUNCTION void even_turn(long cpu)
{
	use(libraries[0], "work_0", cpu);
	KEEP_FRAME();
}

OWN_FUNCTION void odd_turn(long cpu)
{
	use(libraries[1], "work_1", cpu);
	KEEP_FRAME();
}

static void *roam(void *argument)
{
	long home = (long)argument;

	for (long turn = 0; turn < turns; turn++) {
		long cpu = (home + home % 2 * turn * STRIDE) % cpus;

		(!*libraries ? hop : turn % 2 ? odd_turn : even_turn)(cpu);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[CPU_SETSIZE];
	int status = 0;

	cpus = sysconf(_SC_NPROCESSORS_ONLN);
	turns = atol(argv[1]);
	libraries = argv + 2;
	if (read(STDIN_FILENO, &(char){ 0 }, 1) < 0)
		return 1;
	for (long cpu = 0; cpu < cpus; cpu++) {
		if (!*libraries)
			pthread_create(&threads[cpu], NULL, roam, (void *)cpu);
		else if (fork() == 0)
			_exit(roam((void *)cpu) != NULL);
	}
	for (long cpu = 0; cpu < cpus && !status; cpu++) {
		if (*libraries)
			wait(&status);
		else
			pthread_join(threads[cpu], NULL);
	}
	return status != 0;
}

#endif
