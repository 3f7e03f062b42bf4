#include "daemon/worker/quirks.h"

#include "daemon/worker/machine.h"
#include "daemon/worker/symtab.h"

#define SIZE 4
#define X30 30
#define SP 31
#define PUSHED_BY_STUB 16

static bool saves_link_above_cfa(const struct rule_draft *rule)
{
	for (size_t i = 0; rule->kind == RULE_STEP && i < MIN(rule->save_count, RULE_MAX_SAVES); i++)
		if (rule->saves[i].target == X30 && rule->saves[i].kind == VALUE_AT_CFA)
			return rule->saves[i].offset == WORD;
	return false;
}

/*
 * glibc's _dl_runtime_resolve leaves out of its CFA the two words that the PLT pushed, which would make the
 * caller's frame be read from the wrong place. Its first instruction does not even mention them.
 */
bool quirks_cfi_rule(struct cfi *cfi, uint64_t address, struct rule_draft *rule)
{
	struct rule_draft next;

	if (!cfi_rule(cfi, address, rule))
		return false;
	if (rule->cfa.kind != VALUE_REGISTER || rule->cfa.base != SP)
		return true;
	if (!saves_link_above_cfa(rule) &&
	    (cfi_last_entry(cfi, address) != address || !cfi_rule(cfi, address + SIZE, &next) ||
	     cfi_last_entry(cfi, address + SIZE) != address || !saves_link_above_cfa(&next)))
		return true;
	rule->cfa.offset += PUSHED_BY_STUB;
	for (size_t i = 0; i < MIN(rule->save_count, RULE_MAX_SAVES); i++)
		if (rule->saves[i].kind == VALUE_AT_CFA || rule->saves[i].kind == VALUE_CFA)
			rule->saves[i].offset -= PUSHED_BY_STUB;
	return true;
}

/* Whether it might call, or change sp or the return address. When in doubt, it might. */
static bool may_touch_frame(uint32_t word)
{
	uint32_t first = word & 31, base = word >> 5 & 31, second = word >> 10 & 31;

	if ((word & 0xffc00000) == 0xd5000000) /* hints, barriers and system registers */
		return first == X30;
	if ((word & 0x1c000000) == 0x14000000) /* of the branches, bl and blr */
		return (word & 0xfc000000) == 0x94000000 || (word & 0xfee00000) == 0xd6200000;
	if ((word & 0x0a000000) == 0x08000000) /* loads and stores */
		return first == X30 || base >= X30 || ((word & 0x38000000) == 0x28000000 && second == X30);

	/* Register 31 is sp only beside a constant or an extended register, and never where flags are set. */
	bool has_constant = (word & 0x1c000000) == 0x10000000,
	     is_extended = (word & 0x1f200000) == 0x0b200000;
	bool sets_flags = (word & 0x3f000000) == 0x31000000 || (word & 0x7f800000) == 0x72000000 ||
			  (is_extended && word >> 29 & 1);

	return first == X30 || (first == SP && (has_constant || is_extended) && !sets_flags);
}

/* The vDSO is built without rules. Its functions call nothing and, where they use no stack, need none. */
bool quirks_prove_rule(const struct elf_file *file, uint64_t address, struct rule_draft *ret)
{
	AUTO_DONE(symtab_done) struct symtab symtab = { 0 };
	GElf_Shdr header;

	if (elf_file_section(file, ".eh_frame", &header) || !symtab_add(&symtab, file, SHT_DYNSYM))
		return false;
	symtab_sort(&symtab);

	const struct elf_symbol *symbol = symtab_find(&symtab, address);

	if (!symbol || !symbol->size_is_known || !str_starts(symbol->name, "__kernel_"))
		return false;

	struct cursor code = elf_file_at(file, symbol->address);

	if (cursor_left(&code) < symbol->size)
		return false;
	for (size_t i = 0; i < symbol->size / SIZE; i++)
		if (may_touch_frame(cursor_uint(&code, SIZE)))
			return false;
	draft_begin_called(ret, 0);
	return true;
}
