/*
 * Reads .profd files. One that is cut or damaged opens up to its last good record, and `damage` says so. One
 * with nothing to show is an error, and one beyond the limits in docs/limits.md is -EFBIG.
 */
#pragma once

#include "lib/profile/profile.h"

enum sample_times {
	WITH_SAMPLE_TIMES,
	WITH_PHASES_ONLY, /* equal samples of a phase may become one sum, which saves time and memory */
};

/* Reads all of a regular file. `name` is for messages. */
int profile_load(int fd, const char *name, enum sample_times times, struct profile **ret,
		 struct error *error);
/* Also reads pipes. */
int profile_open(const char *path, enum sample_times times, struct profile **ret, struct error *error);

/*
 * Adds the first `size` bytes of a regular file, or all of it for 0, to `profile`. A second file carries on
 * the first, and its times are moved to the first one's start. `name` is for messages.
 */
int profile_read(struct profile *profile, int fd, uint64_t size, const char *name, struct error *error);
