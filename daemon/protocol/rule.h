/*
 * An unwind rule: how to get from one frame to its caller's, at one address. It is a row of CFI in a checked
 * and fixed form. The worker makes rules from CFI, from Go's table or by analysing code, and the collector
 * runs them on its copy of the stack. A rule is plain bytes with no padding, so equal rules can be shared.
 * Registers have their DWARF numbers.
 */
#pragma once

#include "lib/base/base.h"

#define RULE_MAX_REGISTERS 33 /* register numbers are less than this */
#define RULE_MAX_SAVES 33
#define RULE_MAX_OPS 128
#define RULE_MAX_STACK 16 /* no expression holds more values at once, or takes one that is not there */

enum rule_kind {
	RULE_NONE,	/* nothing is known about this address */
	RULE_STEP,	/* an ordinary frame */
	RULE_OUTERMOST, /* a thread or goroutine begins here, so the stack is whole */
	RULE_SIGNAL,  /* as RULE_STEP, but the caller was interrupted: its address is not a return address */
	RULE_CLONE,   /* just after clone: outermost in a child with a new stack, otherwise as RULE_STEP */
	RULE_SWITCH,  /* Go's way onto its system stack; see below */
	RULE_RUNTIME, /* a runtime's own code without CFI; its step hook does the work. No CFA, no saves */
	RULE_KIND_COUNT,
};

enum value_kind {
	VALUE_UNDEFINED,
	VALUE_REGISTER,	     /* base + offset, where base is one of this frame's registers */
	VALUE_CFA,	     /* CFA + offset */
	VALUE_AT_CFA,	     /* the word at CFA + offset */
	VALUE_EXPRESSION,    /* the result of ops[offset] to ops[offset + op_count - 1], on an empty stack */
	VALUE_AT_EXPRESSION, /* the word at that result */
	VALUE_KIND_COUNT,
};

struct rule_value {
	uint8_t kind;	/* enum value_kind */
	uint8_t target; /* the caller's register that this gives; 0 for the CFA */
	uint8_t base;
	uint8_t op_count;
	int32_t offset;
};

/*
 * A DWARF operation, in one spelling of each kind: DW_OP_consts for every constant, DW_OP_bregx with `reg`,
 * DW_OP_call_frame_cfa, deref, dup, drop, over, swap, plus, minus, mul, neg, not, and, or, xor, shl, shr,
 * shra, eq, ne, lt, le, gt and ge. There are no branches.
 */
struct rule_op {
	uint32_t code;
	uint32_t reg;
	int64_t number;
};

/*
 * The caller's sp is the CFA, and its other registers keep their values, unless a save says otherwise. Its pc
 * is then whatever `return_register` holds.
 *
 * RULE_SWITCH goes back to the goroutine. With a CFA, this frame is on the goroutine's stack, so the step
 * starts from the goroutine's saved sp. Without one, the caller is at that sp and the saved pc; and if the
 * thread has put the goroutine aside, this frame is the outermost.
 */
struct rule {
	uint8_t kind; /* enum rule_kind */
	uint8_t return_register;
	uint8_t save_count;
	uint8_t op_count;
	uint8_t runtime;     /* for RULE_RUNTIME: a runtime_id, which the collector checks */
	uint8_t reserved[3]; /* 0 */
	struct rule_value cfa;
	struct rule_value saves[]; /* followed by op_count of struct rule_op */
};

/* A rule is shared only by offsets in one such page of a file. */
#define RULE_PAGE 4096

/* For how many bytes before and after the offset that was asked about a rule holds too. */
struct rule_reach {
	uint16_t before, after;
};

/* Room for any rule. */
union rule_space {
	struct rule rule;
	struct rule_op units[1 + (RULE_MAX_SAVES + 1) / 2 + RULE_MAX_OPS];
};

static inline const struct rule_op *rule_ops(const struct rule *rule)
{
	return (const struct rule_op *)(rule->saves + rule->save_count);
}

static inline size_t rule_size(const struct rule *rule)
{
	return sizeof(*rule) + rule->save_count * sizeof(struct rule_value) +
	       rule->op_count * sizeof(struct rule_op);
}

/*
 * Whether `size` bytes are exactly one rule that keeps to this header. Its CFA is then a VALUE_REGISTER, or a
 * VALUE_EXPRESSION that does not use the CFA, or is undefined in a rule that has no step.
 */
bool rule_is_valid(const struct rule *rule, size_t size);
