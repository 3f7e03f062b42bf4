/*
 * Captures a sample of the current task, from any kind of BPF program.
 *
 * BPF does not unwind. It sends the user registers and a copy of the stack, and the collector walks that copy
 * (daemon/profd/unwind/walk.h). So no unwind tables are loaded into the kernel, there is no limit on depth,
 * and a process's very first samples are whole. Only the kernel's own stack is walked here, by the kernel.
 *
 * A sample is put together in a draft, and then sent:
 *
 *	draft_begin(draft, state, consumers);
 *	draft_add_kernel_stack(draft, ctx);	(optional)
 *	draft_send(draft);
 *
 * Sending writes up to five kinds of record to this CPU's ring, all with the same thread and time: the
 * command line, the frames that a language runtime read, the labels, a second stack if the call chain changes
 *stacks (a signal handler's, or a goroutine's), and last the sample itself. stacks.h decides which memory to
 *copy. If the ring is too full, the sample is dropped and counted.
 *
 * The verifier shapes the code in two ways. A reservation in the ring must have a constant size, so the copy
 * is rounded up to one of a few sizes. And the steps are global functions, which it checks once each rather
 * than once for each path; that is why they return int and test their pointers for NULL.
 */
#pragma once

#include "bpf/core/busy_storage.h"
#include "bpf/core/stacks.h"
#include "bpf/core/stepping.h"
#include "bpf/core/tracer.h"
#include "bpf/runtime/labels/processes.h"
#include "bpf/runtime/runtimes.h"

/* Larger stacks are likely to have pages that were never touched, which would fail a single read. */
#define SINGLE_READ_LIMIT (16 * 1024ul)

/* A sample while it is being put together. It is too big for BPF's stack, so it lives in a map. */
struct draft {
	struct saved_registers user;
	union {
		union runtime_scratch runtime;
		struct label_reader labels;
	};
	struct stack_plan plan;
	struct sample_record record;
};

/* Each object has its own, because another object's programs may interrupt these. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct draft);
} own_drafts SEC(".maps");

/* For programs that nothing preempts: those of perf events and of the scheduler. */
static __always_inline struct draft *cpu_draft(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&own_drafts, &zero);
}

static __always_inline void draft_begin(struct draft *draft, const struct task_state *state, __u64 consumers)
{
	draft->record.header =
		(struct record_header){ RECORD_SAMPLE, 0, bpf_ktime_get_ns(), state->key, consumers };
	draft->record.kernel_depth = 0;
}

static __always_inline void draft_set_kernel_depth(struct draft *draft, __u32 depth)
{
	draft->record.kernel_depth = depth;
	draft->record.header.flags |= depth >= settings.max_kernel_frames ? SAMPLE_KERNEL_CUT : 0;
}

static __always_inline void draft_add_kernel_stack(struct draft *draft, void *ctx)
{
	long size = bpf_get_stack(ctx, draft->record.kernel, sizeof(draft->record.kernel), 0);

	draft_set_kernel_depth(draft, size > 0 ? (__u64)size / sizeof(__u64) : 0);
	draft->record.header.flags |= SAMPLE_IN_KERNEL;
}

enum copy_result {
	COPY_SENT,
	COPY_NO_ROOM,
	COPY_UNREADABLE,
};

/*
 * Reserves a record with `capacity` bytes of stack, which must be a constant, and fills it from the draft and
 * from user memory. With `by_page`, a page that cannot be read is left as zeroes and the rest is still
 * copied.
 */
static __always_inline enum copy_result send_copy(const struct sample_record *draft, __u64 start, __u64 size,
						  __u64 capacity, bool by_page)
{
	struct sample_record *record = ring_reserve(sizeof(*record) + capacity);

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

/* The verifier needs a constant size for each reservation, so there is a ladder of sizes. */
#define SEND_IF_WITHIN(kib, by_page) \
	if (size <= (kib)*1024)      \
	return send_copy(&draft->record, start, size, (kib)*1024, by_page)

__noinline int send_in_one_read(const struct draft *draft, __u64 start, __u64 size)
{
	if (!draft)
		return COPY_NO_ROOM;
	SEND_IF_WITHIN(1, false);
	SEND_IF_WITHIN(2, false);
	SEND_IF_WITHIN(4, false);
	SEND_IF_WITHIN(8, false);
	return send_copy(&draft->record, start, size, SINGLE_READ_LIMIT, false);
}

__noinline int send_by_page(const struct draft *draft, __u64 start, __u64 size)
{
	if (!draft)
		return COPY_NO_ROOM;
	SEND_IF_WITHIN(8, true);
	SEND_IF_WITHIN(24, true);
	SEND_IF_WITHIN(36, true);
	SEND_IF_WITHIN(48, true);
	SEND_IF_WITHIN(72, true);
	SEND_IF_WITHIN(128, true);
	SEND_IF_WITHIN(224, true);
	SEND_IF_WITHIN(352, true);
	return send_copy(&draft->record, start, size, MAX_STACK_COPY, true);
}

/* Sends the draft with a copy of user memory from `start` to `end`. Returns an enum copy_result. */
__noinline int send_span(const struct draft *draft, __u64 start, __u64 end)
{
	__u64 size = end - start;

	if (size > MAX_STACK_COPY)
		size = MAX_STACK_COPY;
	if (!ring_has_room(size))
		return COPY_NO_ROOM;

	int result = size <= SINGLE_READ_LIMIT ? send_in_one_read(draft, start, size) : COPY_UNREADABLE;

	return result == COPY_UNREADABLE ? send_by_page(draft, start & -PAGE, size + start % PAGE) : result;
}

/* Kernel threads have no user registers. Late in an exec, the saved ones belong to the old program. */
static __always_inline bool has_user_context(struct task_struct *task, const struct task_state *state)
{
	if (task->flags & (PF_KTHREAD | PF_EXITING) || !task->mm || !task->mm->start_code)
		return false;
	return state->exec_id == task->self_exec_id || !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* Adds the user registers, if there are any. It also works for a task that is not running. */
static __always_inline void draft_add_registers(struct draft *draft, struct task_struct *task,
						const struct task_state *state)
{
	struct sample_record *record = &draft->record;

	record->header.flags |= tracer_of(task, state) == state->tracer ? 0 : SAMPLE_NEW_TRACER;
	if (!has_user_context(task, state) ||
	    bpf_probe_read_kernel(&draft->user, sizeof(draft->user), (void *)bpf_task_pt_regs(task)))
		return;
	record->pc = pc_outside_probe(task, &draft->user, record->header.flags & SAMPLE_IN_KERNEL);
	arch_number_registers(&draft->user, record->registers);
	/* io_uring's workers share a process's memory, but never run its code. */
	if (!record->pc)
		return;
	record->first_sp = task->mm->start_stack;
	record->header.flags |= SAMPLE_HAS_USER | (arch_is_foreign(&draft->user) ? SAMPLE_FOREIGN_ABI : 0);
}

/* The runtimes' calls nest deepest, so they are not made from under the large frame of the next function. */
__noinline int send_runtime_frames(struct draft *draft)
{
	if (draft)
		runtimes_capture(bpf_get_current_task_btf(), &draft->runtime, &draft->record);
	return 0;
}

/* Sends the labels, then the second stack if the call chain has one, and then the sample itself. */
__noinline int send_with_user_stack(struct draft *draft)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = task_state_to_read(task, IN_HARD_INTERRUPT);

	if (!draft || !state)
		return COPY_NO_ROOM;

	struct stack_plan *plan = &draft->plan;

	draft->record.code = user_word(draft->record.pc);
	*plan = (struct stack_plan){ 0 };
	stack_plan_make(task, state, draft->record.registers, plan);
	labels_capture(task, &draft->labels, plan->goroutine, &draft->record.header);
	draft->record.resume_sp = plan->resume_sp;
	draft->record.resume_pc = plan->resume_pc;
	if (plan->other.end) {
		draft->record.header.type = RECORD_WINDOW;
		if (send_span(draft, plan->other.start, plan->other.end) != COPY_SENT)
			return COPY_NO_ROOM;
		draft->record.header.type = RECORD_SAMPLE;
	}
	return send_span(draft, plan->own.start, plan->own.end);
}

/* Returns whether it was sent. If not, it has been counted as lost. */
__noinline int draft_send(struct draft *draft)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = task_state_to_read(task, IN_HARD_INTERRUPT);

	if (!draft || !state)
		return false;
	draft_add_registers(draft, task, state);

	const struct record_header *header = &draft->record.header;
	bool readable = settings.read_user_memory && header->flags & SAMPLE_HAS_USER;

	if (readable)
		send_title(task, header);

	bool has_stack = readable && !(header->flags & SAMPLE_FOREIGN_ABI);

	if (has_stack)
		send_runtime_frames(draft);

	int result = has_stack ? send_with_user_stack(draft) : send_span(draft, 0, 0);

	if (result == COPY_SENT)
		return true;
	count_lost(header->consumers);
	return false;
}
