#include "daemon/worker/machine.h"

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
	.go_old_sp = RDX,
	.relative_relocation = R_X86_64_RELATIVE,
	.indirect_relocation = R_X86_64_IRELATIVE,
};

#define REX_W 8
#define REX_R 4
#define REX_B 1
#define PLT_ALIGNMENT 16

struct decoder {
	struct cursor code;
	uint8_t rex;
	bool is_16_bit;
	/* From the ModRM byte. */
	uint8_t extension, reg, rm; /* rm is NO_REGISTER for memory */
	bool is_rip_relative;
	int64_t displacement;
};

static uint8_t register_number(unsigned encoded, bool is_extended)
{
	static const uint8_t first[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };

	return is_extended ? R8 + (encoded & 7) : first[encoded & 7];
}

static int64_t read_number(struct decoder *d, size_t size)
{
	uint64_t value = cursor_uint(&d->code, size);

	return size == 1 ? (int8_t)value : size == 4 ? (int32_t)value : (int64_t)value;
}

static void read_operands(struct decoder *d)
{
	uint8_t modrm = cursor_uint(&d->code, 1), mode = modrm >> 6, base = modrm & 7;

	d->extension = modrm >> 3 & 7;
	d->reg = register_number(d->extension, d->rex & REX_R);
	d->rm = mode == 3 ? register_number(base, d->rex & REX_B) : NO_REGISTER;
	d->is_rip_relative = mode == 0 && base == 5;
	if (mode != 3 && base == 4)
		base = cursor_uint(&d->code, 1) & 7;
	d->displacement = read_number(d, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static uint8_t read_opcode(struct decoder *d)
{
	for (;;) {
		uint8_t byte = cursor_uint(&d->code, 1);

		if ((byte & 0xf0) == 0x40) {
			d->rex = byte;
			return cursor_uint(&d->code, 1);
		}
		if (byte != 0x66 && byte != 0x2e && byte != 0x3e && byte != 0x67 && byte != 0xf2 &&
		    byte != 0xf3)
			return byte;
		d->is_16_bit |= byte == 0x66;
	}
}

static bool decode_transfer(struct decoder *d, enum flow flow, size_t size, struct instruction *insn)
{
	int64_t distance = read_number(d, size);

	insn->flow = flow;
	insn->target += d->code.offset + distance;
	return true;
}

/* add, or, adc, sbb, and, sub, xor or cmp, with a constant. */
static bool decode_arithmetic(struct decoder *d, size_t size, struct instruction *insn)
{
	enum {
		ADD = 0,
		SUB = 5
	};

	read_operands(d);

	int64_t number = read_number(d, size);

	if (d->rm != RSP)
		return true;
	insn->growth = d->extension == SUB ? number : -number;
	return d->rex & REX_W && (d->extension == ADD || d->extension == SUB);
}

static bool decode_indirect(struct decoder *d, struct instruction *insn)
{
	enum {
		CALL = 2,
		JUMP = 4,
		PUSH = 6
	};

	read_operands(d);
	insn->flow = d->extension == CALL ? FLOW_CALL : d->extension == JUMP ? FLOW_JUMP : FLOW_NEXT;
	insn->growth = d->extension == PUSH ? WORD : 0;
	return d->extension == CALL || d->extension == JUMP || d->extension == PUSH;
}

static bool decode_two_bytes(struct decoder *d, uint64_t address, struct instruction *insn)
{
	uint8_t opcode = cursor_uint(&d->code, 1);

	if ((opcode & 0xf0) == 0x80) {
		insn->target = address;
		return decode_transfer(d, FLOW_BRANCH, 4, insn);
	}
	read_operands(d);
	insn->flow = opcode == 0x1f ? FLOW_PADDING : FLOW_NEXT;
	return opcode == 0x1f || opcode == 0x1e; /* nop, endbr64 */
}

static bool decode_opcode(struct decoder *d, uint64_t address, struct instruction *insn)
{
	uint8_t opcode = read_opcode(d), named = register_number(opcode, d->rex & REX_B);

	switch (opcode) {
	case 0x0f:
		return decode_two_bytes(d, address, insn);
	case 0x01: /* add, sub, xor, cmp, test and mov, to the second operand */
	case 0x29:
	case 0x31:
	case 0x39:
	case 0x85:
	case 0x89:
	case 0xd1: /* shifts by one */
		read_operands(d);
		return d->rm != RSP;
	case 0x3b: /* cmp, mov and lea, to the first */
	case 0x8b:
	case 0x8d:
		read_operands(d);
		return d->reg != RSP;
	case 0x2d: /* sub and cmp, of rax and a constant */
	case 0x3d:
		read_number(d, 4);
		return true;
	case 0x50 ... 0x57: /* push */
		insn->pushed[0] = named;
		insn->growth = WORD;
		return true;
	case 0x58 ... 0x5f: /* pop */
		insn->growth = -WORD;
		return named != RSP;
	case 0x68: /* push */
		read_number(d, 4);
		insn->growth = WORD;
		return true;
	case 0x70 ... 0x7f:
	case 0xeb:
		insn->target = address;
		return decode_transfer(d, opcode == 0xeb ? FLOW_JUMP : FLOW_BRANCH, 1, insn);
	case 0xe8:
	case 0xe9:
		insn->target = address;
		return decode_transfer(d, opcode == 0xe8 ? FLOW_CALL : FLOW_JUMP, 4, insn);
	case 0x81:
	case 0x83:
		return decode_arithmetic(d, opcode == 0x81 ? 4 : 1, insn);
	case 0x80: /* cmp, shifts, mov and test, with a constant */
	case 0xc1:
	case 0xc6:
	case 0xc7:
	case 0xf6:
		read_operands(d);
		read_number(d, opcode == 0xc7 ? 4 : 1);
		return d->rm != RSP && (opcode < 0xc6 || d->extension == 0);
	case 0xb8 ... 0xbf: /* mov */
		read_number(d, d->rex & REX_W ? 8 : 4);
		return named != RSP;
	case 0x90:
	case 0xc3:
	case 0xcc:
		insn->flow = opcode == 0x90 ? FLOW_PADDING : opcode == 0xc3 ? FLOW_RETURN : FLOW_TRAP;
		return true;
	case 0xff:
		return decode_indirect(d, insn);
	default:
		return false;
	}
}

static bool decode(struct decoder *d, struct cursor code, uint64_t address, struct instruction *ret)
{
	*d = (struct decoder){ .code = cursor_over(code.data + code.offset, MIN(cursor_left(&code), 15)) };
	*ret = (struct instruction){ .pushed = { NO_REGISTER, NO_REGISTER } };

	bool known = decode_opcode(d, address, ret);

	ret->size = d->code.offset;
	return known && !d->code.failed && (!d->is_16_bit || ret->flow == FLOW_PADDING);
}

bool machine_decode(struct cursor code, uint64_t address, struct instruction *ret)
{
	struct decoder decoder;

	return cursor_left(&code) && decode(&decoder, code, address, ret);
}

/*
 * Stubs take 16 bytes, or 8 if they only jump. The one that calls the loader is known by pushing from memory,
 * and by then the loader's two arguments are on the stack, however many of them its own caller pushed.
 */
bool machine_plt_stub(struct cursor section, uint64_t section_address, uint64_t address, struct plt_stub *ret)
{
	size_t place = address - section_address, at = place / PLT_ALIGNMENT * PLT_ALIGNMENT;
	struct plt_stub stub = { .start = section_address + at };
	bool calls_loader = false, has_jumped = false;
	uint32_t pushed = 0;
	struct instruction insn;
	struct decoder d;

	for (size_t end = MIN(at + PLT_ALIGNMENT, section.size); at < end; at += insn.size) {
		section.offset = at;
		if (!decode(&d, section, section_address + at, &insn) || insn.flow == FLOW_CALL)
			return false;
		if (has_jumped && at % WORD == 0) {
			if (place < at)
				break;
			stub = (struct plt_stub){ .start = section_address + at };
			has_jumped = false;
		}
		calls_loader |= insn.growth && d.is_rip_relative;
		has_jumped |= insn.flow == FLOW_JUMP;
		if (insn.flow == FLOW_JUMP && d.is_rip_relative && !calls_loader)
			stub.slot = section_address + at + insn.size + d.displacement;
		pushed += insn.growth;
		stub.pushed += at + insn.size <= place ? insn.growth : 0;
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
	/* Before it, as a caller; at the mov; at the syscall; and after that, while in the kernel. */
	static const int places[] = { -1, 0, 7, 9 };

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		if (HAS(code, -places[i], "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"))
			return true;
	}
	return false;
}

/* sp points at the ucontext_t that the kernel pushed. */
void machine_signal_rule(struct rule_draft *ret)
{
	static const uint8_t saved[] = { R8,  R9,  R10, R11, R12, R13, R14, R15, RDI,
					 RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP };
	const int registers_offset = 40;

	draft_begin(ret, RULE_SIGNAL);
	ret->return_register = RIP;
	ret->cfa = draft_value(VALUE_REGISTER, RSP, 0);
	for (size_t i = 0; i < ARRAY_LEN(saved); i++)
		draft_add_save(ret, saved[i], draft_value(VALUE_AT_CFA, 0, registers_offset + WORD * i));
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
			if (!machine_decode(next, 0, &insn) || insn.growth ||
			    (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH))
				return 0;
		}
		return back + 1;
	}
	return 0;
}

static bool read_sp_use(struct decoder *d, struct sp_use *use)
{
	enum {
		AND = 4,
		SP_ALONE = 0x24
	};

	d->rex = cursor_uint(&d->code, 1);

	uint8_t opcode = cursor_uint(&d->code, 1);
	bool is_at_sp =
		cursor_left(&d->code) > 1 && (d->code.data[2] & 7) == 4 && d->code.data[3] == SP_ALONE;

	read_operands(d);
	if ((d->rex & 0xf8) != 0x40 + REX_W)
		return false;
	if (opcode == 0x83 && d->rm == RSP && d->extension == AND && read_number(d, 1) < 0)
		*use = (struct sp_use){ .kind = SP_SET, .reg = NO_REGISTER };
	else if ((opcode == 0x8b && d->reg == RSP) || (opcode == 0x89 && d->rm == RSP))
		*use = (struct sp_use){ .kind = SP_SET, .reg = opcode == 0x8b ? d->rm : d->reg };
	else if (opcode == 0x89 && d->reg == RSP && d->rm != NO_REGISTER)
		*use = (struct sp_use){ .kind = SP_COPIED, .reg = d->rm };
	else if (opcode == 0x89 && d->rm == NO_REGISTER && is_at_sp && !(d->rex & REX_B))
		*use = (struct sp_use){ .kind = SP_STORE, .reg = d->reg, .offset = d->displacement };
	else
		return false;
	return !d->code.failed;
}

bool machine_next_sp_use(struct cursor *code, struct sp_use *ret)
{
	for (; cursor_left(code); code->offset++) {
		struct decoder decoder = { .code = cursor_over(code->data + code->offset,
							       cursor_left(code)) };

		if (read_sp_use(&decoder, ret)) {
			ret->end = code->offset += decoder.code.offset;
			return true;
		}
	}
	return false;
}
