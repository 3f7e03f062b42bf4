/*
 * Preloaded into one profd, to give it a machine that a test controls. Each variable is optional.
 *
 *	MACHINE_NAME   its host name
 *	MACHINE_CLOCK  a file that holds the seconds to add to its wall clock
 *	MACHINE_SYNCS  a file that gets "INODE SIZE" for each fdatasync: what a power cut would leave
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

int uname(struct utsname *machine)
{
	const char *name = getenv("MACHINE_NAME");
	int result = REAL(uname)(machine);

	if (name)
		snprintf(machine->nodename, sizeof(machine->nodename), "%s", name);
	return result;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
	const char *path = clock == CLOCK_REALTIME ? getenv("MACHINE_CLOCK") : NULL;
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1, result = REAL(clock_gettime)(clock, time);
	char text[32] = "";

	if (fd < 0)
		return result;
	if (read(fd, text, sizeof(text) - 1) > 0)
		time->tv_sec += strtol(text, NULL, 10);
	close(fd);
	return result;
}

int fdatasync(int fd)
{
	const char *path = getenv("MACHINE_SYNCS");
	struct stat before;

	if (fstat(fd, &before) || REAL(fdatasync)(fd))
		return -1;

	int log = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;

	if (log >= 0) {
		dprintf(log, "%lu %ld\n", (unsigned long)before.st_ino, (long)before.st_size);
		close(log);
	}
	return 0;
}
