/*
 * Builds and sends a task record, which has the task's counters and its system call tallies. For any program.
 */
#pragma once

#include "bpf/core/shared.h"

#define MORE_TALLIES 480 /* newer kernels make no task storage larger than a page */

struct more_tallies {
	__u64 tallies[MORE_TALLIES];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct more_tallies);
} more_tallies SEC(".maps");

static __always_inline struct more_tallies *more_tallies_of(struct task_struct *task,
							    const struct task_state *state)
{
	return state->has_more_tallies ? bpf_task_storage_get(&more_tallies, task, NULL, 0) : NULL;
}

static __always_inline __u64 kernel_metrics(struct task_struct *task)
{
	struct mm_struct___before_6_2 *old = NULL;
	struct mm_struct *mm = NULL;
	bool has_pages =
		bpf_core_field_exists(mm->rss_stat[0].count) || bpf_core_field_exists(old->rss_stat.count);

	return (bpf_core_field_exists(task->sched_info.run_delay) ? KERNEL_HAS_RUN_QUEUE : 0) |
	       (bpf_core_field_exists(task->ioac.read_bytes) ? KERNEL_HAS_DISK_IO : 0) |
	       (has_pages ? KERNEL_HAS_RESIDENT_PAGES : 0);
}

static __always_inline __u64 task_resident_pages(struct task_struct *task)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct mm_struct___before_6_2 *old = (void *)mm;
	long long pages = 0;

	if (!mm || task->flags & PF_KTHREAD)
		return 0;
	if (bpf_core_field_exists(mm->rss_stat[0].count))
		pages = BPF_CORE_READ(mm, rss_stat[0].count) + BPF_CORE_READ(mm, rss_stat[1].count) +
			BPF_CORE_READ(mm, rss_stat[3].count);
	else if (bpf_core_field_exists(old->rss_stat.count))
		pages = BPF_CORE_READ(old, rss_stat.count[0].counter) +
			BPF_CORE_READ(old, rss_stat.count[1].counter) +
			BPF_CORE_READ(old, rss_stat.count[3].counter);
	return pages > 0 ? pages : 0;
}

/* The OOM killer also marks a process that was exiting by itself, and that has another exit code. */
static __always_inline bool task_is_oom_killed(struct task_struct *task)
{
	return task->signal->oom_mm && task->signal->group_exit_code == SIGNAL_KILL;
}

static __always_inline __u64 task_root(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, fs, root.mnt) * 3 + (__u64)BPF_CORE_READ(task, fs, root.dentry);
}

static __always_inline void task_describe(struct task_struct *task, const struct task_state *state,
					  __u32 type, __u64 time, struct task_record *ret)
{
	__u32 flags = state->born_watched ? TASK_BORN_WATCHED : 0;

	flags |= task->flags & PF_EXITING ? TASK_EXITING : 0;
	flags |= task->exit_state && !task_is_on_cpu(task) ? TASK_DEAD : 0;
	flags |= task_is_oom_killed(task) ? TASK_OOM_KILLED : 0;
	ret->header = (struct record_header){ type, flags, time, state->key, state->consumers };
	ret->identity = state->identity;
	bpf_probe_read_kernel(ret->comm, sizeof(ret->comm), task->comm);
	ret->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	ret->tracer = state->tracer;
	ret->root = flags & TASK_EXITING ? 0 : task_root(task);
	ret->cpu_ns = task->se.sum_exec_runtime;
	ret->minor_faults = task->min_flt;
	ret->major_faults = task->maj_flt;
	ret->voluntary_switches = task->nvcsw;
	ret->involuntary_switches = task->nivcsw;
	ret->read_bytes = bpf_core_field_exists(task->ioac.rchar) ? task->ioac.rchar : 0;
	ret->written_bytes = bpf_core_field_exists(task->ioac.wchar) ? task->ioac.wchar : 0;
	ret->run_queue_ns =
		bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
	ret->disk_read_bytes = bpf_core_field_exists(task->ioac.read_bytes) ? task->ioac.read_bytes : 0;
	ret->disk_written_bytes = bpf_core_field_exists(task->ioac.write_bytes) ? task->ioac.write_bytes : 0;
	ret->resident_pages = type == RECORD_FREE ? 0 : task_resident_pages(task);
}

/* `few` must be a constant, and `more` be known to be NULL or not. */
static __always_inline struct task_record *task_record_reserve(const __u64 *tallies, __u64 few,
							       const struct more_tallies *more)
{
	__u64 count = few + (more ? MORE_TALLIES : 0);
	struct task_record *record = ring_reserve(sizeof(*record) + count * sizeof(*tallies));

	if (!record) {
		__sync_fetch_and_add(&totals.lost_task_records, 1);
		return NULL;
	}
	if (few)
		bpf_probe_read_kernel(record->tallies, few * sizeof(*tallies), tallies);
	if (more)
		bpf_probe_read_kernel(record->tallies + few, sizeof(*more), more);
	record->tally_count = count;
	return record;
}

/* Reserves a record, and fills in only its tallies. */
static __always_inline struct task_record *task_record_new(struct task_struct *task, struct task_state *state,
							   bool with_tallies)
{
	struct more_tallies *more = more_tallies_of(task, state);

	if (!with_tallies || !state->tally_count)
		return task_record_reserve(NULL, 0, NULL);
	if (more)
		return task_record_reserve(state->tallies, FEW_TALLIES, more);
	if (state->tally_count <= FEW_TALLIES / 4)
		return task_record_reserve(state->tallies, FEW_TALLIES / 4, NULL);
	return task_record_reserve(state->tallies, FEW_TALLIES, NULL);
}

/* `new_comm` is for a rename, whose tracepoint fires before the name changes. Otherwise it is NULL. */
static __noinline __attribute__((unused)) void task_send(struct task_struct *task, struct task_state *state,
							 __u32 type, const char *new_comm)
{
	__u64 time = bpf_ktime_get_ns();
	struct task_record *record = task_record_new(task, state, type != RECORD_FREE);

	if (!record)
		return;
	task_describe(task, state, type, time, record);
	if (new_comm)
		bpf_probe_read_kernel_str(record->comm, sizeof(record->comm), new_comm);
	ring_submit(record);
}
