/*
 * Merely opening a FIFO or a device has effects. So a path that a target chose is first made a handle, which
 * can be given to fstat, and is read only if that shows a fit file. Both return a descriptor or a negative
 * errno.
 */
#pragma once

#include <stdint.h>

/*
 * `flags` are added to O_PATH, and `resolve` to RESOLVE_NO_MAGICLINKS. An absolute path is within `folder`.
 */
int handle_find(int folder, const char *path, uint64_t flags, uint64_t resolve);
/* For reading, with this thread's rights. */
int handle_open(int handle);
