#include "daemon/worker/arch/machine.h"

#include <elf.h>

enum {
	X0,
	X1,
	X2,
	X8 = 8,
	X16 = 16,
	X29 = 29,
	X30,
	SP,
	PC
};

const struct machine machine = {
	.elf_machine = EM_AARCH64,
	.register_count = PC + 1,
	.sp = SP,
	.pc = PC,
	.frame_pointer = X29,
	.link = X30,
	.alignment = 4,
	.callee_saved = 0xfffULL << 19,
	.syscall_number = X8,
	.syscall_code = { 0x01, 0x00, 0x00, 0xd4 },
	.syscall_size = 4,
	.clone_signs = 1 << X0 | 1 << X1,
	.clone = 220,
	.clone3 = 435,
	.go_old_sp = X2,
	.relative_relocation = R_AARCH64_RELATIVE,
	.indirect_relocation = R_AARCH64_IRELATIVE,
};

#define SIZE 4
#define NOP 0xd503201f
#define SVC 0xd4000001
#define BR_X17 0xd61f0220
#define MOV_X8(number) (0xd2800008 | (number) << 5)
#define LONGEST_STUB 8 /* instructions */

/* The instruction at a distance from the cursor, in instructions; or 0, which is no instruction. */
static uint32_t word_at(struct cursor code, ptrdiff_t distance)
{
	code.offset += distance * SIZE;
	return code.offset < code.size ? cursor_uint(&code, SIZE) : 0;
}

static uint32_t field(uint32_t word, unsigned shift, unsigned width)
{
	return word >> shift & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned shift, unsigned width)
{
	return (int32_t)(word << (32 - shift - width)) >> (32 - width);
}

/* In most operands, number 31 is the zero register, and not sp. */
static uint8_t unless_zero(uint32_t reg)
{
	return reg == SP ? NO_REGISTER : reg;
}

static void set_move(struct instruction *insn, uint8_t to, uint8_t from, int64_t offset)
{
	insn->move = (typeof(insn->move)){ to, from, offset };
	insn->written |= register_bit(to);
}

static bool decode_transfer(uint32_t word, uint64_t address, struct instruction *insn)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		insn->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		insn->target = address + SIZE * signed_field(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		insn->flow = FLOW_BRANCH;
		insn->target = address + SIZE * signed_field(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		insn->flow = FLOW_BRANCH;
		insn->target = address + SIZE * signed_field(word, 5, 14);
	} else if ((word & 0xfe9f0000) == 0xd61f0000 && field(word, 21, 2) < 3) { /* br, blr, ret */
		insn->flow = (enum flow[]){ FLOW_JUMP, FLOW_CALL, FLOW_RETURN }[field(word, 21, 2)];
	} else if (word == SVC) {
		insn->is_syscall = true;
		insn->written = register_bit(X0);
	} else if (word >> 24 == 0xd4) { /* brk and other exceptions */
		insn->flow = FLOW_TRAP;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		insn->written = register_bit(unless_zero(field(word, 0, 5)));
	} else {
		/* Hints, barriers and msr. A walk takes any signature off a return address. */
		insn->flow = word == NOP ? FLOW_PADDING : FLOW_NEXT;
		return (word & 0xffe00000) == 0xd5000000;
	}
	if (insn->flow == FLOW_CALL)
		insn->written = register_bit(X30);
	return true;
}

static void set_access(struct instruction *insn, uint32_t word, uint8_t second, bool is_load, int32_t offset)
{
	insn->access = (typeof(insn->access)){
		field(word, 5, 5), { unless_zero(field(word, 0, 5)), second }, is_load, offset
	};
}

/* ldp and stp */
static void decode_pair(uint32_t word, struct instruction *insn)
{
	bool is_vector = field(word, 26, 1), is_load = field(word, 22, 1), updates = field(word, 23, 1);
	bool is_post_index = field(word, 23, 2) == 1;
	uint8_t base = field(word, 5, 5), second = unless_zero(field(word, 10, 5));
	int32_t offset = signed_field(word, 15, 7) * (4 << (is_vector ? word >> 30 : word >> 31));

	if (!is_vector && is_load)
		insn->written = register_bit(unless_zero(field(word, 0, 5))) | register_bit(second);
	if (!is_vector && word >> 30 == 2)
		set_access(insn, word, second, is_load, is_post_index ? 0 : offset);
	if (updates)
		set_move(insn, base, base, offset);
}

/* ldr, str and the atomic operations */
static void decode_single(uint32_t word, struct instruction *insn)
{
	bool is_vector = field(word, 26, 1), is_scaled = field(word, 24, 1);
	bool has_offset = is_scaled || !field(word, 21, 1), is_atomic = !has_offset && !field(word, 10, 2);
	bool updates = has_offset && !is_scaled && field(word, 10, 1);
	uint32_t operation = field(word, 22, 2);
	bool is_whole = !is_vector && word >> 30 == 3, is_prefetch = is_whole && operation == 2;
	uint8_t base = field(word, 5, 5);
	int32_t offset = is_scaled ? (int32_t)field(word, 10, 12) * WORD : signed_field(word, 12, 9);

	if (!is_vector && (is_atomic || (operation && !is_prefetch)))
		insn->written = register_bit(unless_zero(field(word, 0, 5)));
	if (is_whole && has_offset && operation < 2)
		set_access(insn, word, NO_REGISTER, operation, updates && !field(word, 11, 1) ? 0 : offset);
	if (updates)
		set_move(insn, base, base, offset);
}

static void decode_memory(uint32_t word, struct instruction *insn)
{
	uint8_t first = unless_zero(field(word, 0, 5));

	if ((word & 0x3a000000) == 0x28000000)
		decode_pair(word, insn);
	else if ((word & 0x3a000000) == 0x38000000)
		decode_single(word, insn);
	else if ((word & 0xbe000000) == 0x0c000000) /* structures of vectors, which may move their base */
		insn->written = field(word, 23, 1) ? register_bit(field(word, 5, 5)) : 0;
	else if ((word & 0x3f000000) == 0x08000000) /* exclusive, ordered and compare-and-swap */
		insn->written = register_bit(unless_zero(field(word, 16, 5))) |
				(field(word, 22, 1)
					 ? register_bit(first) | register_bit(unless_zero(field(word, 10, 5)))
					 : 0);
	else if (!field(word, 26, 1))
		insn->written = register_bit(first);
}

static void decode_with_constant(uint32_t word, struct instruction *insn)
{
	uint8_t to = field(word, 0, 5);
	int64_t number = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
	bool is_add = (word & 0x1f000000) == 0x11000000, is_logic = (word & 0x1f800000) == 0x12000000;
	bool may_be_sp = (is_add && !field(word, 29, 1)) || (is_logic && field(word, 29, 2) != 3);

	insn->written = register_bit(may_be_sp ? to : unless_zero(to));
	if ((word & 0xbf800000) == 0x91000000) /* add and sub, of whole registers */
		set_move(insn, to, field(word, 5, 5), field(word, 30, 1) ? -number : number);
	else if ((word & 0x7fe00000) == 0x52800000) /* mov */
		set_move(insn, unless_zero(to), NO_REGISTER, field(word, 5, 16));
}

bool machine_decode(struct cursor code, uint64_t address, struct instruction *ret)
{
	uint32_t word = word_at(code, 0), to = field(word, 0, 5);

	*ret = (struct instruction){ .size = SIZE, NO_EFFECTS };
	if ((word & 0x1c000000) == 0x14000000)
		return decode_transfer(word, address, ret);
	if ((word & 0x0a000000) == 0x08000000)
		decode_memory(word, ret);
	else if ((word & 0x1c000000) == 0x10000000)
		decode_with_constant(word, ret);
	else if ((word & 0x7fffffe0) == 0x2a1f03e0) /* mov of zero */
		set_move(ret, unless_zero(to), NO_REGISTER, 0);
	else if ((word & 0x3fe00000) == 0x0b200000) /* add and sub of an extended register */
		ret->written = register_bit(to);
	else if ((word & 0x0e000000) == 0x0a000000) /* others on registers; ccmp has flags in that field */
		ret->written = (word & 0x1fe00000) == 0x1a400000 ? 0 : register_bit(unless_zero(to));
	else if ((word & 0x5f20fc00) == 0x1e200000 ||
		 (word & 0xbfe0ec00) == 0x0e002c00) /* fcvt, fmov, umov */
		ret->written = register_bit(unless_zero(to));
	else /* The rest of floating point and SIMD leaves general registers alone. SVE is not known. */
		return (word & 0x0e000000) == 0x0e000000;
	return true;
}

/* Each stub is adrp x16; ldr x17, [x16, #n]; and soon br x17. The one that calls the loader first pushes. */
bool machine_plt_stub(struct cursor section, uint64_t section_address, uint64_t address, struct plt_stub *ret)
{
	section.offset = (address - section_address) / SIZE * SIZE;

	int first = 0;
	struct plt_stub stub = { 0 };
	bool calls_loader = false;

	while (first > -LONGEST_STUB && word_at(section, first - 1) && word_at(section, first - 1) != BR_X17)
		first--;
	while (first <= 0 && word_at(section, first) == NOP)
		first++;
	if (first > 0)
		return false;
	stub.start = section_address + section.offset + first * SIZE;
	for (int i = first; i < first + LONGEST_STUB; i++) {
		uint32_t word = word_at(section, i), next = word_at(section, i + 1);
		uint64_t page = (stub.start + (i - first) * SIZE) & ~0xfffULL;

		if ((word & 0xffc003e0) == 0xa98003e0) { /* stp to sp, which it lowers */
			calls_loader = true;
			stub.pushed = i < 0 ? -WORD * signed_field(word, 15, 7) : 0;
		} else if ((word & 0x9f00001f) == (0x90000000 | X16) && (next & 0xffc003ff) == 0xf9400211 &&
			   !calls_loader) {
			stub.slot = page + (signed_field(word, 5, 19) * 4 + field(word, 29, 2)) * 4096 +
				    field(next, 10, 12) * WORD;
		} else if (word == BR_X17) {
			*ret = stub;
			return true;
		}
	}
	return false;
}

bool machine_is_signal_return(struct cursor code)
{
	/* A caller's frame is looked up one byte before its return address. */
	code.offset += code.offset % SIZE == SIZE - 1;
	for (int back = 0; back <= 2; back++) {
		if (word_at(code, -back) == MOV_X8(139) && word_at(code, 1 - back) == SVC)
			return true;
	}
	return false;
}

/* sp points at a siginfo_t and a ucontext_t, whose registers are in the order of their numbers. */
void machine_signal_rule(struct rule_builder *ret)
{
	const int registers_offset = 128 + 176 + WORD;

	rule_builder_begin(ret, RULE_SIGNAL);
	ret->return_register = PC;
	ret->cfa = rule_builder_value(VALUE_REGISTER, SP, 0);
	for (int reg = 0; reg <= PC; reg++)
		rule_builder_add_save(ret, reg,
				      rule_builder_value(VALUE_AT_CFA, 0, registers_offset + WORD * reg));
}

size_t machine_after_clone(struct cursor code)
{
	struct instruction insn;

	for (int back = 1; back < MACHINE_NEIGHBOURHOOD / SIZE / 2; back++) {
		uint32_t number = word_at(code, -back - 1);
		struct cursor previous = code;

		if (word_at(code, -back) == SVC)
			return number == MOV_X8(machine.clone) || number == MOV_X8(machine.clone3)
				       ? back * SIZE + 1
				       : 0;
		previous.offset -= back * SIZE;
		if (!machine_decode(previous, 0, &insn) || !instruction_keeps_clone_signs(&insn))
			break;
	}
	return 0;
}

bool machine_next_sp_use(struct cursor *code, struct sp_use *ret)
{
	while (cursor_left(code) >= SIZE) {
		uint32_t word = cursor_uint(code, SIZE), first = field(word, 0, 5),
			 second = field(word, 5, 5);
		bool is_move = (word & 0xfffffc00) == 0x91000000;

		if (is_move && first == SP)
			*ret = (struct sp_use){ .kind = SP_SET, .reg = second };
		else if (is_move && second == SP)
			*ret = (struct sp_use){ .kind = SP_COPIED, .reg = first };
		else if ((word & 0xffc00000) == 0xf9000000 && second == SP)
			*ret = (struct sp_use){ .kind = SP_STORE,
						.reg = first,
						.offset = field(word, 10, 12) * WORD };
		else
			continue;
		ret->end = code->offset;
		return true;
	}
	return false;
}
