/* What the unwinder must know about the processor. */
#pragma once

#include <stdint.h>

struct arch {
	uint8_t register_count; /* that a sample holds */
	uint8_t sp;
	uint8_t result;		    /* where a system call leaves its result */
	uint64_t code_address_mask; /* takes any signature off a return address */
};

extern const struct arch arch;
