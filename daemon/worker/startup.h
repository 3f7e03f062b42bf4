/*
 * The code that toolchains add to run at start and exit: _init, _fini, frame_dummy and their like. It has no
 * unwind rules, and short processes take page faults in it. The loader's tables say where it is entered, so
 * following every path from there gives exact rules. A function counts only if all its paths are understood,
 * and all of them leave the stack as they found it.
 */
#pragma once

#include "daemon/worker/cfi.h"
#include "daemon/worker/plt.h"

struct startup;

/* Leaves out what `cfi` or `plt` covers. */
struct startup *startup_trace(const struct elf_file *file, struct cfi *cfi, const struct plt *plt);
void startup_free(struct startup *startup);

bool startup_rule(const struct startup *startup, uint64_t address, struct rule_draft *ret);
/* Where the function at an address begins, or 0; and its name, or NULL. */
uint64_t startup_entry(const struct startup *startup, uint64_t address, const char **ret_name);
