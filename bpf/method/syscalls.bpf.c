/*
 * Samples system calls. A sample comes as the call starts, with the call's key as its kind. A plain note
 * follows as it returns, with its length in nanoseconds as the weight.
 */
#include "bpf/method/method.h"

const volatile __u32 period = 1;

/* One for each call, so that each call's own total is right too. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SYSCALL_KEYS);
	__type(key, __u32);
	__type(value, struct picker);
} pickers SEC(".maps");

/* When a task's sampled call began, after the time that sampling it took; or 0. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u64);
} starts SEC(".maps");

SEC("tp_btf/sys_enter")
int BPF_PROG(profd_call, void *registers, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = recorded(task);

	if (!state)
		return 0;

	__u64 *start = bpf_task_storage_get(&starts, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* If the kernel skipped the last call's return, this call's must not be taken for it. */
	if (start)
		*start = 0;

	__u32 key = syscall_key(task, number);
	struct picker *picker = bpf_map_lookup_elem(&pickers, &key);
	struct draft *draft = picker && picker_picks(picker, period) ? task_draft(task) : NULL;

	if (!draft)
		return 0;
	draft_begin_note(draft, state, (struct note){ .kind = key, .weight = period });
	if (draft_send(draft) && start)
		*start = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(profd_return)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 *start = bpf_task_storage_get(&starts, task, NULL, 0);

	if (!start || !*start)
		return 0;

	__u64 length = bpf_ktime_get_ns() - *start;
	struct task_state *state = watched(task);

	*start = 0;
	if (state)
		note_send(state, (struct note){ .weight = length });
	return 0;
}
