/*
 * Work whose right answer is known. Each argument is a command, and so is each line of stdin if there are
 * none. Every command prints one line when it is done.
 */
#include "spin.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

SPINNER(sixty)
SPINNER(thirty)
SPINNER(ten)
SPINNER(alpha)
SPINNER(beta)
SPINNER(omega)

static char **arguments;
static long run_command(const char *line);

/* Cycles of one length would last a millisecond at 3 GHz, in step with the timer. */
static long split(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;) {
		long tenth = 2 * ROUND + random() % (2 * ROUND);

		sixty(6 * tenth);
		thirty(3 * tenth);
		ten(tenth);
	}
	return 0;
}

static long call(long number, long count)
{
	for (long i = 0; i < count; i++)
		syscall(number, -1L, 0L, 0L, 0L, 0L, 0L);
	return 0;
}

/* Numbers that x86-64 leaves unused: more kinds of call than a thread's short list holds. */
static long call_many_kinds(long count)
{
	for (long number = 340; number < 420; number++)
		call(number, count);
	return call(SYS_getppid, count) + call(100000, count);
}

static long touch(long pages)
{
	long page = getpagesize();
	char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, pages * page, MADV_NOHUGEPAGE);
	for (long i = 0; i < pages; i++)
		((volatile char *)memory)[i * page] = 1;
	return munmap(memory, pages * page);
}

static long map_code(long count)
{
	for (long i = 0; i < count; i++)
		munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	return 0;
}

static long nap(long count)
{
	for (long i = 0; i < count; i++)
		usleep(100);
	return 0;
}

/* A helper, thread or process, runs the commands that it is sent through a pipe. */
struct helper {
	int commands[2], answers[2];
};

static struct helper helpers[128];
static int helper_count;

static void *serve(void *argument)
{
	const struct helper *helper = argument;
	char line[256];
	long answer = gettid();

	while (write(helper->answers[1], &answer, sizeof(answer)) > 0 &&
	       read(helper->commands[0], line, sizeof(line)) > 0)
		answer = run_command(line);
	return NULL;
}

static long await_helper(const struct helper *helper)
{
	long answer = -1;

	return read(helper->answers[0], &answer, sizeof(answer)) > 0 ? answer : -1;
}

/* Returns its id. */
static long start_helper(bool as_process)
{
	struct helper *helper = &helpers[helper_count++];
	pthread_t thread;

	if (pipe(helper->commands) || pipe(helper->answers))
		return -1;
	if (!as_process) {
		pthread_create(&thread, NULL, serve, helper);
	} else if (fork() == 0) {
		close(helper->commands[1]);
		serve(helper);
		_exit(0);
	}
	return await_helper(helper);
}

static long tell_helper(const char *rest)
{
	char *command, line[256] = "";
	const struct helper *helper = &helpers[strtol(rest, &command, 10)];

	strncpy(line, command + 1, sizeof(line) - 1);
	return write(helper->commands[1], line, sizeof(line)) > 0 ? await_helper(helper) : -1;
}

static void *run_in_thread(void *line)
{
	run_command(line);
	return NULL;
}

/* One after another, each thread or process runs the command and ends. */
static long repeat(const char *rest, bool as_process)
{
	char *command;

	for (long count = strtol(rest, &command, 10); count > 0; count--) {
		pthread_t thread;

		if (!as_process) {
			pthread_create(&thread, NULL, run_in_thread, command + 1);
			pthread_join(thread, NULL);
		} else if (fork() == 0) {
			run_command(command + 1);
			_exit(0);
		} else {
			wait(NULL);
		}
	}
	return 0;
}

/* Over the arguments, as servers do. */
static long set_title(const char *title)
{
	static size_t room;

	for (char **word = arguments; !room && *word; word++)
		if (!word[1])
			room = *word + strlen(*word) + 1 - arguments[0];
	memset(arguments[0], 0, room);
	memcpy(arguments[0], title, strlen(title) + 1);
	return 0;
}

static long faults(void)
{
	struct rusage self;

	getrusage(RUSAGE_SELF, &self);
	return self.ru_minflt;
}

static bool is(const char *line, const char *command, const char **ret_rest)
{
	size_t len = strlen(command);

	if (strncmp(line, command, len) != 0 || (line[len] && line[len] != ' '))
		return false;
	*ret_rest = line + len + (line[len] == ' ');
	return true;
}

static long run_command(const char *line)
{
	const char *rest;

	if (is(line, "split", &rest))
		return split(atol(rest));
	if (is(line, "alpha", &rest))
		return spin_for(alpha, atol(rest));
	if (is(line, "beta", &rest))
		return spin_for(beta, atol(rest));
	if (is(line, "omega", &rest))
		return spin_for(omega, atol(rest));
	if (is(line, "getppid", &rest))
		return call(SYS_getppid, atol(rest));
	if (is(line, "many-calls", &rest))
		return call_many_kinds(atol(rest));
	if (is(line, "touch", &rest))
		return touch(atol(rest));
	if (is(line, "map-code", &rest))
		return map_code(atol(rest));
	if (is(line, "nap", &rest))
		return nap(atol(rest));
	if (is(line, "faults", &rest))
		return faults();
	if (is(line, "new-thread", &rest) || is(line, "new-process", &rest))
		return start_helper(line[4] == 'p');
	if (is(line, "tell", &rest))
		return tell_helper(rest);
	if (is(line, "threads", &rest) || is(line, "processes", &rest))
		return repeat(rest, line[0] == 'p');
	if (is(line, "rename", &rest))
		return prctl(PR_SET_NAME, rest);
	if (is(line, "dumpable", &rest))
		return prctl(PR_SET_DUMPABLE, atol(rest));
	if (is(line, "title", &rest))
		return set_title(rest);
	if (is(line, "exec", &rest))
		return execl(rest, rest, NULL);
	if (is(line, "shell", &rest))
		return system(rest);
	if (is(line, "ready", &rest))
		return getpid();
	fprintf(stderr, "unknown command '%s'\n", line);
	exit(2);
}

static void *run_stdin(void *unused)
{
	char line[1024];
	pthread_t heir;

	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		/* This thread ends, and a new one carries on. */
		if (strcmp(line, "hand-over") == 0) {
			puts("0");
			pthread_create(&heir, NULL, run_stdin, NULL);
			pthread_exit(NULL);
		}
		printf("%ld\n", run_command(line));
	}
	exit(0);
	return unused;
}

int main(int argc, char **argv)
{
	arguments = argv;
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 1; i < argc; i++)
		printf("%ld\n", run_command(argv[i]));
	if (argc == 1)
		run_stdin(NULL);
	return 0;
}
