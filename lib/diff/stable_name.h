/* Names with what changes from one build to the next taken out. */
#pragma once

#include "lib/base/buf.h"

/* Appends a function's name without Rust's hashes, and without suffixes such as .constprop.0 and .cold. */
void stable_function_name(struct buf *out, const char *name);
/* Appends a module's name without a library's version or hash: libz.so for libz.so.1.2.13. */
void stable_module_name(struct buf *out, const char *name);
