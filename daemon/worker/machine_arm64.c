#include "daemon/worker/machine.h"

#include <elf.h>

enum {
	X2 = 2,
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

/* The instruction so many after the place, or 0, which is none. */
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

static bool decode_transfer(uint32_t word, uint64_t address, struct instruction *insn)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		insn->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		insn->target = address + SIZE * signed_field(word, 0, 26);
	} else if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		insn->flow = FLOW_BRANCH;
		insn->target = address + SIZE * signed_field(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		insn->flow = FLOW_BRANCH;
		insn->target = address + SIZE * signed_field(word, 5, 14);
	} else if ((word & 0xff9ffc1f) == 0xd61f0000 && field(word, 21, 2) < 3) { /* br, blr, ret */
		insn->flow = (enum flow[]){ FLOW_JUMP, FLOW_CALL, FLOW_RETURN }[field(word, 21, 2)];
	} else {
		return (word & 0xfffff01f) == NOP; /* and other hints */
	}
	return true;
}

/* stp a, b, [sp, #-n]! and ldp a, b, [sp], #n */
static bool decode_pair(uint32_t word, struct instruction *insn)
{
	bool pushes = (word & 0xffc003e0) == 0xa98003e0;

	insn->growth = -WORD * signed_field(word, 15, 7);
	insn->pushed[0] = pushes ? field(word, 0, 5) : NO_REGISTER;
	insn->pushed[1] = pushes ? field(word, 10, 5) : NO_REGISTER;
	return pushes || (word & 0xffc003e0) == 0xa8c003e0;
}

bool machine_decode(struct cursor code, uint64_t address, struct instruction *ret)
{
	uint32_t word = word_at(code, 0);

	*ret = (struct instruction){ .size = SIZE, .pushed = { NO_REGISTER, NO_REGISTER } };
	if ((word & 0x1c000000) == 0x14000000)
		return decode_transfer(word, address, ret);
	if ((word & 0x3a000000) == 0x28000000)
		return decode_pair(word, ret);
	/* Arithmetic with a constant. With flags, or in a move, register 31 is zero and not sp. */
	if ((word & 0x1c000000) == 0x10000000)
		return field(word, 0, 5) != SP || (word & 0x3f000000) == 0x31000000;
	/* Loads and stores at a plain offset; logic and arithmetic of shifted registers. */
	return (word & 0x3b000000) == 0x39000000 || (word & 0x1f000000) == 0x0a000000 ||
	       (word & 0x1f200000) == 0x0b000000;
}

/* Each stub is adrp x16; ldr x17, [x16, #n]; and soon br x17. The one that calls the loader first pushes. */
bool machine_plt_stub(struct cursor section, uint64_t section_address, uint64_t address, struct plt_stub *ret)
{
	section.offset = (address - section_address) / SIZE * SIZE;

	int first = 0;
	struct plt_stub stub = { 0 };
	struct instruction insn;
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

		if (decode_pair(word, &insn)) {
			calls_loader = true;
			stub.pushed = i < 0 ? insn.growth : 0;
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
	/* A caller's place is one byte before its return address. */
	code.offset += code.offset % SIZE == SIZE - 1;
	for (int back = 0; back <= 2; back++) {
		if (word_at(code, -back) == MOV_X8(139) && word_at(code, 1 - back) == SVC)
			return true;
	}
	return false;
}

/* sp points at a siginfo_t and a ucontext_t, whose registers are in the order of their numbers. */
void machine_signal_rule(struct rule_draft *ret)
{
	const int registers_offset = 128 + 176 + WORD;

	draft_begin(ret, RULE_SIGNAL);
	ret->return_register = PC;
	ret->cfa = draft_value(VALUE_REGISTER, SP, 0);
	for (int reg = 0; reg <= PC; reg++)
		draft_add_save(ret, reg, draft_value(VALUE_AT_CFA, 0, registers_offset + WORD * reg));
}

size_t machine_after_clone(struct cursor code)
{
	struct instruction insn;

	for (int back = 1; back < MACHINE_NEIGHBOURHOOD / SIZE / 2; back++) {
		uint32_t number = word_at(code, -back - 1);
		struct cursor previous = code;

		if (word_at(code, -back) == SVC)
			return number == MOV_X8(220) || number == MOV_X8(435) ? back * SIZE + 1 : 0;
		previous.offset -= back * SIZE;
		if (!machine_decode(previous, 0, &insn) || insn.growth ||
		    (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH))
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
