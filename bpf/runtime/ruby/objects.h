/* Reads the Ruby objects that name a frame. Each one's type is checked first. */
#pragma once

#include "bpf/runtime/ruby/layout.h"
#include "bpf/runtime/script/functions.h"

#define RUBY_TYPE_MASK 0x1f
#define RUBY_STRING 0x05
#define RUBY_ARRAY 0x07
#define RUBY_INCLUDED_CLASS 0x1c
#define RUBY_MEMO_MASK 0xf01f /* an internal object has a second type */
#define RUBY_SPECIAL_VARIABLES 0x201a
#define RUBY_METHOD_ENTRY 0x601a
#define RUBY_SEQUENCE 0x701a
#define RUBY_STRING_APART (1 << 13)
#define RUBY_STRING_STATIC (1 << 30) /* STR_NOFREE */
#define RUBY_ARRAY_EMBEDDED (1 << 13)
#define RUBY_BODY_BYTES 256
#define RUBY_CLASS_VARIABLES 5 /* that are searched, from the first */
#define RUBY_SHAPE_SIZE 32
#define RUBY_SHAPE_DEPTH 24
#define RUBY_IDS_IN_PAGE 512
#define RUBY_LAST_OPERATOR 255 /* a larger ID has four bits of flags */

/* The start of rb_control_frame_t. */
struct ruby_frame {
	__u64 pc, sp, sequence, self, environment;
};

/* The end of an environment, which its pointer leads to the last word of. */
struct ruby_environment {
	__u64 method, outer, flags;
};

/* The start of rb_execution_context_t. */
struct ruby_context {
	__u64 stack, stack_words, frame, tag, interrupts, fiber, thread;
};

struct ruby_reader {
	struct script_reader script;
	__u64 slot, slots_end; /* the search for the context */
	struct ruby_context context;
	struct ruby_frame frame;
	struct ruby_environment environment;
	__u64 path_key, attached_key; /* before 3.3, the IDs of two hidden variables of a class */
	__u64 shapes, shape;	      /* in 3.2, the list of them, and the number of the next to be read */
	__u64 object[5];	      /* the first words of the one at hand */
	_Alignas(__u64) __u8 body[RUBY_BODY_BYTES + 8];
};

/* Returns its flags, or 0. */
static __always_inline __u64 ruby_load(capture_target target, struct ruby_reader *reader, __u64 object)
{
	capture_read(target, reader->object, sizeof(reader->object), object);
	return object % 8 ? 0 : reader->object[0];
}

CAPTURE_STEP int ruby_find_string(capture_target target, struct ruby_reader *reader, __u64 object,
				  struct script_string *ret)
{
	if (!reader || !ret)
		return false;

	const struct ruby_layout *layout = script_layout_of(&reader->script);
	__u64 flags = ruby_load(target, reader, object);

	if ((flags & RUBY_TYPE_MASK) != RUBY_STRING)
		return false;
	if (flags & RUBY_STRING_APART)
		script_set(ret, reader->object[3], reader->object[2]);
	else if (layout->minor == 1)
		script_set(ret, object + 16, flags >> 14 & 31);
	else
		script_set(ret, object + 24, reader->object[2]);
	return true;
}

/* Returns 0 if it is not an array. The index must be within it. */
static __always_inline __u64 ruby_element(capture_target target, struct ruby_reader *reader, __u64 array,
					  __u64 index)
{
	__u64 flags = ruby_load(target, reader, array);

	if ((flags & RUBY_TYPE_MASK) != RUBY_ARRAY)
		return 0;
	return capture_word(target,
			    (flags & RUBY_ARRAY_EMBEDDED ? array + 16 : reader->object[4]) + 8 * index);
}

/* The string of an ID. The symbols are an array of pages, which have a string and a symbol for each. */
static __always_inline __u64 ruby_id_text(capture_target target, struct ruby_reader *reader, __u64 id)
{
	const struct ruby_layout *layout = script_layout_of(&reader->script);
	__u64 symbols = reader->script.chain.process.root + layout->symbols;
	__u64 serial = id > RUBY_LAST_OPERATOR ? id >> 4 : id;

	if (serial > (__u32)capture_word(target, symbols))
		return 0;

	__u64 page =
		ruby_element(target, reader, capture_word(target, symbols + 16), serial / RUBY_IDS_IN_PAGE);

	return ruby_element(target, reader, page, serial % RUBY_IDS_IN_PAGE * 2);
}

/* A shape names the last variable of its object, counts them, and leads to the shape that has one fewer. */
static __always_inline bool ruby_shape_step(capture_target target, struct ruby_reader *reader)
{
	capture_read(target, reader->object, RUBY_SHAPE_SIZE,
		     (reader->shapes + RUBY_SHAPE_SIZE * reader->shape));
	reader->shape = reader->object[3] >> 32;
	return (__u32)reader->object[2] > 1 || (reader->object[3] & 0xff) > 1;
}

CAPTURE_LOOP(ruby_shape_step, struct ruby_reader, RUBY_SHAPE_DEPTH)

/* In 3.2, a class has an array of values. Only the first is loaded. */
static __always_inline void ruby_load_by_shape(capture_target target, struct ruby_reader *reader, __u64 class)
{
	reader->shape = capture_word(target, class) >> 32;
	if (ruby_shape_step_loop(target, reader) || (__u32)reader->object[2] != 1)
		return;
	reader->script.words[1] = reader->object[1];
	reader->script.words[2] = capture_word(target, capture_word(target, class + 32));
}

/* Loads the first variables of a class as 3.1 has them in its st_table: a hash, a key and a value. */
CAPTURE_STEP int ruby_load_variables(capture_target target, struct ruby_reader *reader, __u64 class)
{
	if (!reader)
		return 0;

	const struct ruby_layout *layout = script_layout_of(&reader->script);

	__builtin_memset(reader->script.words, 0, sizeof(reader->script.words));
	if (layout->minor == 2) {
		ruby_load_by_shape(target, reader, class);
		return 0;
	}

	__u64 table = capture_word(target, capture_word(target, class + 24) + 8);

	capture_read(target, reader->object, 2 * sizeof(__u64), (table + 40));

	__u64 count = reader->object[0];

	limit_var(count, RUBY_CLASS_VARIABLES);
	capture_read(target, reader->script.words, count * 3 * sizeof(__u64), reader->object[1]);
	return 0;
}

/* A field of a class, which is a variable before 3.3. Returns 0 if it has none. */
static __always_inline __u64 ruby_class_field(capture_target target, struct ruby_reader *reader, __u64 class,
					      __u64 offset, __u64 key)
{
	if (offset)
		return capture_word(target, class + offset);
	ruby_load_variables(target, reader, class);
	for (size_t i = 0; i < RUBY_CLASS_VARIABLES; i++)
		if (reader->script.words[3 * i + 1] == key)
			return reader->script.words[3 * i + 2];
	return 0;
}

static __always_inline bool ruby_is_class_or_module(__u64 flags)
{
	return (flags & RUBY_TYPE_MASK & ~1) == 2;
}

/* Sets the scope to the name of the class that defines a method, unless it has none. */
CAPTURE_STEP int ruby_find_scope(capture_target target, struct ruby_reader *reader, __u64 class)
{
	if (!reader)
		return 0;

	const struct ruby_layout *layout = script_layout_of(&reader->script);
	__u64 flags = ruby_load(target, reader, class);

	if ((flags & RUBY_TYPE_MASK) == RUBY_INCLUDED_CLASS) {
		class = reader->object[1];
		flags = capture_word(target, class);
	}
	if ((flags & RUBY_TYPE_MASK) == 2 && flags & layout->singleton_flag) {
		reader->script.form = RUBY_SINGLETON_FORM;
		class = ruby_class_field(target, reader, class, layout->class_attached, reader->attached_key);
		flags = capture_word(target, class);
	}
	if (ruby_is_class_or_module(flags))
		ruby_find_string(
			target, reader,
			ruby_class_field(target, reader, class, layout->class_path, reader->path_key),
			&reader->script.scope);
	return 0;
}

/* The first variable of Object is its path, and that of its singleton class is what that is attached to. */
static __always_inline void ruby_learn_keys(capture_target target, struct ruby_reader *reader)
{
	const struct ruby_layout *layout = script_layout_of(&reader->script);
	__u64 object = capture_word(target, reader->script.chain.process.root + layout->object_class);
	__u64 vm = capture_word(target, reader->script.chain.process.root + layout->vm);

	reader->shapes = layout->vm_shapes ? capture_word(target, vm + layout->vm_shapes) : 0;
	ruby_load_variables(target, reader, object);
	reader->path_key = reader->script.words[1];
	ruby_load_variables(target, reader, capture_word(target, object + 8));
	reader->attached_key = reader->script.words[1];
}
