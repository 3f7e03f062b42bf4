#include "daemon/worker/machine.h"

#include <elf.h>

const struct machine machine = { .elf_machine = EM_X86_64, .register_count = 17, .sp = 7, .pc = 16 };
