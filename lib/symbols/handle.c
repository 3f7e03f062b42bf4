#include "lib/symbols/handle.h"

#include "lib/base/error.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_TRIES 8

/* Within a root, ".." fails with EAGAIN if anything on the machine is renamed or mounted at that moment. */
int handle_find(int folder, const char *path, uint64_t flags, uint64_t resolve)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = resolve | RESOLVE_NO_MAGICLINKS };

	for (int tries = 1;; tries++) {
		int handle = syscall(SYS_openat2, folder, path + strspn(path, "/"), &how, sizeof(how));

		if (handle >= 0)
			return handle;
		if (errno != EAGAIN || tries == MOST_TRIES)
			return last_error();
	}
}

int handle_open(int handle)
{
	AUTO(free) char *link = str_format("/proc/thread-self/fd/%d", handle);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? last_error() : fd;
}
