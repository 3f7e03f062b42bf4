/*
 * Counts each system call in the calling task's own storage, so that no CPU waits for another. Most threads
 * use a few dozen calls, and get a short list. One that uses more moves to a table of them all.
 */
#pragma once

#include "bpf/shared.h"

struct all_tallies {
	__u64 by_key[SYSCALL_KEYS];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct all_tallies);
} all_tallies SEC(".maps");

static __always_inline void count_among_all(struct task_struct *task, struct task_state *state, __u64 key)
{
	struct all_tallies *all =
		bpf_task_storage_get(&all_tallies, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!all) {
		__sync_fetch_and_add(&totals.untracked_tasks, 1);
		return;
	}
	if (!state->has_all_tallies) {
		for (int i = 0; i < FEW_TALLIES; i++) {
			__u64 tally = state->tallies[i];

			all->by_key[TALLY_KEY(tally)] = tally;
		}
		state->has_all_tallies = true;
	}
	barrier_var(key);
	all->by_key[TALLY_KEY(key)] = (all->by_key[TALLY_KEY(key)] | key) + TALLY_ONE;
}

/* Returns false if the list is full. A free slot looks like key 0 with no calls, and may be taken by any key.
 */
static __always_inline bool count_among_few(struct task_state *state, __u64 key)
{
	__u8 *hint = &state->hints[key % TALLY_HINTS];
	__u64 guess = *hint;

	if (guess < FEW_TALLIES && state->tallies[guess] && TALLY_KEY(state->tallies[guess]) == key) {
		state->tallies[guess] += TALLY_ONE;
		return true;
	}
	for (int i = 0; i < FEW_TALLIES; i++) {
		__u64 tally = state->tallies[i];

		if (tally && TALLY_KEY(tally) != key)
			continue;
		state->tallies[i] = (tally | key) + TALLY_ONE;
		if (!tally)
			state->tally_count = i + 1;
		*hint = i;
		return true;
	}
	return false;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(profd_syscall, void *registers, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = task_state_of(task);

	if (!state)
		return 0;

	__u64 key = (__u32)number;

	if (key >= SYSCALL_COMPAT - 1)
		key = SYSCALL_INVALID;
	else if (arch_in_compat_syscall(task))
		key += SYSCALL_COMPAT;
	if (state->has_all_tallies || !count_among_few(state, key))
		count_among_all(task, state, key);
	state->syscalls++;
	return 0;
}
