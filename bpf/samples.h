/* The timer's program: picks the consumers that are due a sample, and copies registers and stack for them. */
#pragma once

#include "bpf/stacks.h"

/* Larger stacks are likely to have pages that were never touched, which would fail a single read. */
#define SINGLE_READ_LIMIT (16 * 1024ul)

/* All that a record needs. It is too big for BPF's stack, and timer interrupts do not nest. */
struct cpu_state {
	__u64 credit[MAX_CONSUMERS]; /* watched time that each consumer has not yet had a sample for */
	struct saved_registers user;
	struct sample_record draft;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

const volatile bool read_user_memory = true;

static __always_inline struct cpu_state *this_cpu(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpu_states, &zero);
}

/* The steps are global functions so that the verifier checks each once, rather than once for each path to it.
 */
__noinline __u64 consumer_if_due(__u64 index)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu || index >= MAX_CONSUMERS)
		return 0;

	__u64 period = settings.periods[index], credit = cpu->credit[index] + settings.timer_period;

	/* The remainder also sheds what an earlier consumer with a longer period left in this slot. */
	cpu->credit[index] = period ? credit % period : 0;
	return credit >= period ? 1ull << index : 0;
}

__noinline int count_lost(__u64 consumers)
{
	for (__u64 i = 0; i < MAX_CONSUMERS && consumers >> i; i++)
		__sync_fetch_and_add(&totals.lost_samples[i], consumers >> i & 1);
	return 0;
}

__noinline __u64 consumers_due(__u64 wanted)
{
	__u64 due = 0;

	for (__u64 i = 0; i < MAX_CONSUMERS && wanted >> i; i++)
		due |= consumer_if_due(wanted >> i & 1 ? i : MAX_CONSUMERS);
	return due;
}

enum copy_result {
	COPY_SENT,
	COPY_NO_ROOM,
	COPY_UNREADABLE,
};

static __always_inline enum copy_result send_copy(const struct sample_record *draft, __u64 start, __u64 size,
						  __u64 capacity, bool by_page)
{
	struct sample_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + capacity, 0);

	if (!record)
		return COPY_NO_ROOM;
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	if (by_page) {
		for (__u64 offset = 0; offset < capacity && offset < size; offset += PAGE)
			bpf_probe_read_user(record->stack + offset, PAGE, (void *)(start + offset));
	} else if (size && bpf_probe_read_user(record->stack, size, (void *)start)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return COPY_UNREADABLE;
	}

	__u64 used = offsetof(struct sample_record, kernel) + (draft->kernel_depth & 127) * sizeof(__u64);

	bpf_probe_read_kernel(record, used, draft);
	record->stack_base = start;
	record->stack_size = size;
	ring_submit(record);
	return COPY_SENT;
}

/* The verifier wants a constant size for each reservation. */
#define SEND_IF_WITHIN(kib, by_page) \
	if (size <= (kib)*1024)      \
	return send_copy(&cpu->draft, start, size, (kib)*1024, by_page)

__noinline int send_in_one_read(__u64 start, __u64 size)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return COPY_NO_ROOM;
	SEND_IF_WITHIN(1, false);
	SEND_IF_WITHIN(2, false);
	SEND_IF_WITHIN(4, false);
	SEND_IF_WITHIN(8, false);
	return send_copy(&cpu->draft, start, size, SINGLE_READ_LIMIT, false);
}

__noinline int send_by_page(__u64 start, __u64 size)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return COPY_NO_ROOM;
	SEND_IF_WITHIN(8, true);
	SEND_IF_WITHIN(24, true);
	SEND_IF_WITHIN(36, true);
	SEND_IF_WITHIN(48, true);
	SEND_IF_WITHIN(72, true);
	SEND_IF_WITHIN(128, true);
	SEND_IF_WITHIN(224, true);
	SEND_IF_WITHIN(352, true);
	return send_copy(&cpu->draft, start, size, MAX_STACK_COPY, true);
}

/* Sends this CPU's draft with a copy of user memory. The last eighth of the ring is kept for task records. */
__noinline int send_span(__u64 start, __u64 end)
{
	__u64 size = end - start;

	if (size > MAX_STACK_COPY)
		size = MAX_STACK_COPY;
	if (ring_used() + size > ring_size - ring_size / 8)
		return COPY_NO_ROOM;

	int result = size <= SINGLE_READ_LIMIT ? send_in_one_read(start, size) : COPY_UNREADABLE;

	return result == COPY_UNREADABLE ? send_by_page(start & -PAGE, size + start % PAGE) : result;
}

/* From the point of no return in an exec, the saved registers belong to a program that has gone. */
static __always_inline bool has_user_context(struct task_struct *task, const struct task_state *state)
{
	if (task->flags & (PF_KTHREAD | PF_EXITING) || !task->mm || !task->mm->start_code)
		return false;
	return state->exec_id == task->self_exec_id || !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline void draft_user_context(struct task_struct *task, struct cpu_state *cpu)
{
	struct sample_record *draft = &cpu->draft;

	if (bpf_probe_read_kernel(&cpu->user, sizeof(cpu->user), (void *)bpf_task_pt_regs(task)))
		return;
	draft->pc = arch_pc(&cpu->user);
	arch_number_registers(&cpu->user, draft->registers);
	/* io_uring's workers share a process's memory, but never run its code. */
	if (!draft->pc)
		return;
	draft->first_sp = task->mm->start_stack;
	draft->header.flags |= SAMPLE_HAS_USER | (arch_is_foreign(&cpu->user) ? SAMPLE_FOREIGN_ABI : 0);
}

__noinline int send_with_user_stack(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = this_cpu();
	struct task_state *state = task_state_of(task);
	struct stack_plan plan = { 0 };

	if (!cpu || !state)
		return COPY_NO_ROOM;
	stack_plan_make(task, state, cpu->draft.registers, &plan);
	cpu->draft.resume_sp = plan.resume_sp;
	cpu->draft.resume_pc = plan.resume_pc;
	if (plan.other.end) {
		cpu->draft.header.type = RECORD_WINDOW;
		if (send_span(plan.other.start, plan.other.end) != COPY_SENT)
			return COPY_NO_ROOM;
		cpu->draft.header.type = RECORD_SAMPLE;
	}
	return send_span(plan.own.start, plan.own.end);
}

SEC("perf_event")
int profd_sample(struct saved_registers *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = task_state_of(task);
	struct cpu_state *cpu = this_cpu();

	if (!state || !cpu)
		return 0;

	__u64 due = consumers_due(state->consumers & settings.sampling);

	if (!due)
		return 0;

	struct sample_record *draft = &cpu->draft;

	draft->header = (struct record_header){ RECORD_SAMPLE, 0, bpf_ktime_get_ns(), state->key, due };
	draft->kernel_depth = 0;
	if (arch_in_kernel(ctx)) {
		long size = bpf_get_stack(ctx, draft->kernel, sizeof(draft->kernel), 0);

		draft->kernel_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
		draft->header.flags |= SAMPLE_IN_KERNEL;
	}
	if (has_user_context(task, state))
		draft_user_context(task, cpu);

	bool readable = read_user_memory && draft->header.flags & SAMPLE_HAS_USER;

	if (readable)
		send_title(task, &draft->header);
	if ((readable && !(draft->header.flags & SAMPLE_FOREIGN_ABI) ? send_with_user_stack()
								     : send_span(0, 0)) != COPY_SENT)
		count_lost(due);
	return 0;
}
