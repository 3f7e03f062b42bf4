/*
 * What every reader of an interpreter's frames starts from, and how it sends them. It is compiled into BPF
 * and the worker; see capture_env.h.
 *
 * A loop is two nested global functions, a turn of 32 steps and 32 such turns, so the verifier follows 64
 * iterations rather than 1,024. Linux 6.1 lets calls nest eight deep, and the callers take four of those.
 */
#pragma once

#include "bpf/runtime/script/caches.h"
#include "bpf/runtime/script/records.h"

#define SCRIPT_TURNS 32
#define SCRIPT_MIXER 0x9e3779b97f4a7c15ull

_Static_assert(MAX_SCRIPT_FRAMES == SCRIPT_TURNS * SCRIPT_TURNS, "two loops reach the limit");

/* The first member of each runtime's reader, under the name `chain`. */
struct script_chain {
	struct script_process process;
	struct script_thread thread;
	struct script_frames_record record;
};

#define script_layout_of(reader) ((const void *)&(reader)->chain.process.layout)

/*
 * A field in a copy of a struct. The copy's size is a power of two, plus a word to spare. It must be declared
 * as aligned, or a newer clang loads each byte by itself.
 */
#define script_field(type, bytes, offset) (((type *)(bytes))[(offset) % (sizeof(bytes) - 8) / sizeof(type)])

static __always_inline __u64 script_mix(__u64 digest, __u64 word)
{
	digest = (digest ^ word) * SCRIPT_MIXER;
	return digest ^ digest >> 29;
}

/* The chain has its process and its thread. */
static __always_inline void script_begin(struct script_chain *chain, const struct record_header *sample)
{
	chain->record.header = *sample;
	chain->record.header.type = RECORD_SCRIPT_FRAMES(chain->process.runtime);
	chain->record.count = 0;
}

CAPTURE_STEP int script_flush(struct script_chain *chain, __u32 flags)
{
	if (!chain)
		return false;

	__u64 count = chain->record.count;

	limit_var(count, SCRIPT_RECORD_FRAMES);
	chain->record.header.flags = flags;

	long err = capture_output(&chain->record, offsetof(struct script_frames_record, entries) +
							  count * sizeof(struct script_entry));

	chain->record.count = 0;
	return !err;
}

/* For a step, which may then add two entries. */
static __always_inline bool script_make_room(struct script_chain *chain)
{
	return chain->record.count <= SCRIPT_RECORD_FRAMES - 2 || script_flush(chain, 0);
}

static __always_inline void script_add(struct script_chain *chain, struct script_entry entry)
{
	chain->record.entries[chain->record.count++ % SCRIPT_RECORD_FRAMES] = entry;
}

/* What the id's slot holds once its record has been sent in this period. */
static __always_inline __u64 script_stamp(const struct script_chain *chain, __u64 id)
{
	return id + (chain->record.header.time >> SCRIPT_PERIOD_SHIFT);
}
