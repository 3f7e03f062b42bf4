#include "daemon/worker/binary.h"

#include "daemon/worker/cfi.h"
#include "daemon/worker/demangle.h"
#include "daemon/worker/machine.h"
#include "daemon/worker/symtab.h"

struct binary {
	struct elf_file *file;
	struct cfi *eh_frame, *debug_frame;
	bool has_symtab;
	struct symtab symtab;
	enum symbol_level level;
	struct buf name;
};

int binary_open(int channel, int fd, struct binary **ret, struct error *error)
{
	struct elf_file *file;
	int err = elf_file_open(fd, &file, error);

	(void)channel;
	if (err)
		return err;
	*ret = NEW(struct binary);
	(*ret)->file = file;
	(*ret)->eh_frame = cfi_open_eh_frame(file);
	(*ret)->debug_frame = cfi_open_debug_frame(file);
	return 0;
}

int binary_find(int channel, const char *build_id, struct binary **ret, struct error *error)
{
	(void)channel, (void)ret;
	return error_set(error, -ENOENT, "no file has the build id %s", build_id);
}

void binary_free(struct binary *binary)
{
	symtab_done(&binary->symtab);
	cfi_free(binary->eh_frame);
	cfi_free(binary->debug_frame);
	elf_file_free(binary->file);
	buf_done(&binary->name);
	free(binary);
}

void binary_rule(struct binary *binary, uint64_t where, struct rule_draft *ret)
{
	uint64_t address;

	if (binary->file->header.e_machine != machine.elf_machine ||
	    !elf_file_address(binary->file, where, &address) ||
	    (!cfi_rule(binary->eh_frame, address, ret) && !cfi_rule(binary->debug_frame, address, ret)))
		draft_begin(ret, RULE_NONE);
}

static void load_symtab(struct binary *binary)
{
	if (binary->has_symtab)
		return;
	binary->has_symtab = true;
	if (symtab_add(&binary->symtab, binary->file, SHT_SYMTAB))
		binary->level = SYMBOLS_FULL;
	else if (symtab_add(&binary->symtab, binary->file, SHT_DYNSYM))
		binary->level = SYMBOLS_EXPORTED;
	symtab_sort(&binary->symtab);
}

void binary_name(struct binary *binary, uint64_t where, bool with_lines, struct code_place *ret)
{
	(void)with_lines;
	ret->address = ret->entry = ret->depth = 0;
	if (!elf_file_address(binary->file, where, &ret->address))
		return;
	load_symtab(binary);

	const struct elf_symbol *symbol = symtab_find(&binary->symtab, ret->address);

	if (symbol &&
	    (symbol->size_is_known || cfi_last_entry(binary->eh_frame, ret->address) <= symbol->address)) {
		ret->entry = symbol->address;
		place_set_function(ret, symbol_demangle(symbol->name, &binary->name));
	} else if (cfi_covers(binary->eh_frame, ret->address)) {
		ret->entry = cfi_last_entry(binary->eh_frame, ret->address);
	}
}

struct module_symbols binary_describe(struct binary *binary, bool with_lines)
{
	(void)with_lines;
	load_symtab(binary);
	return (struct module_symbols){ binary->file->build_id, binary->level, "" };
}
