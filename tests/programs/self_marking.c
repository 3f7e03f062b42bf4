/* Uses profd.h. Each argument is a command, or else each line of input, which is then echoed. */
#include "../../lib/sdk/profd.h"
#include "spin.h"

#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

SPINNER(seen)
SPINNER(unseen)
SPINNER(beside)

OWN_FUNCTION void step(void)
{
	syscall(SYS_getppid);
}

static void *helper(void *name)
{
	profd_name_thread((const char *)name);
	spin_for(beside, 40);
	return NULL;
}

static void obey(const char *command)
{
	const char *text = strchrnul(command, '=') + (strchr(command, '=') != NULL);
	enum profd_scope scope = strcmp(text, "thread") == 0 ? PROFD_THREAD : PROFD_PROCESS;
	pthread_t thread;

#define IS(name) (strncmp(command, name, strlen(name)) == 0)
	if (IS("mark"))
		profd_mark(text);
	if (IS("stop"))
		profd_stop(scope);
	if (IS("start"))
		profd_start(scope);
	if (IS("suspend"))
		profd_suspend(scope);
	if (IS("resume"))
		profd_resume(scope);
	if (IS("seen") || IS("unseen"))
		spin_for(IS("seen") ? seen : unseen, 40);
	if (IS("thread") && pthread_create(&thread, NULL, helper, (void *)text) == 0)
		pthread_join(thread, NULL);
	for (long left = IS("steps") ? atol(text) : 0; left; left--)
		step();
	for (long left = IS("flood") ? atol(text) : 0; left; left--) {
		profd_suspend(PROFD_THREAD);
		profd_mark("flood");
		profd_resume(PROFD_THREAD);
	}
	if (IS("fork") && fork() > 0) {
		wait(NULL);
		exit(0);
	}
	/* From here on, any system call but read, write and exit kills it. */
	if (IS("confined")) {
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
		profd_mark(text);
		profd_suspend(PROFD_PROCESS);
		profd_resume(PROFD_PROCESS);
		syscall(SYS_exit, 7);
	}
}

int main(int argc, char **argv)
{
	char line[64];

	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		*strchrnul(line, '\n') = '\0';
		obey(line);
		puts(line);
		fflush(stdout);
	}
	return 0;
}
