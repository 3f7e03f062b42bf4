/*
 * One program or library, with everything that can unwind or name its code. It owns the ELF file and any
 * debug files. Each part loads on first use.
 */
#pragma once

#include "daemon/worker/dwarf/cfi.h"
#include "daemon/worker/dwarf/debug_info.h"
#include "daemon/worker/elf/plt.h"
#include "daemon/worker/go/go_table.h"
#include "daemon/worker/runtime/detection.h"
#include "lib/base/error.h"

struct binary;

/* Debug files are asked for through `channel`. For this binary, each `where` below is a file offset. */
int binary_open(int channel, int fd, struct binary **ret, struct error *error);
/* For a module of which only the build id is known. For this binary, each `where` is an address. */
int binary_find(int channel, const char *build_id, struct binary **ret, struct error *error);
void binary_free(struct binary *binary);

/* The language runtimes that it holds. */
const struct detection *binary_runtimes(struct binary *binary);

void binary_rule(struct binary *binary, uint64_t where, struct rule_builder *ret);
/* How far around `where` binary_rule is sure to give the same. */
struct rule_reach binary_rule_reach(struct binary *binary, uint64_t where);
void binary_name(struct binary *binary, uint64_t where, bool with_lines, struct frame_symbol *ret);
/* The function, or the part of one, that holds an address. Its size is 0 if nothing says where it ends. */
struct address_range binary_function_at(struct binary *binary, uint64_t address);
/* The memory that it would take to unpack its debug info, if that is compressed and not loaded yet. */
uint64_t binary_unpacking_bytes(struct binary *binary);
struct module_symbols binary_describe(struct binary *binary, bool with_lines);

/* NULL unless Go built it. */
const struct go_table *binary_go_table(const struct binary *binary);

/* Borrowed parts, for the search for probe sites. Any but `file`, `symtab` and `plt` may be NULL. */
struct binary_parts {
	const struct elf_file *file, *debug_file, *mini_debug_info;
	const struct symtab *symtab;
	const struct plt *plt;
	const struct go_table *go;
	struct cfi *eh_frame;
	struct debug_info *debug_info;
};

struct binary_parts binary_parts(struct binary *binary, bool with_lines);
/* These load nothing more. */
bool binary_has_debug_info(const struct binary *binary);
const struct elf_file *binary_file(const struct binary *binary);
