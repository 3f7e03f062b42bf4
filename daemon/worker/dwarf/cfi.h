/*
 * Unwind rules from a file's call frame information (CFI), through libdw. Nothing is read until it is asked
 * for.
 */
#pragma once

#include "daemon/worker/arch/rule_builder.h"
#include "daemon/worker/elf/elf_file.h"

struct cfi;

/* Each returns NULL if the file has no such table. The file must outlive it. */
struct cfi *cfi_open_eh_frame(struct elf_file *file);
struct cfi *cfi_open_debug_frame(struct elf_file *file);
void cfi_free(struct cfi *cfi);

/* These take NULL as an empty table. */
bool cfi_covers(struct cfi *cfi, uint64_t address);
/* False if no entry covers the address. */
bool cfi_rule(struct cfi *cfi, uint64_t address, struct rule_builder *ret);
/* Addresses around this one that have the same row of the table. Empty if no entry covers it. */
struct address_range cfi_row(struct cfi *cfi, uint64_t address);
/* Where the last entry at or before the address begins, or 0. It may end before the address. */
uint64_t cfi_last_entry(struct cfi *cfi, uint64_t address);
/* For an address that no entry covers: from the end of the entry before it to the start of the next. */
struct address_range cfi_gap(struct cfi *cfi, uint64_t address);
