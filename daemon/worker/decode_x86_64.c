#include "daemon/worker/decode.h"

#include <capstone/capstone.h>
#include <dlfcn.h>

#define LONGEST_INSTRUCTION 15
#define SWITCH_REACH 8 /* instructions from the load of a table's entry to the jump */

enum {
	SINCE_TABLE_LOAD /* in the decoder's memory: counts down from SWITCH_REACH */
};

enum {
	VEX2 = 0xc5,
	VEX3 = 0xc4,
	EVEX = 0x62,
	NOTRACK = 0x3e
};

#define CAPSTONE_FUNCTIONS(F) F(disasm_iter) F(insn_group) F(malloc) F(open) F(option) F(regs_access)
#define MEMBER(name) typeof(cs_##name) *name;
#define LOAD(name) is_loaded = is_loaded && (capstone.name = dlsym(library, "cs_" #name));

static struct {
	CAPSTONE_FUNCTIONS(MEMBER)
} capstone;
static csh handle;
static cs_insn *current;

void decoder_load(void)
{
	AUTO(free) char *name = str_format("libcapstone.so.%d", CS_API_MAJOR);
	void *library = dlopen(name, RTLD_NOW);
	bool is_loaded = library;

	CAPSTONE_FUNCTIONS(LOAD)
	if (is_loaded && capstone.open(CS_ARCH_X86, CS_MODE_64, &handle) == CS_ERR_OK &&
	    capstone.option(handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
		current = capstone.malloc(handle);
}

bool decoder_is_loaded(void)
{
	return current;
}

bool decoder_is_nop(struct cursor code)
{
	uint8_t first = cursor_uint(&code, 1);

	return first == 0x90 || (first == 0x0f && cursor_uint(&code, 1) == 0x1f);
}

static void skip_operand(struct cursor *code)
{
	uint8_t modrm = cursor_uint(code, 1), mode = modrm >> 6, base = modrm & 7;

	if (mode != 3 && base == 4)
		base = cursor_uint(code, 1) & 7;
	cursor_bytes(code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* capstone 4 lacks much of AVX-512. Only the length matters, and that follows from the encoding. */
static size_t vector_size(struct cursor code)
{
	uint8_t escape = cursor_uint(&code, 1);

	if (escape != VEX2 && escape != VEX3 && escape != EVEX)
		return 0;

	uint8_t first = cursor_uint(&code, 1), table = escape == VEX2 ? 1 : first & (escape == EVEX ? 7 : 31);

	cursor_bytes(&code, escape == VEX2 ? 0 : escape == VEX3 ? 1 : 2);

	uint8_t opcode = cursor_uint(&code, 1);

	if (table != 1 || opcode != 0x77) /* vzeroupper has no operand */
		skip_operand(&code);
	if (table == 3 || (table == 1 && opcode && strchr("\x70\x71\x72\x73\xc2\xc4\xc5\xc6", opcode)))
		cursor_bytes(&code, 1);
	return code.failed ? 0 : code.offset;
}

/* Nor does it know rdpkru, wrpkru, or the shadow stack's rdssp and incssp. */
static size_t system_size(const uint8_t *bytes, size_t left)
{
	size_t rex = left > 1 && (bytes[1] & 0xf0) == 0x40;

	if (left >= 3 && bytes[0] == 0x0f && bytes[1] == 0x01 && bytes[2] >= 0xc0)
		return 3;
	if (left >= 4 + rex && bytes[0] == 0xf3 && bytes[1 + rex] == 0x0f &&
	    (bytes[2 + rex] == 0x1e || bytes[2 + rex] == 0xae) && bytes[3 + rex] >= 0xc0)
		return 4 + rex;
	return 0;
}

static enum flow flow_of(const cs_insn *insn)
{
	switch (insn->id) {
	case X86_INS_RET:
		return FLOW_RETURN;
	case X86_INS_JMP:
		return FLOW_JUMP;
	case X86_INS_CALL:
		return FLOW_CALL;
	case X86_INS_NOP:
		return FLOW_PADDING;
	case X86_INS_INT3:
	case X86_INS_HLT:
	case X86_INS_UD2:
		return FLOW_TRAP;
	default:
		return capstone.insn_group(handle, insn, X86_GRP_BRANCH_RELATIVE) ? FLOW_BRANCH : FLOW_NEXT;
	}
}

/* The kernel refuses a lock and the segments that 64-bit code ignores. Stepping a system call is unwise. */
static bool is_refused(const cs_insn *insn)
{
	for (const uint8_t *byte = insn->bytes;
	     *byte && strchr("\xf0\xf2\xf3\x26\x2e\x36\x3e\x64\x65\x66\x67", *byte); byte++)
		if (strchr("\xf0\x26\x2e\x36\x3e", *byte))
			return true;
	return capstone.insn_group(handle, insn, X86_GRP_INT) ||
	       capstone.insn_group(handle, insn, X86_GRP_PRIVILEGE) || insn->id == X86_INS_XBEGIN ||
	       insn->id == X86_INS_UD2;
}

static bool keeps_stack(const cs_insn *insn)
{
	cs_regs read, written;
	uint8_t read_count, written_count;

	if (capstone.regs_access(handle, insn, read, &read_count, written, &written_count))
		return false;
	while (written_count--)
		if (written[written_count] == X86_REG_RSP)
			return false;
	return true;
}

/* A switch loads an offset from a table and adds it to the table's address, or jumps through the table. */
static bool is_switch(struct decoder *decoder, const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *last = &x86->operands[x86->op_count ? x86->op_count - 1 : 0];
	const x86_op_mem *memory = x86->op_count && last->type == X86_OP_MEM ? &last->mem : NULL;
	bool is_indexed = memory && memory->index != X86_REG_INVALID;
	uint64_t *since_load = &decoder->memory[SINCE_TABLE_LOAD];

	if (insn->id == X86_INS_CDQE ||
	    (is_indexed && (insn->id == X86_INS_MOVSXD || (insn->id == X86_INS_MOV && memory->scale == 8 &&
							   memory->base == X86_REG_INVALID))))
		*since_load = SWITCH_REACH;
	else if (*since_load)
		--*since_load;
	if (insn->id != X86_INS_JMP || last->type == X86_OP_IMM)
		return false;
	return insn->bytes[0] == NOTRACK ||
	       (memory ? is_indexed && memory->base == X86_REG_INVALID : *since_load);
}

static void describe(struct decoder *decoder, const cs_insn *insn, struct decoded *ret)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *operands = x86->operands;

	ret->size = insn->size;
	ret->flow = flow_of(insn);
	ret->is_refused = is_refused(insn);
	ret->keeps_stack = keeps_stack(insn);
	ret->is_switch = is_switch(decoder, insn);
	if ((ret->flow == FLOW_JUMP || ret->flow == FLOW_BRANCH || ret->flow == FLOW_CALL) &&
	    operands[0].type == X86_OP_IMM)
		ret->target = operands[0].imm;
	for (const cs_x86_op *operand = operands; operand < operands + x86->op_count; operand++)
		if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
			ret->loaded = insn->address + insn->size + operand->mem.disp;
	if (insn->id == X86_INS_MOV && operands[0].type == X86_OP_REG && operands[1].type == X86_OP_IMM)
		ret->loaded = operands[1].imm;

	if (ret->flow == FLOW_RETURN)
		ret->class = CLASS_RETURN;
	else if (ret->target || (ret->flow == FLOW_PADDING && insn->size == 1))
		ret->class = CLASS_JUMP;
	else if (insn->id == X86_INS_PUSH && operands[0].type == X86_OP_REG)
		ret->class = CLASS_PUSH;
}

bool decoder_next(struct decoder *decoder, struct cursor code, uint64_t address, struct decoded *ret)
{
	size_t left = MIN(cursor_left(&code), LONGEST_INSTRUCTION);
	const uint8_t *bytes = cursor_bytes(&code, left);

	if (!current || !bytes)
		return false;

	/* Some kernels take a vector instruction for the jump that has the same opcode. */
	*ret = (struct decoded){ .address = address, .is_refused = true, .keeps_stack = true };
	ret->size = vector_size(cursor_over(bytes, left)) ?: system_size(bytes, left);
	if (ret->size) {
		ret->is_marker = ret->size == 4 && memcmp(bytes, "\xf3\x0f\x1e\xfa", 4) == 0;
		return true;
	}
	if (!capstone.disasm_iter(handle, &bytes, &left, &address, current))
		return false;
	describe(decoder, current, ret);
	return true;
}
