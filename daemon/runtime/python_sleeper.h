/* Reads the Python frames of a thread that is not running, from outside, with the code that BPF uses. */
#pragma once

#include "daemon/runtime/runtime.h"

/* As the hook read_sleeper. */
void python_read_sleeper(const struct sleeping_thread *thread, struct buf *records);
