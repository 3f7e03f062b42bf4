/* What depends on the processor. Registers have their DWARF numbers. */
#pragma once

#include "lib/base/base.h"

struct machine {
	uint16_t elf_machine;
	uint8_t register_count;
	uint8_t sp, pc;
};

extern const struct machine machine;
