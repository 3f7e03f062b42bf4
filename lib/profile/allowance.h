/* How much memory a file's contents may claim, so that a large one is refused before an allocation fails. */
#pragma once

#include <stddef.h>

/* Half of the least of the machine's memory, RLIMIT_AS and RLIMIT_DATA. Vectors grow into the rest. */
size_t allowance_bytes(void);
