#include "daemon/unwind/arch.h"

const struct arch arch = { .register_count = 17, .sp = 7, .result = 0, .code_address_mask = UINT64_MAX };
