#include "daemon/worker/arch/machine.h"

#include "daemon/worker/arch/zydis_x86_64.h"

#include <elf.h>

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP
};

const struct machine machine = {
	.elf_machine = EM_X86_64,
	.register_count = RIP + 1,
	.sp = RSP,
	.pc = RIP,
	.frame_pointer = RBP,
	.link = NO_REGISTER,
	.alignment = 1,
	.callee_saved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
	.syscall_number = RAX,
	.syscall_code = { 0x0f, 0x05 },
	.syscall_size = 2,
	.clone_signs = 1 << RAX | 1 << RSI,
	.clone = 56,
	.clone3 = 435,
	.go_old_sp = RDX,
	.relative_relocation = R_X86_64_RELATIVE,
	.indirect_relocation = R_X86_64_IRELATIVE,
};

#define PLT_ALIGNMENT 16

static uint8_t whole_register(const ZydisDecodedOperand *operand)
{
	bool is_whole = operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 8 * WORD;

	return is_whole ? x86_register(operand->reg.value) : NO_REGISTER;
}

/* The register of an operand that is plainly a register plus a constant, or NO_REGISTER. */
static uint8_t plain_base(const struct x86 *x86, const ZydisDecodedOperand *operand)
{
	bool is_plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.index &&
			x86->insn.address_width == 8 * WORD &&
			!(x86->insn.attributes & ZYDIS_ATTRIB_HAS_SEGMENT);

	return is_plain ? x86_register(operand->mem.base) : NO_REGISTER;
}

static void set_move(struct instruction *insn, uint8_t to, uint8_t from, int64_t offset)
{
	insn->move = (typeof(insn->move)){ to, from, offset };
}

static void set_access(struct instruction *insn, uint8_t base, int32_t offset, uint8_t reg, bool is_load)
{
	insn->access = (typeof(insn->access)){ base, { reg, NO_REGISTER }, is_load, offset };
}

static void read_mov(const struct x86 *x86, struct instruction *insn)
{
	const ZydisDecodedOperand *to = &x86->operands[0], *from = &x86->operands[1];

	/* musl clears eax, and then puts a system call's number in al. */
	if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		set_move(insn, x86_register(to->reg.value), NO_REGISTER, from->imm.value.s);
	else if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
		set_access(insn, plain_base(x86, to), to->mem.disp.value, whole_register(from), false);
	else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
		set_access(insn, plain_base(x86, from), from->mem.disp.value, whole_register(to), true);
	else if (whole_register(from) != NO_REGISTER)
		set_move(insn, whole_register(to), whole_register(from), 0);
}

static void read_effects(const struct x86 *x86, struct instruction *insn)
{
	const ZydisDecodedOperand *to = &x86->operands[0], *from = &x86->operands[1];
	int width = x86->insn.operand_width / 8;

	switch (x86->insn.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		set_access(insn, RSP, -width, whole_register(to), false);
		set_move(insn, RSP, RSP, -width);
		break;
	case ZYDIS_MNEMONIC_POP:
		if (whole_register(to) == RSP)
			break;
		set_access(insn, RSP, 0, whole_register(to), true);
		/* fall through */
	case ZYDIS_MNEMONIC_POPFQ:
		set_move(insn, RSP, RSP, width);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		set_access(insn, RBP, 0, RBP, true);
		set_move(insn, RSP, RBP, WORD);
		break;
	case ZYDIS_MNEMONIC_MOV:
		read_mov(x86, insn);
		break;
	case ZYDIS_MNEMONIC_LEA:
		if (plain_base(x86, from) != NO_REGISTER)
			set_move(insn, whole_register(to), plain_base(x86, from), from->mem.disp.value);
		break;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			set_move(insn, whole_register(to), whole_register(to),
				 x86->insn.mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s
									  : -from->imm.value.s);
		break;
	case ZYDIS_MNEMONIC_XOR:
		if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && from->type == to->type &&
		    to->reg.value == from->reg.value && width >= 4)
			set_move(insn, x86_register(to->reg.value), NO_REGISTER, 0);
		break;
	case ZYDIS_MNEMONIC_SYSCALL:
		insn->is_syscall = true;
		insn->written |= register_bit(RAX);
		break;
	default:
		break;
	}
}

static void describe(const struct x86 *x86, struct instruction *ret)
{
	*ret = (struct instruction){
		.size = x86->insn.length, .flow = x86_flow(x86), .target = x86_target(x86), NO_EFFECTS
	};
	if (ret->flow == FLOW_CALL || ret->flow == FLOW_RETURN)
		return;
	ret->written = x86_written(x86);
	read_effects(x86, ret);
}

bool machine_decode(struct cursor code, uint64_t address, struct instruction *ret)
{
	struct x86 x86;

	if (!x86_decode(code, address, &x86))
		return false;
	describe(&x86, ret);
	return true;
}

/*
 * Stubs take 16 bytes, or 8 if they only jump. The one that calls the loader is known by pushing from memory,
 * and by then the loader's two arguments are on the stack, however many of them its own caller pushed.
 */
bool machine_plt_stub(struct cursor section, uint64_t section_address, uint64_t address, struct plt_stub *ret)
{
	size_t position = address - section_address, at = position / PLT_ALIGNMENT * PLT_ALIGNMENT;
	struct plt_stub stub = { .start = section_address + at };
	bool calls_loader = false, has_jumped = false;
	uint32_t pushed = 0;
	struct instruction insn;
	struct x86 x86;

	for (size_t end = MIN(at + PLT_ALIGNMENT, section.size); at < end; at += insn.size) {
		section.offset = at;
		if (!x86_decode(section, section_address + at, &x86))
			return false;
		describe(&x86, &insn);

		int64_t growth = instruction_growth(&insn);

		if (insn.flow == FLOW_CALL || (!growth && insn.written & register_bit(RSP)))
			return false;
		if (has_jumped && at % WORD == 0) {
			if (position < at)
				break;
			stub = (struct plt_stub){ .start = section_address + at };
			has_jumped = false;
		}
		calls_loader |= growth && x86_rip_operand(&x86);
		has_jumped |= insn.flow == FLOW_JUMP;
		if (insn.flow == FLOW_JUMP && x86_rip_operand(&x86) && !calls_loader)
			stub.slot = x86_rip_operand(&x86);
		pushed += growth;
		stub.pushed += at + insn.size <= position ? growth : 0;
	}
	stub.pushed += calls_loader ? 2 * WORD - pushed : 0;
	*ret = stub;
	return has_jumped;
}

static bool has_bytes(struct cursor code, ptrdiff_t distance, const char *bytes, size_t size)
{
	size_t at = code.offset + distance;

	return at < code.size && size <= code.size - at && memcmp(code.data + at, bytes, size) == 0;
}

#define HAS(code, distance, bytes) has_bytes(code, distance, bytes, sizeof(bytes) - 1)

bool machine_is_signal_return(struct cursor code)
{
	/*
	 * One byte before it, as a caller's address; at the mov; at the syscall; and after that, while in the
	 * kernel.
	 */
	static const int distances[] = { -1, 0, 7, 9 };

	for (size_t i = 0; i < ARRAY_LEN(distances); i++) {
		if (HAS(code, -distances[i], "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"))
			return true;
	}
	return false;
}

/* sp points at the ucontext_t that the kernel pushed. */
void machine_signal_rule(struct rule_builder *ret)
{
	static const uint8_t saved[] = { R8,  R9,  R10, R11, R12, R13, R14, R15, RDI,
					 RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP };
	const int registers_offset = 40;

	rule_builder_begin(ret, RULE_SIGNAL);
	ret->return_register = RIP;
	ret->cfa = rule_builder_value(VALUE_REGISTER, RSP, 0);
	for (size_t i = 0; i < ARRAY_LEN(saved); i++)
		rule_builder_add_save(ret, saved[i],
				      rule_builder_value(VALUE_AT_CFA, 0, registers_offset + WORD * i));
}

size_t machine_after_clone(struct cursor code)
{
	for (ptrdiff_t back = 0; back < MACHINE_NEIGHBOURHOOD / 2; back++) {
		/* mov $clone or $clone3, %eax; syscall */
		if (!HAS(code, -back, "\x0f\x05") ||
		    (!HAS(code, -back - 5, "\xb8\x38\0\0\0") && !HAS(code, -back - 5, "\xb8\xb3\x01\0\0")))
			continue;

		struct cursor next = code;
		struct instruction insn;

		for (next.offset = code.offset - back + 2; next.offset < code.offset;
		     next.offset += insn.size) {
			if (!machine_decode(next, 0, &insn) || !instruction_keeps_clone_signs(&insn))
				return 0;
		}
		return back + 1;
	}
	return 0;
}

static bool read_sp_use(const struct x86 *x86, struct sp_use *use)
{
	const ZydisDecodedOperand *to = &x86->operands[0], *from = &x86->operands[1];
	bool is_mov = x86->insn.mnemonic == ZYDIS_MNEMONIC_MOV;

	if (x86->insn.mnemonic == ZYDIS_MNEMONIC_AND && whole_register(to) == RSP)
		*use = (struct sp_use){ .kind = SP_SET, .reg = NO_REGISTER };
	else if (is_mov && whole_register(to) == RSP)
		*use = (struct sp_use){ .kind = SP_SET, .reg = whole_register(from) };
	else if (is_mov && whole_register(from) == RSP && whole_register(to) != NO_REGISTER)
		*use = (struct sp_use){ .kind = SP_COPIED, .reg = whole_register(to) };
	else if (is_mov && plain_base(x86, to) == RSP && whole_register(from) != NO_REGISTER)
		*use = (struct sp_use){ .kind = SP_STORE,
					.reg = whole_register(from),
					.offset = to->mem.disp.value };
	else
		return false;
	return true;
}

bool machine_next_sp_use(struct cursor *code, struct sp_use *ret)
{
	for (struct x86 x86; x86_decode(*code, 0, &x86);) {
		code->offset += x86.insn.length;
		if (read_sp_use(&x86, ret)) {
			ret->end = code->offset;
			return true;
		}
	}
	return false;
}
