/* Places where one processor's system code has unwind rules that are wrong, or has none. */
#pragma once

#include "daemon/worker/cfi.h"

/* As cfi_rule, with corrections. */
bool quirks_cfi_rule(struct cfi *cfi, uint64_t address, struct rule_draft *rule);
/* For an address that has no rule, if the code of its function proves one. */
bool quirks_prove_rule(const struct elf_file *file, uint64_t address, struct rule_draft *ret);
