/*
 * Reads PHP's frames, which are a list of zend_execute_data. It is compiled into BPF and the worker; see
 * capture_env.h. The JIT keeps the same list as the interpreter does.
 */
#pragma once

#include "bpf/runtime/php/layout.h"
#include "bpf/runtime/script/functions.h"

#define PHP_PROGRAM "php"

#define PHP_CACHE_LIMIT 288 /* symtable_cache_limit in the globals, which holds its own address */
#define PHP_FUNCTION_BYTES 256
#define PHP_FUNCTION_READ 184 /* of a zend_op_array */
#define PHP_CLASS_NAME 8
#define PHP_STRING_TEXT 24
#define PHP_OP_SIZE 32
#define PHP_OP_LINE 24
#define PHP_IS_STRING 6
#define PHP_CALL_TOP (1 << 17) /* execute_ex was called for this frame */

enum php_function_type {
	PHP_INTERNAL = 1,
	PHP_USER = 2,
	PHP_EVAL = 4,
};

/* The starts of zend_execute_data, zend_function and zend_string. */
struct php_frame {
	__u64 op, call, return_value, function, object;
	__u32 call_info, argument_count;
	__u64 previous;
};

struct php_function {
	__u8 type, argument_flags[3];
	__u32 flags;
	__u64 name, scope;
};

struct php_string {
	__u32 references, type;
	__u64 hash, size;
};

struct php_reader {
	struct script_reader script;
	__u64 next;		   /* the frame to be read */
	__u64 live_frame, live_op; /* from the registers */
	struct php_frame frame;
	struct php_function function;
	struct php_string string;
	_Alignas(__u64) __u8 function_bytes[PHP_FUNCTION_BYTES + 8];
};

static __always_inline bool php_find_string(capture_target target, struct php_reader *reader, __u64 object,
					    struct script_string *ret)
{
	capture_read(target, &reader->string, sizeof(reader->string), object);
	script_set(ret, object + PHP_STRING_TEXT, reader->string.size);
	return (reader->string.type & 15) == PHP_IS_STRING;
}

/* The VM saves its position only before it may call out, so the register is better while it is still set. */
static __always_inline __u32 php_find_line(capture_target target, const struct php_reader *reader)
{
	const struct php_layout *layout = script_layout_of(&reader->script);
	__u64 ops = script_field(__u64, reader->function_bytes, layout->ops);
	__u64 size = (__u64)PHP_OP_SIZE * script_field(__u32, reader->function_bytes, layout->op_count);
	bool is_live = reader->next == reader->live_frame && reader->live_op - ops < size;
	__u64 op = is_live ? reader->live_op : reader->frame.op;

	return op - ops < size && (op - ops) % PHP_OP_SIZE == 0 ? capture_word(target, op + PHP_OP_LINE) : 0;
}

/* Returns false if it is not a function after all. */
CAPTURE_STEP int php_read_function(capture_target target, struct php_reader *reader)
{
	if (!reader)
		return false;

	struct script_reader *script = &reader->script;
	const struct php_layout *layout = script_layout_of(script);
	const struct php_function *function = &reader->function;

	script_clear_function(script);
	if (function->name && !php_find_string(target, reader, function->name, &script->name))
		return false;
	if (function->name && function->scope &&
	    !php_find_string(target, reader, capture_word(target, function->scope + PHP_CLASS_NAME),
			     &script->scope))
		return false;
	if (function->type == PHP_INTERNAL)
		return true;
	if ((function->type != PHP_USER && function->type != PHP_EVAL) ||
	    capture_read(target, reader->function_bytes, PHP_FUNCTION_READ, reader->frame.function))
		return false;
	script->first_line = script_field(__u32, reader->function_bytes, layout->function_line);
	script->line = php_find_line(target, reader);
	return php_find_string(target, reader,
			       script_field(__u64, reader->function_bytes, layout->function_file),
			       &script->file);
}

CAPTURE_STEP int php_step(capture_target target, struct php_reader *reader)
{
	if (!reader)
		return false;
	if (!reader->next)
		return script_end_whole(&reader->script);
	if (!script_make_room(&reader->script.chain) ||
	    capture_read(target, &reader->frame, sizeof(reader->frame), reader->next))
		return false;
	/* A frame without a function only holds a place, as for `yield from`. */
	if (reader->frame.function) {
		capture_read(target, &reader->function, sizeof(reader->function), reader->frame.function);
		/* This is the bottom of a fiber. The frames beyond it are on another native stack. */
		if (reader->function.type == PHP_INTERNAL && !reader->function.name)
			return script_end_whole(&reader->script);
		if (php_read_function(target, reader))
			script_add_function(target, &reader->script);
		else
			script_add_unread(&reader->script);
		if (reader->frame.call_info & PHP_CALL_TOP && reader->function.type != PHP_INTERNAL)
			script_end_call(&reader->script);
	}
	reader->next = reader->frame.previous;
	return true;
}

SCRIPT_CHAIN_READER(php)

static __always_inline __u64 php_register(const __u64 *registers, __u64 number)
{
	limit_var(number, MAX_REGISTERS - 1);
	return registers ? registers[number] : 0;
}

/* A build that is not thread-safe has one list, and runs it on the main thread. */
static __always_inline int php_read_thread(capture_target target, struct php_reader *reader,
					   const __u64 *registers)
{
	const struct php_layout *layout = script_layout_of(&reader->script);
	__u64 globals = reader->script.chain.process.root;

	if (!reader->script.chain.thread.is_main ||
	    capture_word(target, globals + PHP_CACHE_LIMIT) != globals + PHP_CACHE_LIMIT)
		return 0;
	reader->live_frame = php_register(registers, layout->frame_register);
	reader->live_op = php_register(registers, layout->op_register);
	reader->next = capture_word(target, globals + layout->current_frame);
	return reader->next ? php_read_chain(target, reader) : 0;
}
