/* Holds 16 MiB until a signal asks it to stop. Then it says so, waits for a line, and frees all of it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile held[16];

static void say(const char *text)
{
	puts(text);
	fflush(stdout);
}

int main(void)
{
	sigset_t requests;
	int number;

	/* A buffer from malloc would now and then be sampled, and counted as main's. */
	setbuf(stdin, NULL);
	setbuf(stdout, NULL);
	sigemptyset(&requests);
	sigaddset(&requests, SIGINT);
	sigaddset(&requests, SIGTERM);
	sigaddset(&requests, SIGHUP);
	sigprocmask(SIG_BLOCK, &requests, NULL);
	for (int i = 0; i < 16; i++)
		held[i] = malloc(1 << 20);
	say("running");
	sigwait(&requests, &number);
	say("stopping");
	getchar();
	for (int i = 0; i < 16; i++)
		free(held[i]);
	return 0;
}
