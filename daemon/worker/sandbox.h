#pragma once

#include "lib/base/error.h"

/*
 * Leaves the process able to compute, to read the descriptors that it is given, and to talk to its parent.
 * It is killed when the thread that started it ends; lib/symbols then starts another if it needs one.
 */
int sandbox_enter(struct error *error);
