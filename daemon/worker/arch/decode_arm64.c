/* Every instruction is one word, so bit patterns are enough. The decoder remembers what adrp loaded. */
#include "daemon/worker/arch/decode.h"

#define SP 31
#define GO_TEMPORARY 27 /* through which Go reads a variable */
#define NOP 0xd503201f
/* In the decoder's memory, where no register is. It counts down from SWITCH_REACH. */
#define SINCE_TABLE_BASE 31
#define SWITCH_REACH 5

bool decoder_is_nop(struct cursor code)
{
	return cursor_uint(&code, 4) == NOP;
}

static int64_t signed_field(uint32_t word, unsigned shift, unsigned bits)
{
	return (int64_t)((uint64_t)(word >> shift) << (64 - bits)) >> (64 - bits);
}

static void read_flow(uint32_t word, struct decoded *ret)
{
	int64_t distance = 0;

	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		ret->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		distance = signed_field(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		ret->flow = FLOW_BRANCH;
		distance = signed_field(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		ret->flow = FLOW_BRANCH;
		distance = signed_field(word, 5, 14);
	} else {
		bool is_indirect = (word & 0xfe9f0000) == 0xd61f0000;

		if (is_indirect && word & 1 << 22) /* ret */
			ret->flow = FLOW_RETURN;
		else if (is_indirect) /* blr, br */
			ret->flow = word & 1 << 21 ? FLOW_CALL : FLOW_JUMP;
		else if ((word & 0xffe00000) == 0xd4200000 || word >> 16 == 0) /* brk, udf */
			ret->flow = FLOW_TRAP;
		else if (word == NOP)
			ret->flow = FLOW_PADDING;
		return;
	}
	ret->target = ret->address + 4 * distance;
}

/* A switch takes its own address with adr, and adds an entry of a table to that. */
static void read_address(struct decoder *decoder, uint32_t word, struct decoded *ret)
{
	uint64_t *since_base = &decoder->memory[SINCE_TABLE_BASE];
	unsigned to = word & 31, from = word >> 5 & 31;
	int64_t distance = 4 * signed_field(word, 5, 19) + (word >> 29 & 3);

	*since_base -= *since_base > 0;
	if ((word & 0x9f000000) == 0x10000000) {
		ret->loaded = ret->address + distance;
		*since_base = SWITCH_REACH;
	} else if ((word & 0x3b000000) == 0x18000000) { /* ldr of a literal */
		ret->loaded = ret->address + 4 * signed_field(word, 5, 19);
	} else if ((word & 0x9f000000) == 0x90000000 && to != SP) {
		decoder->memory[to] = (ret->address & ~UINT64_C(0xfff)) + distance * 4096;
	} else if ((word & 0xffc00000) == 0x91000000 && from != SP && decoder->memory[from]) {
		ret->loaded = decoder->memory[from] + (word >> 10 & 0xfff);
		/* It no longer holds a page. */
		if (to != SP)
			decoder->memory[to] = 0;
	} else if ((word & 0xffc00000) == 0xf9400000 && from == GO_TEMPORARY &&
		   decoder->memory[from]) { /* ldr */
		ret->loaded = decoder->memory[from] + 8 * (uint64_t)(word >> 10 & 0xfff);
	}
	ret->is_switch = ret->flow == FLOW_JUMP && !ret->target && *since_base;
}

bool decoder_next(struct decoder *decoder, struct cursor code, uint64_t address, struct decoded *ret)
{
	uint32_t word = cursor_uint(&code, 4);
	bool is_exclusive = (word & 0x3f000000) == 0x08000000, is_exception = word >> 24 == 0xd4;

	*ret = (struct decoded){ .address = address, .size = 4 };
	read_flow(word, ret);
	read_address(decoder, word, ret);
	ret->is_marker = (word & 0xffffff3f) == 0xd503241f; /* bti */
	/* The kernel can neither step nor simulate a branch that checks a signed pointer. */
	ret->is_refused =
		is_exclusive || is_exception || ret->flow == FLOW_TRAP || (word & 0xfe9f0800) == 0xd61f0800;
	ret->keeps_stack = ret->is_marker || is_exclusive;
	if (ret->flow == FLOW_RETURN)
		ret->class = CLASS_RETURN;
	else if (ret->target)
		ret->class = CLASS_JUMP;
	else if ((word & 0xffc003e0) == 0xa98003e0) /* stp to sp, which it lowers */
		ret->class = CLASS_PUSH;
	return !code.failed;
}
