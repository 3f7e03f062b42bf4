/*
 * What the BPF programs of every method build on. A method is a way of collecting other than the timer. Each
 * session that uses one loads its own copy of the method's object, so these globals and maps are that
 * session's.
 */
#pragma once

#include "bpf/core/capture.h"

/* Set before the programs are attached. */
struct owner owner SEC(".data.owner") = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct draft);
} own_task_drafts SEC(".maps");

/*
 * The state of a task that is in the session, paused or not; otherwise NULL. A task that the session's user
 * may no longer trace is out at once, although only the next sweep says so.
 */
static __always_inline struct task_state *watched(struct task_struct *task)
{
	struct task_state *state = task_state_of(task);

	if (!state || !(state->consumers & owner.consumer))
		return NULL;
	return owner.consumer & settings.confined && tracer_of(task, state) != state->tracer ? NULL : state;
}

static __always_inline bool is_recorded(const struct task_state *state)
{
	return owner.consumer & settings.recording & ~state->muted;
}

/* The state of a task that the session is recording now; otherwise NULL. */
static __always_inline struct task_state *recorded(struct task_struct *task)
{
	struct task_state *state = watched(task);

	return state && is_recorded(state) ? state : NULL;
}

/* For programs that can be preempted: those of uprobes and system calls. A failure is counted as a loss. */
static __always_inline struct draft *task_draft(struct task_struct *task)
{
	struct draft *draft =
		bpf_task_storage_get(&own_task_drafts, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!draft)
		count_lost(owner.consumer);
	return draft;
}

static __always_inline void draft_begin_note(struct draft *draft, const struct task_state *state,
					     struct note note)
{
	draft_begin(draft, state, owner.consumer);
	draft->record.note = note;
	draft->record.note.method = owner.method;
}

/* Sends a note without a stack. Returns whether there was room; if not, it has been counted as lost. */
static __always_inline bool note_send(const struct task_state *state, struct note note)
{
	struct record_header header = { RECORD_METHOD, 0, bpf_ktime_get_ns(), state->key, owner.consumer };
	/* Notes may use more of the ring than stacks, but not the part that is left for task records. */
	bool has_room = ring_used() < settings.ring_size - settings.ring_size / 16;
	struct method_record *record = has_room ? ring_reserve(sizeof(*record)) : NULL;

	if (!record) {
		count_lost(owner.consumer);
		return false;
	}
	*record = (struct method_record){ header, note };
	record->note.method = note.method ?: owner.method;
	ring_submit(record);
	return true;
}

/*
 * Picks one event at random from each run of `period` events. So totals are right to within a period, and no
 * periodic behaviour of the program can alias with the samples.
 */
struct picker {
	__u32 position, chosen;
};

static __always_inline bool picker_picks(struct picker *picker, __u32 period)
{
	__u32 position = picker->position;

	if (!position)
		picker->chosen = bpf_get_prandom_u32() % period;
	picker->position = position + 1 < period ? position + 1 : 0;
	return position == picker->chosen;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
