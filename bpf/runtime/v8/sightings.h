/*
 * Notes which function each JSFunction on a thread's stack is, before the garbage collector can move it.
 *
 * Native code may keep no frame pointer, so the chain of frames cannot be followed from here. Instead the
 * whole stack is searched for what looks like a JavaScript frame. A false find does no harm, because the
 * worker looks up only the frames that it really walks.
 */
#pragma once

#include "bpf/core/stack_sizes.h"
#include "bpf/runtime/script/chain.h"
#include "bpf/runtime/v8/records.h"

#define V8_PROGRAM "node"
#define V8_WINDOW_WORDS 64
#define V8_LARGEST_FRAME (1 << 20)
#define V8_WAKE_INTERVAL 5000000 /* in nanoseconds */

struct v8_reader {
	struct script_chain chain;
	__u64 address, end; /* of the window, and of the stack */
	__u64 index;	    /* in the window, of the next word to look at */
	__u64 function;	    /* that is to be noted next, or 0 */
	__u64 last_function;
	__u64 script, script_id, script_map; /* the last Script that was checked */
	__u64 has_news;			     /* a function had not been seen before */
	__u64 window[V8_WINDOW_WORDS + 2];
	_Alignas(__u64) __u8 object[128 + 8];
};

/* Looks for a JSFunction, a context and a saved frame pointer in a row. It is global in both BPF programs. */
__noinline int v8_find_frame(struct v8_reader *reader)
{
	if (!reader)
		return 0;
	_Pragma("nounroll") for (int turn = 0; turn < V8_WINDOW_WORDS; turn++)
	{
		__u64 i = reader->index;

		barrier_var(i);
		if (i >= V8_WINDOW_WORDS)
			break;

		const __u64 *words = &reader->window[i];
		__u64 growth = words[2] - (reader->address + (i + 3) * sizeof(__u64));
		__u64 faults = (((words[0] ^ 1) | (words[1] ^ 1) | growth) & 7) | growth / V8_LARGEST_FRAME;

		reader->index = i + 1;
		barrier_var(faults);
		if (!faults) {
			reader->function = words[0];
			break;
		}
	}
	return 0;
}

/* A built-in function has no Script. */
static __always_inline bool v8_take_script(capture_target target, struct v8_reader *reader, __u64 script)
{
	const struct v8_process *layout = script_layout_of(reader);

	if (script == reader->script)
		return script;
	if (capture_read(target, reader->object, V8_SCRIPT_ID + sizeof(__u64), script - 1))
		return false;

	__u64 map = script_field(__u64, reader->object, 0);

	if (map != reader->script_map &&
	    (__u16)capture_word(target, map - 1 + V8_MAP_TYPE) != layout->script_type)
		return false;
	reader->script = script;
	reader->script_map = map;
	reader->script_id = script_field(__u64, reader->object, V8_SCRIPT_ID) >> 32;
	return true;
}

static __always_inline void v8_note_function(capture_target target, struct v8_reader *reader, __u64 function)
{
	const struct v8_process *layout = script_layout_of(reader);
	__u64 shared = capture_word(target, function - 1 + layout->function_shared);

	if (capture_read(target, reader->object, (layout->shared_literal_id + sizeof(__u32)) % 128,
			 shared - 1))
		return;

	__u32 literal_id = script_field(__u32, reader->object, layout->shared_literal_id);

	if (!v8_take_script(target, reader, script_field(__u64, reader->object, layout->shared_script)) ||
	    !script_make_room(&reader->chain))
		return;
	script_add(&reader->chain, (struct script_entry){ function, reader->script_id, literal_id });
	script_add(&reader->chain, (struct script_entry){ shared, 0, 0 });

	__u64 id = script_mix(script_mix(reader->chain.record.header.thread, reader->script_id), literal_id);
	__u64 *seen = script_sent_slot(id);

	if (seen) {
		reader->has_news |= *seen ^ id;
		*seen = id;
	}
}

/* Returns whether there is more to do. */
CAPTURE_STEP int v8_step(capture_target target, struct v8_reader *reader)
{
	if (!reader)
		return false;

	__u64 function = reader->function;

	reader->function = 0;
	if (function % sizeof(__u64) == 1 && function != reader->last_function) {
		reader->last_function = function;
		v8_note_function(target, reader, function);
	}
	if (reader->index >= V8_WINDOW_WORDS) {
		reader->address += V8_WINDOW_WORDS * sizeof(__u64);
		if (reader->address >= reader->end)
			return false;
		reader->index = 0;
		capture_read(target, reader->window, sizeof(reader->window), reader->address);
	}
	v8_find_frame(reader);
	return true;
}

CAPTURE_LOOP(v8_step, struct v8_reader, SCRIPT_TURNS)

CAPTURE_STEP int v8_turn(capture_target target, struct v8_reader *reader)
{
	return v8_step_loop(target, reader);
}

CAPTURE_LOOP(v8_turn, struct v8_reader, SCRIPT_TURNS)

/*
 * The worker can read names only while the process lives, so the collector is woken: for a function that is
 * new, and in a session, where the line of every last sample counts.
 */
__noinline int v8_wake_collector(struct v8_reader *reader)
{
	__u64 *woken = script_thread_slot(RUNTIME_V8 * SCRIPT_MIXER);

	if (!reader || !woken)
		return 0;

	struct record_header wake = reader->chain.record.header;

	if (!reader->has_news && (wake.consumers == 1 << ALWAYS_ON || wake.time - *woken < V8_WAKE_INTERVAL))
		return 0;
	*woken = wake.time;
	wake.type = RECORD_WAKE;
	ring_output(&wake, sizeof(wake), BPF_RB_FORCE_WAKEUP);
	return 0;
}

static __always_inline void v8_read_thread(capture_target target, struct v8_reader *reader,
					   const __u64 *registers)
{
	const struct v8_process *layout = script_layout_of(reader);
	const struct sample_record *sample =
		(const void *)registers - offsetof(struct sample_record, registers);
	__u64 sp = registers[SP_REGISTER] & -8ull, called = layout->function_register;
	__u64 size = usual_stack_size(sp, sample->first_sp, reader->chain.thread.pointer);

	limit_var(called, MAX_REGISTERS - 1);
	limit_var(size, MAX_STACK_COPY);
	reader->end = sp + size;
	reader->address = sp - V8_WINDOW_WORDS * sizeof(__u64);
	reader->index = V8_WINDOW_WORDS;
	/* A function that has yet to make its frame is only in this register. */
	reader->function = registers[called];
	reader->last_function = reader->script = reader->has_news = 0;
	reader->script_map = -1;
	v8_turn_loop(target, reader);
	if (reader->chain.record.count && script_flush(&reader->chain, 0))
		v8_wake_collector(reader);
}
