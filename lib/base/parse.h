/* Values as people type them: in any letter case, with stray spaces. Each returns 0, -EINVAL or -ERANGE. */
#pragma once

#include "lib/base/base.h"

/* Decimal digits, for a number from `min` to `max`. */
int parse_uint(const char *text, uint64_t min, uint64_t max, uint64_t *ret);
/* "500ms", "1.5s", "1h30m", "2d". A bare number means seconds. */
int parse_duration(const char *text, uint64_t *ret_ns);
/* "4096", "512K", "8MiB", "1g", in powers of 1024. */
int parse_size(const char *text, uint64_t *ret_bytes);
/* yes, true, on or 1, and their opposites. */
int parse_bool(const char *text, bool *ret);
