/* Picking one of a fixed set by its name. */
#pragma once

#include "lib/base/error.h"

/*
 * Looks through `count` rows of `size` bytes that each begin with a name, and stops early at a NULL one.
 * Letter case and stray spaces do not matter. Returns the row's index, or -EINVAL and the valid choices, in a
 * message that calls them `what`.
 */
int choice_find(const char *text, const char *what, const void *rows, size_t count, size_t size,
		struct error *error);

/* Whether a path ends in one of `extensions`, each of which is followed by a space. */
bool choice_has_extension(const char *path, const char *extensions);

/* For a path whose extension picked no format: fails if it promises a kind of file that plain text is not. */
int choice_check_extension(const char *path, struct error *error);
