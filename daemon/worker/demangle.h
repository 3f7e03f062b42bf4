#pragma once

#include "lib/base/buf.h"

/*
 * Replaces the contents of `out` with a symbol's name as people read it, and returns them. It has no
 * parameter list, version, build hash, or suffix that a compiler gives to its copies of a function.
 */
const char *symbol_demangle(const char *symbol, struct buf *out);
