/* Opens the very file that a process mapped, whatever has happened to its path since. May block. */
#pragma once

#include "daemon/profd/kernel/procfs.h"
#include "lib/base/error.h"

#include <sys/stat.h>

struct located {
	struct stat st;
	/* Where perf gave the path in an overlay's layer, which under composefs is a digest, this is the
	 * file's own. Otherwise it is left alone. The caller frees it. */
	char *path;
};

/* Returns a descriptor for reading a regular file. `root_fd` is the process's root, or -1. */
int locate_file(const struct mapped *mapped, int root_fd, struct located *ret, struct error *error);
