/*
 * Calls whose counts and times are known. Each argument is a command, "NAME" or "NAME=N", and gets a line of
 * output. With no argument, each line of input is one.
 */
#include "spin.h"

#include <dlfcn.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define THREADS 8
#define FIBRE_STACK (64 * 1024)

static const char *program;

SPINNER(in_outer)
SPINNER(in_inner)
SPINNER(elsewhere)

static long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

OWN_FUNCTION long tiny(long value)
{
	KEEP_FRAME();
	return 3 * value + 1;
}

OWN_FUNCTION long repeat(long count)
{
	long sum = 0;

	for (long i = 0; i < count; i++)
		sum += tiny(i);
	return sum;
}

OWN_FUNCTION void early(void)
{
	KEEP_FRAME();
}

__attribute__((constructor)) static void before_main(void)
{
	early();
}

static void *repeat_in_thread(void *count)
{
	return (void *)(repeat((long)count) + 1);
}

static long threads(long count)
{
	pthread_t ids[THREADS];
	long sum = 0;
	void *result;

	for (int i = 0; i < THREADS; i++)
		pthread_create(&ids[i], NULL, repeat_in_thread, (void *)count);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(ids[i], &result);
		sum += (long)result;
	}
	return sum;
}

OWN_FUNCTION void inner(void)
{
	spin_for(in_inner, 50);
}

OWN_FUNCTION void outer(void)
{
	spin_for(in_outer, 100);
	inner();
	usleep(100000);
	inner();
	KEEP_FRAME();
}

/* Returns how long it took, by the clock. */
static long timed(long unused)
{
	long start = now_ns(CLOCK_MONOTONIC);

	outer();
	return now_ns(CLOCK_MONOTONIC) - start;
}

static long spin(long ms)
{
	return spin_for(elsewhere, ms);
}

OWN_FUNCTION void doze(long us)
{
	if (us)
		usleep(us);
	KEEP_FRAME();
}

/* Of 200 calls, five are slow. */
static long uneven(long us)
{
	for (int i = 0; i < 200; i++)
		doze(i % 40 ? 0 : us);
	return 0;
}

OWN_FUNCTION long descend(long depth)
{
	long below = depth > 1 ? descend(depth - 1) : usleep(20000);

	KEEP_FRAME();
	return below + 1;
}

OWN_FUNCTION long tail_callee(long us)
{
	return usleep(us) + 1;
}

OWN_FUNCTION long tail_caller(long us)
{
	return tail_callee(us + 1);
}

OWN_FUNCTION int tail_to_library(void)
{
	return getppid();
}

OWN_FUNCTION long tail_by_pointer(long (*function)(long))
{
	return function(1);
}

OWN_FUNCTION long by_table(long value)
{
	switch (value % 6) {
	case 0:
		return value + 5;
	case 1:
		return value * 7;
	case 2:
		return value ^ 9;
	case 3:
		return tail_callee(1000);
	case 4:
		return value << 3;
	default:
		return -value;
	}
}

__attribute__((cold)) OWN_FUNCTION long rarely(long value)
{
	return tiny(value);
}

OWN_FUNCTION long with_cold_part(long value)
{
	if (value % 2)
		return rarely(value) * rarely(value + 1) + 1;
	return value;
}

/* Its first instruction is the head of its loop. */
OWN_FUNCTION void count_down(volatile long *left)
{
	while (--*left)
		continue;
}

long second_name(long value) __attribute__((alias("tiny")));

static long shapes(long count)
{
	long sum = 0;

	for (long i = 0; i < count; i++) {
		count_down(&(long){ 10 });
		sum += tail_caller(1000) + !tail_to_library() + tail_by_pointer(labs) + by_table(i) +
		       with_cold_part(i);
	}
	return sum;
}

/* libc picks among several implementations of it. */
static long indirect(long count)
{
	void *(*volatile search)(const void *, int, size_t) = memrchr;
	long found = 0;

	while (count--)
		found += search("needle", 'd', 6) != NULL;
	return found;
}

static long wait_for(pid_t child)
{
	int status;

	waitpid(child, &status, WUNTRACED);
	return status;
}

static long forked(long count)
{
	pid_t child = fork();

	if (!child)
		_exit(repeat(count) % 100);
	return wait_for(child);
}

static long executed(long count)
{
	char command[32];

	snprintf(command, sizeof(command), "repeat=%ld", count);

	pid_t child = vfork();

	if (!child) {
		execl(program, program, command, NULL);
		_exit(1);
	}
	return wait_for(child);
}

static void *exec_self(void *command)
{
	execl(program, program, "spin=800", command, NULL);
	exit(1);
}

/* The thread that execs takes the first one's place. */
static long usurped(long count)
{
	char command[32];
	pthread_t other;

	snprintf(command, sizeof(command), "repeat=%ld", count);
	pthread_create(&other, NULL, exec_self, command);
	return pthread_join(other, NULL);
}

/* The library is this same source. */
static long loaded(long count)
{
	void *library = dlopen(getenv("TRACED_LIBRARY"), RTLD_NOW);
	long sum = ((long (*)(long))dlsym(library, "repeat"))(count);

	dlclose(library);
	return sum;
}

static jmp_buf landing;

OWN_FUNCTION void leap(long value)
{
	usleep(1000);
	if (value % 2)
		longjmp(landing, 1);
}

static long leaps(long count)
{
	volatile long landed = 0;

	for (volatile long i = 0; i < count; i++) {
		if (setjmp(landing))
			landed++;
		else
			leap(i);
	}
	leap(0);
	return landed;
}

static ucontext_t scheduler, fibres[2];

OWN_FUNCTION void yield(int fibre)
{
	swapcontext(&fibres[fibre], &scheduler);
	KEEP_FRAME();
}

static void fibre_main(int fibre)
{
	for (;;)
		yield(fibre);
}

static long switches(long count)
{
	static char stacks[2][FIBRE_STACK];

	for (int i = 0; i < 2; i++) {
		getcontext(&fibres[i]);
		fibres[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = FIBRE_STACK };
		makecontext(&fibres[i], (void (*)(void))fibre_main, 1, i);
	}
	for (long i = 0; i < count; i++)
		swapcontext(&scheduler, &fibres[i % 2]);
	return count;
}

/* From here on, any system call but read, write and exit kills it. */
static long confined(long count)
{
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	syscall(SYS_exit, repeat(count) % 100);
	return 0;
}

OWN_FUNCTION long three_parts(long rounds)
{
	long sum = 0;

	usleep(20000);
	for (long i = 0; i < rounds; i++) { /* the block begins */
		usleep(1000);
		sum += i * rounds;
	} /* the block ends */
	usleep(20000);
	return sum;
}

static long blocks(long count)
{
	return three_parts(count) + three_parts(count) + three_parts(count);
}

static void *outlive(void *first)
{
	pthread_join((pthread_t)first, NULL);
	puts("alone");
	fflush(stdout);
	pause();
	return NULL;
}

static long leave(long unused)
{
	pthread_t other;

	pthread_create(&other, NULL, outlive, (void *)pthread_self());
	pthread_exit(NULL);
}

static void obey(const char *command)
{
	static const struct {
		const char *name;
		long (*run)(long);
	} commands[] = {
		{ "repeat", repeat },	  { "threads", threads },   { "timed", timed },
		{ "spin", spin },	  { "uneven", uneven },	    { "descend", descend },
		{ "shapes", shapes },	  { "indirect", indirect }, { "fork", forked },
		{ "exec", executed },	  { "load", loaded },	    { "leaps", leaps },
		{ "switches", switches }, { "confined", confined }, { "blocks", blocks },
		{ "leave", leave },	  { "usurp", usurped },
	};
	size_t len = strcspn(command, "=\n");

	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		if (strlen(commands[i].name) == len && !strncmp(command, commands[i].name, len))
			printf("%ld\n", commands[i].run(atol(command + len + (command[len] == '='))));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char line[64];

	program = argv[0];
	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	while (argc == 1 && fgets(line, sizeof(line), stdin))
		obey(line);
	return 0;
}
