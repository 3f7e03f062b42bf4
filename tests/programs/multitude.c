/*
 * Very many processes, threads or mappings. Each line of stdin is a command and a number, and gets a line
 * back.
 */
#include "spin.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_THREADS 10000
#define PAGE 4096

SPINNER(work)

static pthread_t threads[MOST_THREADS];
static long thread_count;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

/* Each makes one known call. They share our memory, which is far quicker than copying it. */
static void make_processes(long count)
{
	for (volatile long i = 0; i < count; i++) {
		if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
			syscall(SYS_getppid);
			_exit(0);
		}
		wait(NULL);
	}
}

static void *park(void *unused)
{
	syscall(SYS_getppid);
	pthread_rwlock_rdlock(&gate);
	pthread_rwlock_unlock(&gate);
	return unused;
}

static void start_threads(long count)
{
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 16 * PAGE);
	pthread_rwlock_wrlock(&gate);
	for (thread_count = 0; thread_count < count; thread_count++)
		if (pthread_create(&threads[thread_count], &small, park, NULL))
			exit(1);
}

static void end_threads(void)
{
	pthread_rwlock_unlock(&gate);
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
}

/* They all map one page of the file, so that the kernel cannot join them. */
static void map_code(long count)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	for (long i = 0; i < count; i++)
		if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			exit(1);
}

int main(void)
{
	char command[16];
	long count;

	while (scanf("%15s %ld", command, &count) == 2) { /* NOLINT(cert-err34-c) */
		if (strcmp(command, "processes") == 0)
			make_processes(count);
		else if (strcmp(command, "threads") == 0)
			start_threads(count);
		else if (strcmp(command, "join") == 0)
			end_threads();
		else if (strcmp(command, "mappings") == 0)
			map_code(count);
		else
			spin_for(work, count);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
