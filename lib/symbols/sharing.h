/* Decides whether a debug file's names may be shown to every ordinary user who can run its module. */
#pragma once

#include "lib/symbols/symbol_file.h"

/*
 * Whether everyone who can read the module could read `fd` too. `root` is the root that it was found in. The
 * thread must have the rights that opened it.
 */
bool debug_file_is_as_open(int fd, int root, const struct symbol_file *module);
