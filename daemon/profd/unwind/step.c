#include "daemon/profd/unwind/step.h"

#include <dwarf.h>

#define EXPRESSION_DEPTH 16

/* Evaluation yields WALK_WHOLE, which is 0, for success. */
#define OK WALK_WHOLE

struct context {
	const struct rule *rule;
	const struct snapshot *stack;
	const struct cpu_frame *frame;
	uint64_t cfa;
};

static const struct window *window_of(const struct snapshot *stack, uint64_t address)
{
	for (size_t i = 0; i < ARRAY_LEN(stack->windows); i++) {
		const struct window *window = &stack->windows[i];

		if (window->size >= sizeof(uint64_t) &&
		    address - window->base <= window->size - sizeof(uint64_t))
			return window;
	}
	return NULL;
}

static enum walk_end read_word(const struct context *c, uint64_t address, uint64_t *ret)
{
	const struct window *window = window_of(c->stack, address);

	if (!window)
		return WALK_BEYOND_COPY;
	memcpy(ret, window->bytes + (address - window->base), sizeof(*ret));
	return OK;
}

static enum walk_end read_register(const struct context *c, unsigned number, int64_t offset, uint64_t *ret)
{
	if (number >= RULE_MAX_REGISTERS || !(c->frame->known >> number & 1))
		return WALK_BAD_RULE;
	*ret = c->frame->registers[number] + offset;
	return OK;
}

static enum walk_end combine(uint32_t code, uint64_t *a, uint64_t b)
{
	int64_t left = *a, right = b;

	switch (code) {
	// clang-format off
	case DW_OP_plus:  *a += b; break;
	case DW_OP_minus: *a -= b; break;
	case DW_OP_mul:   *a *= b; break;
	case DW_OP_and:   *a &= b; break;
	case DW_OP_or:    *a |= b; break;
	case DW_OP_xor:   *a ^= b; break;
	case DW_OP_shl:   *a = b < 64 ? *a << b : 0; break;
	case DW_OP_shr:   *a = b < 64 ? *a >> b : 0; break;
	case DW_OP_shra:  *a = left >> MIN(b, 63); break;
	case DW_OP_eq:    *a = left == right; break;
	case DW_OP_ne:    *a = left != right; break;
	case DW_OP_lt:    *a = left < right; break;
	case DW_OP_le:    *a = left <= right; break;
	case DW_OP_gt:    *a = left > right; break;
	case DW_OP_ge:    *a = left >= right; break;
	default:          return WALK_BAD_RULE;
		// clang-format on
	}
	return OK;
}

/* `*top` points at the last value, and has a slot to spare on each side whatever the operation does. */
static enum walk_end operate(const struct context *c, const struct rule_op *op, uint64_t **top, size_t depth)
{
	uint64_t *last = *top, value = *last;

	switch (op->code) {
	case DW_OP_consts:
		*++*top = op->number;
		return OK;
	case DW_OP_call_frame_cfa:
		*++*top = c->cfa;
		return OK;
	case DW_OP_bregx:
		return read_register(c, op->reg, op->number, ++*top);
	}
	if (depth < 1)
		return WALK_BAD_RULE;
	switch (op->code) {
	case DW_OP_deref:
		return read_word(c, value, last);
	case DW_OP_dup:
		*++*top = value;
		return OK;
	case DW_OP_drop:
		--*top;
		return OK;
	case DW_OP_neg:
		*last = -value;
		return OK;
	case DW_OP_not:
		*last = ~value;
		return OK;
	}
	if (depth < 2)
		return WALK_BAD_RULE;
	switch (op->code) {
	case DW_OP_over:
		*++*top = last[-1];
		return OK;
	case DW_OP_swap:
		*last = last[-1];
		last[-1] = value;
		return OK;
	default:
		return combine(op->code, --*top, value);
	}
}

static enum walk_end run_expression(const struct context *c, const struct rule_value *value, uint64_t *ret)
{
	const struct rule_op *ops = rule_ops(c->rule) + value->offset;
	uint64_t values[1 + EXPRESSION_DEPTH] = { 0 }, *top = values;

	for (size_t i = 0; i < value->op_count; i++) {
		size_t depth = top - values;
		enum walk_end end =
			depth < EXPRESSION_DEPTH ? operate(c, &ops[i], &top, depth) : WALK_BAD_RULE;

		if (end)
			return end;
	}
	*ret = *top;
	return top > values ? OK : WALK_BAD_RULE;
}

static enum walk_end evaluate(const struct context *c, const struct rule_value *value, uint64_t *ret)
{
	switch (value->kind) {
	case VALUE_AT_CFA:
		return read_word(c, c->cfa + value->offset, ret);
	case VALUE_REGISTER:
		return read_register(c, value->base, value->offset, ret);
	case VALUE_CFA:
		*ret = c->cfa + value->offset;
		return OK;
	case VALUE_EXPRESSION:
		return run_expression(c, value, ret);
	case VALUE_AT_EXPRESSION:
		return run_expression(c, value, ret) ?: read_word(c, *ret, ret);
	default:
		return WALK_BAD_RULE;
	}
}

/* A caller's frame lies higher on the same stack. Only a leaf may have no frame of its own. */
static bool makes_progress(const struct context *c, uint64_t old_sp, uint64_t new_sp)
{
	if (new_sp > old_sp || c->rule->kind == RULE_SIGNAL || (new_sp == old_sp && c->frame->interrupted))
		return true;

	const struct window *window = window_of(c->stack, new_sp);

	return window && window != window_of(c->stack, old_sp);
}

/*
 * After a step by frame pointer on arm64, sp is only a lower bound. The CFA then comes from the frame
 * pointer, which points at the slot where the rule says that the caller's was saved.
 */
static enum walk_end find_cfa(const struct context *c, uint64_t *ret)
{
	const struct rule *rule = c->rule;

	if (!c->frame->sp_is_least || rule->cfa.kind != VALUE_REGISTER || rule->cfa.base != arch.sp)
		return evaluate(c, &rule->cfa, ret);
	for (size_t i = 0; i < rule->save_count; i++)
		if (rule->saves[i].target == arch.frame_pointer && rule->saves[i].kind == VALUE_AT_CFA)
			return read_register(c, arch.frame_pointer, -(int64_t)rule->saves[i].offset, ret);
	return WALK_BAD_RULE;
}

/*
 * Runs an ordinary rule. Every saved register is computed from this frame's registers before any of them
 * changes.
 */
static enum walk_end restore(const struct rule *rule, const struct snapshot *stack, struct cpu_frame *frame)
{
	struct context c = { rule, stack, frame, 0 };
	uint64_t saved[RULE_MAX_SAVES], cfa = 0, old_sp = frame->registers[arch.sp];
	uint64_t known = frame->known | UINT64_C(1) << arch.sp;
	bool returns_anew = frame->interrupted;
	enum walk_end end = find_cfa(&c, &cfa);

	if (end)
		return end;
	c.cfa = cfa;
	for (size_t i = 0; i < rule->save_count; i++) {
		const struct rule_value *save = &rule->saves[i];
		uint64_t bit = UINT64_C(1) << save->target;

		saved[i] = 0;
		end = evaluate(&c, save, &saved[i]);
		if (end && (save->target == rule->return_register || save->target == arch.sp))
			return end;
		known = end ? known & ~bit : known | bit;
		returns_anew |= save->target == rule->return_register;
	}
	frame->registers[arch.sp] = cfa;
	for (size_t i = 0; i < rule->save_count; i++)
		frame->registers[rule->saves[i].target] = saved[i];
	frame->known = known;
	frame->pc = frame->registers[rule->return_register] & arch.code_address_mask;

	/*
	 * Beyond a leaf, a return address that was not saved is the one that led here, and would repeat for
	 * ever.
	 */
	if (!returns_anew || !frame->pc || !(known >> rule->return_register & 1) ||
	    !makes_progress(&c, old_sp, frame->registers[arch.sp]))
		return WALK_BAD_RULE;
	frame->interrupted = rule->kind == RULE_SIGNAL;
	frame->is_sampled = frame->sp_is_least = false;
	return OK;
}

/*
 * restore, for the rule of nearly every frame: all that it saves are words below the CFA, and those are in
 * the first window. Returns false, having changed nothing, for any other.
 */
static bool restore_plainly(const struct rule *rule, const struct window *window, struct cpu_frame *frame)
{
	uint64_t saved[RULE_MAX_SAVES], known = 0, pc = 0;

	if (rule->cfa.kind != VALUE_REGISTER || !(frame->known >> rule->cfa.base & 1) || frame->sp_is_least ||
	    window->size < sizeof(*saved))
		return false;

	uint64_t cfa = frame->registers[rule->cfa.base] + rule->cfa.offset;

	for (size_t i = 0; i < rule->save_count; i++) {
		const struct rule_value *save = &rule->saves[i];
		uint64_t at = cfa + save->offset - window->base;

		if (save->kind != VALUE_AT_CFA || at > window->size - sizeof(*saved))
			return false;
		memcpy(&saved[i], window->bytes + at, sizeof(*saved));
		known |= UINT64_C(1) << save->target;
		pc = save->target == rule->return_register ? saved[i] & arch.code_address_mask : pc;
	}
	if (!pc || cfa <= frame->registers[arch.sp] || known >> arch.sp & 1)
		return false;
	for (size_t i = 0; i < rule->save_count; i++)
		frame->registers[rule->saves[i].target] = saved[i];
	frame->registers[arch.sp] = cfa;
	frame->known |= known | UINT64_C(1) << arch.sp;
	frame->pc = pc;
	frame->interrupted = frame->is_sampled = false;
	return true;
}

static bool resume_goroutine(const struct rule *rule, const struct snapshot *stack, struct cpu_frame *frame,
			     enum walk_end *ret_end)
{
	bool has_frame = rule->cfa.kind != VALUE_UNDEFINED;

	/* Once in the second window, there is no other to switch to. */
	if (window_of(stack, frame->registers[arch.sp]) == &stack->windows[1]) {
		*ret_end = WALK_BEYOND_COPY;
		return false;
	}
	if (!stack->resume_sp || !stack->resume_pc) {
		*ret_end = has_frame ? WALK_BAD_RULE : WALK_WHOLE;
		return false;
	}
	*frame = (struct cpu_frame){ .pc = stack->resume_pc, .known = UINT64_C(1) << arch.sp };
	frame->registers[arch.sp] = stack->resume_sp;
	*ret_end = has_frame ? restore(rule, stack, frame) : OK;
	return *ret_end == OK;
}

/* Nothing but the frame pointer is known to survive generated code. */
static enum walk_end leave_generated(const struct context *c, uint64_t sp, uint64_t frame_pointer,
				     uint64_t pc, struct cpu_frame *ret)
{
	*ret = (struct cpu_frame){ .pc = pc & arch.code_address_mask,
				   .known = UINT64_C(1) << arch.sp | UINT64_C(1) << arch.frame_pointer };
	/* Unless a call pushes its return address, the saved frame pointer may lie anywhere in a frame. */
	ret->sp_is_least = arch.link;
	ret->registers[arch.sp] = sp;
	ret->registers[arch.frame_pointer] = frame_pointer;
	return ret->pc && window_of(c->stack, sp - sizeof(sp)) ? OK : WALK_BAD_RULE;
}

static enum walk_end read_fresh_return(const struct context *c, uint64_t pushed, uint64_t *ret)
{
	return arch.link ? read_register(c, arch.link, 0, ret)
			 : read_word(c, c->frame->registers[arch.sp] + pushed, ret);
}

bool snapshot_read_word(const struct snapshot *stack, uint64_t address, uint64_t *ret)
{
	return read_word(&(struct context){ .stack = stack }, address, ret) == OK;
}

bool step_peek_return_address(const struct snapshot *stack, const struct cpu_frame *frame, uint64_t *ret)
{
	return read_fresh_return(&(struct context){ .stack = stack, .frame = frame }, 0, ret) == OK;
}

int step_pushed_without_frame(const struct snapshot *stack, const struct cpu_frame *frame)
{
	return frame->is_sampled ? arch.pushed_without_frame(stack->code) : HAS_FRAME;
}

enum walk_end step_by_frame_pointer(const struct snapshot *stack, struct cpu_frame *frame, int pushed)
{
	const struct context c = { .stack = stack, .frame = frame };
	uint64_t sp = frame->registers[arch.sp], record, pc, outer;

	if (read_register(&c, arch.frame_pointer, 0, &record))
		return WALK_NO_RULE;
	if (pushed != HAS_FRAME) {
		uint64_t caller_sp = sp + pushed + (arch.link ? 0 : sizeof(pc));

		return read_fresh_return(&c, pushed, &pc)
			       ?: leave_generated(&c, caller_sp, record, pc, frame);
	}
	/* Code that keeps no frame pointer has anything in that register. */
	if (record < sp || record % sizeof(pc) || read_word(&c, record, &outer) ||
	    read_word(&c, record + sizeof(pc), &pc))
		return WALK_NO_RULE;
	return leave_generated(&c, record + 2 * sizeof(pc), outer, pc, frame);
}

enum walk_end step_to_given_caller(const struct snapshot *stack, struct cpu_frame *frame, uint64_t pc,
				   uint64_t sp, uint64_t frame_pointer)
{
	if (sp < frame->registers[arch.sp])
		return WALK_BAD_RULE;
	return leave_generated(&(struct context){ .stack = stack }, sp, frame_pointer, pc, frame);
}

bool step_to_caller(const struct rule *rule, const struct snapshot *stack, struct cpu_frame *frame,
		    enum walk_end *ret_end)
{
	if (rule->kind == RULE_STEP && restore_plainly(rule, &stack->windows[0], frame)) {
		*ret_end = OK;
		return true;
	}

	/* A child that was given no stack, as by fork, goes on in a copy of its parent's. */
	bool is_new_thread = rule->kind == RULE_CLONE && frame->interrupted &&
			     frame->registers[arch.result] == 0 &&
			     frame->registers[arch.second_argument] != 0;

	/* On arm64, the rule of the loader's first instruction does not yet say that nothing called it. */
	bool is_new_program = arch.link && frame->interrupted && !frame->registers[arch.link] &&
			      frame->registers[arch.sp] == stack->first_sp;

	if (rule->kind == RULE_OUTERMOST || is_new_thread || is_new_program) {
		*ret_end = WALK_WHOLE;
		return false;
	}
	if (rule->kind == RULE_NONE) {
		/*
		 * The loader's entry point has no rule, but nothing lies above where the kernel left sp. With
		 * a link register, a function that it calls may have the same sp.
		 */
		bool may_be_callee = arch.link && frame->interrupted && frame->registers[arch.link];

		*ret_end = frame->registers[arch.sp] == stack->first_sp && !may_be_callee ? WALK_WHOLE
											  : WALK_NO_RULE;
		return false;
	}
	if (rule->kind == RULE_SWITCH)
		return resume_goroutine(rule, stack, frame, ret_end);
	*ret_end = restore(rule, stack, frame);
	return *ret_end == OK;
}
