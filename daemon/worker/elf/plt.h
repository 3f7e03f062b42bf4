/*
 * The PLT stubs through which code calls other modules. No symbol covers them, and only some linkers give
 * them CFI.
 */
#pragma once

#include "daemon/worker/arch/machine.h"
#include "daemon/worker/elf/symtab.h"

struct plt {
	const struct elf_file *file;
	struct address_range sections[4];
};

void plt_init(struct plt *plt, const struct elf_file *file);
bool plt_find(const struct plt *plt, uint64_t address, struct plt_stub *ret);
bool plt_overlaps(const struct plt *plt, struct address_range range);
/* The mangled name of what a stub leads to, or NULL. */
const char *plt_target(const struct plt *plt, const struct plt_stub *stub, const struct symtab *symtab);
