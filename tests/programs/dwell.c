/*
 * Preloaded into a real program. After each stretch of CPU time, a signal handler spins for long enough to be
 * sampled, and then stops the process, so that a debugger can look at the very same call chain.
 */
#include "spin.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

SPINNER(dwell)

static void arm(void)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 15000 }, NULL);
}

static void on_timer(int signal)
{
	(void)signal;
	spin_for(dwell, 6);
	raise(SIGSTOP);
	arm();
}

__attribute__((constructor)) static void start(void)
{
	unsetenv("LD_PRELOAD");
	sigaction(SIGPROF, &(struct sigaction){ .sa_handler = on_timer, .sa_flags = SA_RESTART }, NULL);
	raise(SIGSTOP);
	arm();
}
