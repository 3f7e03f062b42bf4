/*
 * Names the kernel's code. Offsets, and the addresses in answers, count from _stext, so they keep its place
 * secret.
 */
#pragma once

#include "daemon/worker/place.h"

struct kallsyms;

struct kallsyms *kallsyms_new(void);
/* Reads `fd` the first time, and again if `offset` is outside the kernel's own text and `version` is new. */
void kallsyms_name(struct kallsyms *kallsyms, int fd, uint64_t version, uint64_t offset,
		   struct code_place *ret);
struct module_symbols kallsyms_describe(const struct kallsyms *kallsyms);
