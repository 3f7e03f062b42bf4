#include "daemon/worker/dwarf/cfi.h"

#include "daemon/worker/arch/machine.h"
#include "daemon/worker/dwarf/cfi_index.h"
#include "daemon/worker/dwarf/debug_sections.h"

#include <dwarf.h>

#define MAX_EPILOGUE_ROWS 12

struct cfi {
	Dwarf_CFI *table;
	Dwarf *owner; /* of a .debug_frame */
	struct cfi_index index;
};

static struct cfi *cfi_new(struct elf_file *file, Dwarf_CFI *table, Dwarf *owner, Elf_Scn *section)
{
	if (!table) {
		dwarf_end(owner);
		return NULL;
	}

	struct cfi *cfi = NEW(struct cfi);

	*cfi = (struct cfi){ table, owner, { .file = file, .section = section, .is_eh_frame = !owner } };
	return cfi;
}

struct cfi *cfi_open_eh_frame(struct elf_file *file)
{
	Elf_Scn *section = elf_file_section(file, ".eh_frame", NULL);

	/* Going by sections, libdw misses an index that follows the table. Going by segments, it does not. */
	if (section && elf_file_segment(file, PT_GNU_EH_FRAME))
		elf_file_hide_section(section);
	return cfi_new(file, dwarf_getcfi_elf(file->elf), NULL, section);
}

struct cfi *cfi_open_debug_frame(struct elf_file *file)
{
	Elf_Scn *section = debug_section(file, "frame");
	Dwarf *dwarf = section ? debug_sections_open(file, DEBUG_FRAMES, &(struct error){ 0 }) : NULL;

	return cfi_new(file, dwarf_getcfi(dwarf), dwarf, section);
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	if (cfi->owner)
		dwarf_end(cfi->owner);
	else
		dwarf_cfi_end(cfi->table);
	cfi_index_done(&cfi->index);
	free(cfi);
}

/* Converts an operation to its form in rule.h. One that rule.h lacks is kept, and makes the rule invalid. */
static void add_op(struct rule_builder *draft, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		rule_builder_add_op(draft, DW_OP_consts, 0, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		rule_builder_add_op(draft, DW_OP_consts, 0, op->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		rule_builder_add_op(draft, DW_OP_bregx, op->atom - DW_OP_breg0, op->number);
		break;
	case DW_OP_bregx:
		rule_builder_add_op(draft, DW_OP_bregx, MIN(op->number, RULE_MAX_REGISTERS), op->number2);
		break;
	case DW_OP_plus_uconst:
		rule_builder_add_op(draft, DW_OP_consts, 0, op->number);
		rule_builder_add_op(draft, DW_OP_plus, 0, 0);
		break;
	case DW_OP_nop:
		break;
	default:
		rule_builder_add_op(draft, op->atom, 0, 0);
	}
}

static struct rule_value expression(struct rule_builder *draft, enum value_kind kind, const Dwarf_Op *ops,
				    size_t count)
{
	size_t first = draft->op_count;

	for (size_t i = 0; i < count; i++)
		add_op(draft, &ops[i]);
	return rule_builder_expression(draft, kind, first);
}

/* libdw gives every kind of save as a location expression. This finds the simple kinds again. */
static struct rule_value saved_value(struct rule_builder *draft, const Dwarf_Op *ops, size_t count)
{
	if (count == 1 && ops[0].atom == DW_OP_regx)
		return rule_builder_value(VALUE_REGISTER, ops[0].number, 0);

	bool is_value = ops[count - 1].atom == DW_OP_stack_value;

	count -= is_value;
	if (ops[0].atom == DW_OP_call_frame_cfa &&
	    (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)))
		return rule_builder_value(is_value ? VALUE_CFA : VALUE_AT_CFA, 0,
					  count == 2 ? ops[1].number : 0);
	return expression(draft, is_value ? VALUE_EXPRESSION : VALUE_AT_EXPRESSION, ops, count);
}

static bool read_cfa(Dwarf_Frame *frame, struct rule_builder *draft)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	if (count == 1 && ops[0].atom == DW_OP_bregx)
		draft->cfa = rule_builder_value(VALUE_REGISTER, ops[0].number, ops[0].number2);
	else
		draft->cfa = expression(draft, VALUE_EXPRESSION, ops, count);
	return true;
}

/* libdw reports some untouched registers as undefined, so that is believed only for the return address. */
static enum rule_kind read_frame(Dwarf_Frame *frame, struct rule_builder *draft)
{
	Dwarf_Op space[3], *ops;
	size_t count;
	bool is_signal;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	if (return_register < 0 || return_register >= machine.register_count ||
	    dwarf_frame_register(frame, return_register, space, &ops, &count))
		return RULE_NONE;
	if (!count && ops)
		return RULE_OUTERMOST;
	if ((!count && return_register == machine.pc) || !read_cfa(frame, draft))
		return RULE_NONE;

	draft->return_register = return_register;
	for (int reg = 0; reg < machine.register_count; reg++) {
		if (dwarf_frame_register(frame, reg, space, &ops, &count))
			return RULE_NONE;
		if (!count)
			continue;

		struct rule_value value = saved_value(draft, ops, count);

		if (reg != machine.sp || value.kind != VALUE_CFA || value.offset)
			rule_builder_add_save(draft, reg, value);
	}
	return is_signal ? RULE_SIGNAL : RULE_STEP;
}

static Dwarf_Frame *find_frame(struct cfi *cfi, uint64_t address)
{
	Dwarf_Frame *frame;

	return cfi && !dwarf_cfi_addrframe(cfi->table, address, &frame) ? frame : NULL;
}

bool cfi_covers(struct cfi *cfi, uint64_t address)
{
	AUTO(free) Dwarf_Frame *frame = find_frame(cfi, address);

	return frame;
}

static bool find_row(struct cfi *cfi, uint64_t address, Dwarf_Addr *ret_start, Dwarf_Addr *ret_end)
{
	AUTO(free) Dwarf_Frame *frame = find_frame(cfi, address);

	return frame && dwarf_frame_info(frame, ret_start, ret_end, NULL) >= 0 && *ret_start <= address &&
	       address < *ret_end;
}

/*
 * After DW_CFA_restore_state, libdw gives the start of the row that was remembered, which is before an
 * epilogue. Its ends are right, so the true start is the last end on the way from there.
 */
struct address_range cfi_row(struct cfi *cfi, uint64_t address)
{
	Dwarf_Addr start, end, ignored, next;

	if (!find_row(cfi, address, &start, &end))
		return (struct address_range){ 0 };
	for (int rows = 0; rows < MAX_EPILOGUE_ROWS && find_row(cfi, start, &ignored, &next); rows++) {
		if (next > address)
			return (struct address_range){ start, end - start };
		start = next;
	}
	return (struct address_range){ address, end - address };
}

bool cfi_rule(struct cfi *cfi, uint64_t address, struct rule_builder *ret)
{
	AUTO(free) Dwarf_Frame *frame = find_frame(cfi, address);

	if (!frame)
		return false;
	rule_builder_begin(ret, RULE_NONE);
	ret->kind = read_frame(frame, ret);
	if (ret->kind == RULE_NONE || ret->kind == RULE_OUTERMOST)
		rule_builder_begin(ret, ret->kind);
	return true;
}

uint64_t cfi_last_entry(struct cfi *cfi, uint64_t address)
{
	return cfi ? cfi_index_find(&cfi->index, address).last : 0;
}

struct address_range cfi_gap(struct cfi *cfi, uint64_t address)
{
	struct cfi_neighbours around =
		cfi ? cfi_index_find(&cfi->index, address) : (struct cfi_neighbours){ 0, UINT64_MAX };
	uint64_t covered = around.last, start = around.last ? address : 0;

	/* libdw does not say where an entry ends. */
	while (start > covered + 1) {
		uint64_t middle = covered + (start - covered) / 2;

		*(cfi_covers(cfi, middle) ? &covered : &start) = middle;
	}
	return (struct address_range){ start, around.next - start };
}
