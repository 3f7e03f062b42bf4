/*
 * A target that is steered by lines on stdin, and that answers each with "done".
 *
 *	calls N    makes N getppid calls
 *	thread N   makes them in a thread, which then exits
 *	name TEXT  renames the process
 *	spin       burns CPU in busy_spin until the next line or the end of stdin
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *make_calls(void *count)
{
	for (long left = strtol(count, NULL, 10); left > 0; left--)
		getppid();
	return NULL;
}

__attribute__((noinline)) static void busy_spin(void)
{
	while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) == 0)
		for (volatile long i = 0; i < 1000000; i++)
			;
}

int main(void)
{
	char line[256];
	pthread_t thread;

	setvbuf(stdin, NULL, _IONBF, 0);
	while (fgets(line, sizeof(line), stdin)) {
		char *argument = strchrnul(line, ' ') + 1;

		line[strcspn(line, "\n")] = '\0';
		if (strncmp(line, "calls ", 6) == 0)
			make_calls(argument);
		else if (strncmp(line, "name ", 5) == 0)
			prctl(PR_SET_NAME, argument);
		else if (strncmp(line, "thread ", 7) == 0 &&
			 pthread_create(&thread, NULL, make_calls, argument) == 0)
			pthread_join(thread, NULL);
		puts("done");
		fflush(stdout);
		if (strcmp(line, "spin") == 0)
			busy_spin();
	}
	return 0;
}
