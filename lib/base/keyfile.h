/* Files of "key = value" lines, as people type them: with any line ends, a byte order mark, and comments. */
#pragma once

#include "lib/base/error.h"

struct keyfile {
	const char *path;
	/*
	 * The heading is "" above the first. The key is in lower case, with hyphens for underscores and
	 * spaces. The value has its quotes. An error gets the file and the line put before it.
	 */
	int (*apply)(char *heading, const char *key, char *value, void *context, struct error *error);
	void *context;
};

/* Changes `text`, which is all of the file. Fails with -EINVAL. */
int keyfile_parse(const struct keyfile *file, char *text, size_t size, struct error *error);
/* Drops the quotes around a value, in place. */
char *keyfile_unquote(char *value);
