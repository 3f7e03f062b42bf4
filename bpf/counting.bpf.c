/*
 * Counts a perf event for each task. A discrete event is added as it happens. Of any other, what a CPU's
 * counter gained since the last switch goes to the task that is leaving. A note's weight is a task's gain
 * since its last.
 */
#include "bpf/method.h"

const volatile bool is_discrete = false;

struct count {
	__u64 total, reported;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct count);
} counts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} readings SEC(".maps");

static __always_inline struct count *count_of(struct task_struct *task, bool create)
{
	return bpf_task_storage_get(&counts, task, NULL, create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
}

static __always_inline void add(struct task_struct *task, __u64 gain)
{
	struct count *count = count_of(task, false);

	if (count && recorded(task))
		count->total += gain;
}

static __always_inline void report(struct task_struct *task)
{
	struct task_state *state = watched(task);
	struct count *count = state ? count_of(task, false) : NULL;
	__u64 total = count ? count->total : 0;

	if (count && total > count->reported &&
	    note_send(state, (struct note){ .weight = total - count->reported }))
		count->reported = total;
}

SEC("perf_event")
int profd_counted(void *ctx)
{
	add(bpf_get_current_task_btf(), 1);
	return 0;
}

/* The collector also runs it on each CPU at a barrier, which only a raw program allows. */
SEC("raw_tp/sched_switch")
int profd_leaving(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct bpf_perf_event_value now;
	__u32 zero = 0;
	__u64 *last = bpf_map_lookup_elem(&readings, &zero);

	if (!is_discrete && last &&
	    bpf_perf_event_read_value(&counters, BPF_F_CURRENT_CPU, &now, sizeof(now)) == 0) {
		add(task, now.counter - *last);
		*last = now.counter;
	}
	if (task->__state & STATE_DEAD)
		report(task);
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(profd_born, struct task_struct *task)
{
	if (watched(task) && !count_of(task, true))
		count_lost(owner.consumer);
	return 0;
}

SEC("iter/task")
int profd_counts(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task && !(task->flags & PF_EXITING) && watched(task) && count_of(task, true))
		report(task);
	return 0;
}
