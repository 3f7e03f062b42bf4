#include "daemon/worker/machine.h"

#include <elf.h>

const struct machine machine = { .elf_machine = EM_AARCH64, .register_count = 33, .sp = 31, .pc = 32 };
