#include "daemon/unwind/arch.h"

/* Pointer authentication signs the bits above the 48 that programs use unless they ask for more. */
const struct arch arch = {
	.register_count = 32, .sp = 31, .result = 0, .code_address_mask = UINT64_MAX >> 16
};
