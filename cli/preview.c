#include "cli/preview.h"

#include "lib/base/base.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map_if_program(const char *path)
{
	struct stat st;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || access(path, X_OK))
		return false;

	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	char start[2];

	/* A script has no code to probe. */
	if (read(fd, start, sizeof(start)) == sizeof(start) && start[0] == '\177')
		(void)!mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	return true;
}

void preview_program(const char *name)
{
	AUTO(free) char *folders = str_dup(strchr(name, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin");

	for (char *rest = folders; rest;) {
		const char *folder = strsep(&rest, ":");
		AUTO(free) char *path = str_format("%s%s%s", folder, *folder ? "/" : "", name);

		if (map_if_program(path))
			return;
	}
}
