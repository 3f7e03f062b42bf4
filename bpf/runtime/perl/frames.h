/*
 * Reads a Perl thread's frames, which are in a list of stacks of contexts. It is compiled into BPF and the
 * worker; see capture_env.h. The offsets are those of a threaded Perl, the same in 5.36 and 5.40.
 *
 * A context has the statement (a COP) that its caller was running. So a frame's line comes from the context
 * that was read before it, and the innermost one's from the interpreter.
 */
#pragma once

#include "bpf/runtime/script/functions.h"
#include "bpf/runtime/script/thread_local.h"

#define PERL_PROGRAM "perl"

#define PERL_INTERPRETER_SIZE 3768
#define PERL_CURRENT_OP 8
#define PERL_CURRENT_STATEMENT 208 /* PL_curcop, which PL_curstack and PL_curstackinfo follow */
#define PERL_OP_TYPE 32
#define PERL_STATEMENT_LINE 36
#define PERL_STATEMENT_FILE 48
#define PERL_GLOB_NAME 32 /* its stash follows */
#define PERL_STASH_NAME 32
#define PERL_STASH_NAME_COUNT 60
#define PERL_KEY_TEXT 8
#define PERL_CODE_VALUE 13	/* SVt_PVCV */
#define PERL_HAS_NAME 0x2000000 /* SVf_OOK, of a stash */
#define PERL_NAMED 0x8000	/* CVf_NAMED: the sub has a name in place of a glob */
#define PERL_IN_PATTERN 0x40	/* CXp_SUB_RE */
#define PERL_EVAL_BLOCK 0xc0	/* CXp_EVALBLOCK and CXp_TRY */
#define PERL_EVAL_STRING 0x20	/* CXp_REAL */

struct perl_layout {
	struct script_tls tls; /* of PL_current_context */
	__u16 next_statement;  /* OP_NEXTSTATE */
};

enum perl_context_type {
	PERL_SORT = 0,
	PERL_BLOCK = 2,
	PERL_SUB = 9,
	PERL_FORMAT = 10,
	PERL_EVAL = 11,
};

/* What a frame without a name is. */
enum perl_form {
	PERL_SUB_FORM,
	PERL_FILE_FORM,
	PERL_EVAL_FORM,
	PERL_SORT_FORM,
	PERL_FORMS,
};

/* PERL_SI, PERL_CONTEXT and XPVCV, as far as they are needed. */
struct perl_stack {
	__u64 values, contexts, previous, next;
	__s32 top;
};

struct perl_context {
	__u8 type;
	__u64 marks, caller, saved[3];
	__u64 return_op; /* none if Perl_runops_standard ends when this context does */
	__u64 pad[2], sub, rest[3];
};

struct perl_sub {
	__u64 header[4], stash, start, root, glob, file, pads, outside;
	__u32 sequence, flags;
	__s32 depth;
};

struct perl_reader {
	struct script_reader script;
	struct {
		__u64 statement, values, stack;
	} current;
	__u64 op; /* that is running; 0 once the innermost frame has been read */
	struct perl_stack stack;
	struct perl_context context;
	struct perl_sub sub;
	__u64 pair[2];
	bool ends_call; /* the last frame seems to, and that has not been sent yet */
};

/* Takes in the next word of the file's name, which is aligned and ends with a NUL. */
CAPTURE_STEP int perl_measure_step(capture_target target, struct perl_reader *reader)
{
	const __u64 ones = 0x0101010101010101;

	if (!reader)
		return false;

	struct script_string *file = &reader->script.file;
	__u64 word = capture_word(target, file->address + file->size);
	__u64 zeroes = (word - ones) & ~word & ones << 7;

	/* This counts the bytes below the first that is zero. */
	file->size += ((((zeroes - 1) & ~zeroes) >> 7 & ones) * ones) >> 56;
	return !zeroes;
}

CAPTURE_LOOP(perl_measure_step, struct perl_reader, MAX_SCRIPT_TEXT / 8 + 1)

/* Finds the size of the file's name, from its address. */
CAPTURE_STEP int perl_measure_file(capture_target target, struct perl_reader *reader)
{
	if (!reader)
		return false;
	reader->script.file.size = 0;
	perl_measure_step_loop(target, reader);
	return reader->script.file.size != 0;
}

static __always_inline bool perl_find_key(capture_target target, __u64 key, struct script_string *ret)
{
	script_set(ret, key + PERL_KEY_TEXT, capture_word(target, key) >> 32);
	return ret->size != 0;
}

/* Returns the body of a value, and leaves its flags in the top half of the pair's second word. */
static __always_inline __u64 perl_load(capture_target target, struct perl_reader *reader, __u64 value)
{
	capture_read(target, reader->pair, sizeof(reader->pair), value);
	return reader->pair[0];
}

/* A stash that has several names has an array of them. One that was deleted may have none. */
static __always_inline void perl_find_package(capture_target target, struct perl_reader *reader, __u64 stash)
{
	__u64 body = perl_load(target, reader, stash);

	if (!(reader->pair[1] >> 32 & PERL_HAS_NAME))
		return;

	__u64 name = capture_word(target, body + PERL_STASH_NAME);

	if ((__u32)capture_word(target, body + PERL_STASH_NAME_COUNT))
		name = capture_word(target, name);
	perl_find_key(target, name, &reader->script.scope);
}

CAPTURE_STEP int perl_name_sub(capture_target target, struct perl_reader *reader)
{
	if (!reader)
		return false;

	const struct perl_layout *layout = script_layout_of(&reader->script);
	const struct perl_sub *sub = &reader->sub;
	__u64 name = sub->glob, stash = sub->stash;

	if (!(sub->flags & PERL_NAMED)) {
		__u64 glob = capture_word(target, sub->glob);

		name = capture_word(target, glob + PERL_GLOB_NAME);
		stash = capture_word(target, glob + PERL_GLOB_NAME + 8);
	}
	perl_find_package(target, reader, stash);
	reader->script.file.address = sub->file;
	/* The first op is a statement, unless the sub is empty or has a signature. */
	if ((capture_word(target, sub->start + PERL_OP_TYPE) & 0x1ff) == layout->next_statement)
		reader->script.first_line = capture_word(target, sub->start + PERL_STATEMENT_LINE);
	/* While it is being entered or left, the statement is still its caller's. */
	if (reader->op && reader->current.statement == reader->context.caller &&
	    (reader->op == sub->start || capture_word(target, reader->op) == reader->context.return_op))
		reader->script.line = 0;
	return perl_find_key(target, name, &reader->script.name);
}

/* Returns false for a context that is half made, and still has the sub of an earlier one. */
static __always_inline bool perl_load_sub(capture_target target, struct perl_reader *reader)
{
	capture_read(target, &reader->sub, sizeof(reader->sub),
		     perl_load(target, reader, reader->context.sub));
	return !reader->op || ((reader->pair[1] >> 32 & 0xff) == PERL_CODE_VALUE && reader->sub.depth > 0);
}

/* Returns PERL_FORMS for a context that is no frame, such as a loop's. */
static __always_inline enum perl_form perl_form_of(__u8 type)
{
	if ((type & 15) == PERL_SUB || (type & 15) == PERL_FORMAT)
		return PERL_SUB_FORM;
	if ((type & 15) == PERL_EVAL && !(type & PERL_EVAL_BLOCK))
		return type & PERL_EVAL_STRING ? PERL_EVAL_FORM : PERL_FILE_FORM;
	return (type & 15) == PERL_SORT ? PERL_SORT_FORM : PERL_FORMS;
}

/* The code of a sort or a pattern has no op at its end. So a sub that it calls last has none to return to. */
static __always_inline bool perl_is_bare_block(__u8 type)
{
	return (type & 15) == PERL_SORT || ((type & 15) == PERL_SUB && type & PERL_IN_PATTERN);
}

CAPTURE_STEP int perl_step(capture_target target, struct perl_reader *reader)
{
	if (!reader || !script_make_room(&reader->script.chain))
		return false;

	struct script_reader *script = &reader->script;
	struct perl_stack *stack = &reader->stack;

	if (stack->top < 0 && reader->ends_call) {
		script_end_call(script);
		reader->ends_call = false;
	}
	if (stack->top < 0 && !stack->previous)
		return script_end_whole(script);
	if (stack->top < 0)
		return !capture_read(target, stack, sizeof(*stack), stack->previous);
	if (capture_read(target, &reader->context, sizeof(reader->context),
			 (stack->contexts + sizeof(reader->context) * stack->top--)))
		return false;

	/* The main program is a block, while it runs. */
	bool is_program = stack->top < 0 && !stack->previous && (reader->context.type & 15) == PERL_BLOCK;
	enum perl_form form = is_program ? PERL_FILE_FORM : perl_form_of(reader->context.type);

	if (form == PERL_FORMS || (form == PERL_SUB_FORM && !perl_load_sub(target, reader)))
		return true;
	if (reader->ends_call && !perl_is_bare_block(reader->context.type))
		script_end_call(script);
	script_clear_function(script);
	script->form = form;
	script->line = capture_word(target, reader->current.statement + PERL_STATEMENT_LINE);
	script->file.address = capture_word(target, reader->current.statement + PERL_STATEMENT_FILE);
	if ((form != PERL_SUB_FORM || perl_name_sub(target, reader)) && perl_measure_file(target, reader))
		script_add_function(target, script);
	else
		script_add_unread(script);
	reader->ends_call = is_program || form == PERL_SORT_FORM || !reader->context.return_op;
	reader->current.statement = reader->context.caller;
	reader->op = 0;
	return true;
}

SCRIPT_CHAIN_READER(perl)

static __always_inline int perl_read_thread(capture_target target, struct perl_reader *reader,
					    const __u64 *registers)
{
	const struct perl_layout *layout = script_layout_of(&reader->script);
	__u64 interpreter =
		capture_word(target, script_find_tls(target, &reader->script.chain, &layout->tls));

	(void)registers;
	if (capture_read(target, &reader->current, sizeof(reader->current),
			 (interpreter + PERL_CURRENT_STATEMENT)) ||
	    capture_read(target, &reader->stack, sizeof(reader->stack), reader->current.stack) ||
	    !reader->current.values || reader->stack.values != reader->current.values)
		return 0;
	reader->op = capture_word(target, interpreter + PERL_CURRENT_OP);
	reader->ends_call = false;
	return perl_read_chain(target, reader);
}
