/* Names the kernel's code, by asking the kernel. That never blocks, and needs no worker. */
#pragma once

#include "daemon/collect/probes.h"

struct kernel_name {
	char function[KERNEL_NAME_SIZE];
	uint64_t offset; /* within it */
};

/* Returns false if no symbol covers the address. */
bool kernel_name_find(struct probes *probes, uint64_t address, struct kernel_name *ret);
/* The same, from what probes_describe_address said. */
bool kernel_name_parse(const char *text, struct kernel_name *ret);
