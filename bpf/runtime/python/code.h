/*
 * Gives each of Python's code objects an id, and sends its name, file and line table to the collector.
 *
 * A code object's address is reused as soon as it is freed, and so are those of its strings. So the id is a
 * digest of their text as well. Every object's type is checked, because a frame may be half built.
 */
#pragma once

#include "bpf/runtime/python/layout.h"
#include "bpf/runtime/script/chain.h"

#define PYTHON_DIGEST_WORDS 8 /* from the end of a string */

/* A string in the target. */
struct python_string {
	__u64 object, data, digest;
	__u32 size, width;
};

/* One sample's work. */
struct python_reader {
	struct script_chain chain;
	__u64 interpreter, thread;  /* the search for the thread's state */
	__u64 frame, cframe;	    /* to be read next */
	__u64 cycle_check;	    /* a frame already passed; reaching it again means a cycle */
	__u64 code_type, text_type; /* once they have been checked */
	__u64 code, code_id;	    /* of the last frame */
	struct python_string name, file;
	__u64 words[PYTHON_DIGEST_WORDS];
	_Alignas(__u64) __u8 frame_bytes[PYTHON_FRAME_BYTES + 8], code_bytes[PYTHON_CODE_BYTES + 8];
};

/* `name` has a character in each byte, and `mask` covers them and the NUL. */
static __always_inline bool python_type_is(capture_target target, const struct python_reader *reader,
					   __u64 type, __u64 *checked, __u64 name, __u64 mask)
{
	const struct python_layout *layout = script_layout_of(reader);

	if (type != *checked &&
	    (capture_word(target, capture_word(target, type + layout->type_name)) & mask) != name)
		return false;
	*checked = type;
	return type != 0;
}

CAPTURE_STEP int python_read_string(capture_target target, struct python_reader *reader,
				    struct python_string *string, __u64 object)
{
	enum {
		COMPACT = 1 << 3,
		ASCII = 1 << 4
	};

	if (!reader || !string)
		return false;

	const struct python_layout *layout = script_layout_of(reader);
	__u64 *words = reader->words;

	/*
	 * With the GIL or without, the type and the length come in this order, and then a hash and the state.
	 */
	string->object = 0;
	if (capture_read(target, words, 4 * sizeof(__u64), (object + layout->object_type)) ||
	    !python_type_is(target, reader, words[0], &reader->text_type, 's' | 't' << 8 | 'r' << 16,
			    0xffffffff))
		return false;

	__u64 state = words[3] >> (layout->text_state_shift & 15), size = (words[1] & 0xffffff) * (state & 7);
	/* A string that is not ASCII has two more fields before its text, or three before Python 3.12. */
	__u64 more_fields = layout->minor < 12 ? 24 : 16;
	__u64 data = object + layout->ascii_data + (state & ASCII ? 0 : more_fields);
	__u64 tail = size, digest = size;

	limit_var(tail, sizeof(reader->words));
	__builtin_memset(reader->words, 0, sizeof(reader->words));
	if (!(state & COMPACT) || capture_read(target, words, tail, (data + size - tail)))
		return false;
	for (int i = 0; i < PYTHON_DIGEST_WORDS; i++)
		digest = script_mix(digest, words[i]);
	*string = (struct python_string){ object, data, digest, size, state & 7 };
	return true;
}

static __always_inline long python_copy_string(capture_target target, const struct python_string *string,
					       struct script_text *ret)
{
	__u64 size = string->size;

	ret->size = size;
	ret->width = string->width;
	limit_var(size, MAX_SCRIPT_TEXT);
	return capture_read(target, ret->bytes, size, string->data);
}

static __always_inline bool python_send_sized(capture_target target, struct python_reader *reader,
					      __u64 table, __u64 size, __u64 capacity)
{
	const struct python_layout *layout = script_layout_of(reader);
	struct script_code_record *record = capture_reserve(sizeof(*record) + capacity);

	if (!record)
		return false;
	record->header = reader->chain.record.header;
	record->header.type = RECORD_SCRIPT_CODE(RUNTIME_PYTHON);
	record->id = reader->code_id;
	record->form = layout->minor;
	record->first_line = script_field(__u32, reader->code_bytes, layout->code_first_line);
	limit_var(size, capacity);
	record->detail_size = size;
	if (python_copy_string(target, &reader->name, &record->name) |
	    python_copy_string(target, &reader->file, &record->file) |
	    capture_read(target, record->detail, size, (table + layout->bytes_data))) {
		capture_discard(record);
		return false;
	}
	return capture_submit(record, sizeof(*record) + size) == 0;
}

CAPTURE_STEP int python_send_code(capture_target target, struct python_reader *reader, __u64 table,
				  __u64 size)
{
	if (!reader)
		return false;
	if (size <= 2048)
		return python_send_sized(target, reader, table, size, 2048);
	return python_send_sized(target, reader, table, size, MAX_SCRIPT_DETAIL);
}

/* Reads `reader->code`, and sets its id. Returns false if it cannot be named. */
CAPTURE_STEP int python_read_code(capture_target target, struct python_reader *reader)
{
	if (!reader)
		return false;

	const struct python_layout *layout = script_layout_of(reader);
	const __u64 code_name = 'c' | 'o' << 8 | 'd' << 16 | 'e' << 24;

	if (capture_read(target, reader->code_bytes, layout->code_size % PYTHON_CODE_BYTES, reader->code))
		return false;

	__u64 type = script_field(__u64, reader->code_bytes, layout->object_type);
	__u64 name = script_field(__u64, reader->code_bytes, layout->code_name);
	__u64 file = script_field(__u64, reader->code_bytes, layout->code_file);
	__u64 table = script_field(__u64, reader->code_bytes, layout->code_line_table);

	if (!python_type_is(target, reader, type, &reader->code_type, code_name, 0xffffffffff) || !file ||
	    !python_read_string(target, reader, &reader->name, name) ||
	    (file != reader->file.object && !python_read_string(target, reader, &reader->file, file)))
		return false;

	__u64 size = capture_word(target, table + layout->object_length);
	__u64 id = script_mix(reader->chain.process.seed, reader->code);

	id = script_mix(script_mix(id, reader->name.digest), reader->file.digest);
	id = script_mix(script_mix(id, table), size);
	id = script_mix(id, script_field(__u32, reader->code_bytes, layout->code_first_line));
	reader->code_id = id;

	__u64 *sent = script_sent_slot(id);
	__u64 stamp = script_stamp(&reader->chain, id);

	/* If sending fails, the collector may still know the id from earlier. */
	if (sent && *sent != stamp && python_send_code(target, reader, table, size))
		*sent = stamp;
	return true;
}
