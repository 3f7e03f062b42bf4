/* How large a request may be, on every listener. */
#pragma once

#include "lib/base/base.h"

#define MAX_HEAD_SIZE (32 * KIB) /* its line and headers */
#define MAX_BODY_SIZE (64 * KIB)

#define LONG_HEAD_FORMAT "the request's address and headers are over %zu KiB, the limit; send less"
