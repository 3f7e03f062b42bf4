/*
 * The waits of history. Nothing here runs when a thread blocks or wakes: a thread of the daemon runs these
 * programs at random instants. A scan reads two words of each task, to find those that have woken. A visit
 * then sends a sample of one of them.
 *
 * The thread is not stopped, so its copy counts only if it has not run by the end. If it has, the sample goes
 * without the user stack, and the daemon tries again to catch it in the same wait: at the same pc and
 * sp, and with the same first argument, such as a descriptor or a futex.
 */
#define READS_OTHER_TASK

#include "bpf/method/wait_sampler.h"
#include "bpf/method/wait_reasons.h"

/* The interrupt that wakes our thread may wake others, this many nanoseconds before we have the CPU. */
#define WAKE_UP_TIME 10000

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} own_births SEC(".maps");

const volatile __u32 own_pid = 0;

bool has_missed_births;
struct thread_scan scan;
struct thread_visit visit;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct draft);
} own_visit_draft SEC(".maps");

static __always_inline bool list_thread(struct task_struct *task, struct listed_thread *ret)
{
	struct task_state *state = watched(task);

	/* Our own threads are mostly busy sampling when they are sampled. */
	if (!state || task->exit_state || state->identity.pid == own_pid)
		return false;
	*ret = (struct listed_thread){ .task = (__u64)task,
				       .tid = state->identity.tid,
				       .kernel_id = task->pid };
	return true;
}

static __always_inline void announce_birth(struct task_struct *task)
{
	struct listed_thread thread;

	if (list_thread(task, &thread) &&
	    bpf_ringbuf_output(&own_births, &thread, sizeof(thread), BPF_RB_NO_WAKEUP))
		has_missed_births = true;
}

/* These two are attached after the main object's, and so find the task's state up to date. */
SEC("tp_btf/task_newtask")
int BPF_PROG(profd_wait_born, struct task_struct *task)
{
	announce_birth(task);
	return 0;
}

/* A thread that execs takes its leader's id. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(profd_wait_exec, struct task_struct *task, int old_id)
{
	if (old_id != task->pid)
		announce_birth(task);
	return 0;
}

SEC("iter/task")
int profd_wait_list(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct listed_thread thread;

	if (task && list_thread(task, &thread))
		bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
	return 0;
}

/* It lets a program load from any address, without a call to a helper. */
/* NOLINTNEXTLINE(readability-redundant-declaration): only a newer libbpf declares it */
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;

#define task_field(task, field, is_typed) ((is_typed) ? (task)->field : BPF_CORE_READ(task, field))

/* Never 0. The task may have been freed. The scheduler's statistics keep both words close together. */
static __always_inline __u64 activity_of(struct task_struct *task, bool is_typed)
{
	if (bpf_core_field_exists(task->sched_info.pcount))
		return 2 * task_field(task, sched_info.pcount, is_typed) + 2 +
		       !!task_field(task, sched_info.last_queued, is_typed);
	return 2 * (task_field(task, nvcsw, is_typed) + task_field(task, nivcsw, is_typed)) + 2 +
	       !task_field(task, __state, is_typed);
}

static __always_inline long scan_thread(__u64 index, bool may_cast)
{
	if (index >= SCAN_BATCH)
		return 1;

	const struct listed_thread *thread = &scan.threads[index];
	struct task_struct *task = (void *)thread->task;

	if (may_cast)
		task = bpf_rdonly_cast(task, bpf_core_type_id_kernel(struct task_struct));
	if (activity_of(task, may_cast) == thread->activity)
		scan.results[index] = SCAN_UNCHANGED;
	else if (task_field(task, pid, may_cast) != (int)thread->kernel_id ||
		 task_field(task, exit_state, may_cast))
		scan.results[index] = SCAN_GONE;
	else
		scan.results[index] = SCAN_CHANGED;
	return 0;
}

static long scan_by_loads(__u64 index, void *unused)
{
	return scan_thread(index, true);
}

static long scan_by_helper(__u64 index, void *unused)
{
	return scan_thread(index, false);
}

/* Only one of these two is loaded. Each task is a cache miss, and plain loads let the CPU overlap them. */
SEC("syscall")
int profd_wait_scan(void *ctx)
{
	bpf_loop(scan.count, scan_by_loads, NULL, 0);
	return 0;
}

SEC("syscall")
int profd_wait_probe(void *ctx)
{
	bpf_loop(scan.count, scan_by_helper, NULL, 0);
	return 0;
}

enum thread_activity {
	THREAD_RUNS,
	THREAD_IS_QUEUED,
	THREAD_IS_BLOCKED,
};

/*
 * What the thread would be doing if we had not come. One that we pushed off this CPU counts as running, and
 * one that woke behind us as still blocked. Otherwise we would mostly measure ourselves.
 */
static __always_inline enum thread_activity find_activity(struct task_struct *task)
{
	struct task_struct *self = bpf_get_current_task_btf();

	if (task_is_on_cpu(task))
		return THREAD_RUNS;
	if (task->__state)
		return THREAD_IS_BLOCKED;
	if (!bpf_core_field_exists(task->sched_info.pcount) ||
	    task->thread_info.cpu != bpf_get_smp_processor_id())
		return THREAD_IS_QUEUED;

	__u64 queued = task->sched_info.last_queued, arrived = self->sched_info.last_arrival;

	if (queued == arrived)
		return THREAD_RUNS;
	return queued + WAKE_UP_TIME > arrived ? THREAD_IS_BLOCKED : THREAD_IS_QUEUED;
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	asm volatile("" ::: "memory");
	return task->nvcsw + task->nivcsw;
}

static __always_inline bool has_run(struct task_struct *task, __u64 switches)
{
	return task_is_on_cpu(task) || switches_of(task) != switches;
}

struct stack_copy {
	struct task_struct *task;
	__u64 start, size;
};

static long copy_page(__u64 index, const struct stack_copy *copy)
{
	struct sample_record *record = (void *)other_task_copy;
	__u64 offset = index ? index * PAGE - copy->start % PAGE : 0;
	__u64 size = PAGE - (copy->start + offset) % PAGE, left = copy->size - offset;

	if (offset >= copy->size)
		return 1;
	size = size < left ? size : left;
	limit_var(offset, MAX_STACK_COPY);
	limit_var(size, PAGE);
	if (task_read(copy->task, record->stack + offset, size, copy->start + offset) == 0)
		record->stack_size = offset + size;
	/* Without the page that sp is in, the rest is of no use. */
	return !record->stack_size && offset + size > RED_ZONE;
}

/* Fills other_task_copy with the draft and that memory. A page that cannot be read is left as zeroes. */
static __always_inline void copy_span(struct task_struct *task, const struct draft *draft, struct span span)
{
	struct sample_record *record = (void *)other_task_copy;
	struct stack_copy copy = { task, span.start, span.end - span.start };

	bpf_probe_read_kernel(record, sizeof(*record), &draft->record);
	record->stack_base = span.start;
	record->stack_size = 0;
	bpf_loop(MAX_STACK_COPY / PAGE, copy_page, &copy, 0);
}

static __noinline bool send_copied(__u32 type)
{
	struct sample_record *record = (void *)other_task_copy;
	__u64 size = (record->stack_size + 7) & -8ull;

	limit_var(size, MAX_STACK_COPY);
	if (!ring_has_room(size))
		return false;
	record->header.type = type;
	return ring_output(record, sizeof(*record) + size,
			   ring_used() > settings.batch_size ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

/* As send_runtime_frames and send_with_user_stack, but it leaves the sample in other_task_copy. */
static __always_inline bool copy_user_stack(struct task_struct *task, const struct task_state *state,
					    struct draft *draft)
{
	struct stack_plan *plan = &draft->plan;

	other_task_was_busy = false;
	runtimes_capture(task, &draft->runtime, &draft->record);
	*plan = (struct stack_plan){ 0 };
	stack_plan_make(task, state, draft->record.registers, plan);
	labels_capture(task, &draft->labels, plan->goroutine, &draft->record.header);
	draft->record.resume_sp = plan->resume_sp;
	draft->record.resume_pc = plan->resume_pc;
	if (plan->other.end) {
		copy_span(task, draft, plan->other);
		if (!send_copied(RECORD_WINDOW))
			return false;
	}
	copy_span(task, draft, plan->own);
	return !other_task_was_busy;
}

static __always_inline bool may_copy(const struct draft *draft)
{
	return settings.read_user_memory &&
	       (draft->record.header.flags & (SAMPLE_HAS_USER | SAMPLE_FOREIGN_ABI)) == SAMPLE_HAS_USER;
}

/* The runtimes' frames have the draft's time, so a new one leaves out any that were sent. */
static __noinline void send_without_stack(struct task_struct *task, struct draft *draft)
{
	draft->record.header.time = bpf_ktime_get_ns();
	copy_span(task, draft, (struct span){ 0 });
	if (send_copied(RECORD_SAMPLE))
		return;
	count_lost(owner.consumer);
	visit.activity = 0;
}

/* Takes note of a thread's wait. Returns false if it is running. */
static __always_inline bool see_wait(struct task_struct *task, struct draft *draft)
{
	__u64 before = visit.activity, now = activity_of(task, true);
	enum thread_activity activity = find_activity(task);

	visit.activity = task->__state && activity == THREAD_IS_BLOCKED ? now : 0;
	if (activity == THREAD_RUNS)
		return false;
	visit.pc = draft->record.pc;
	visit.sp = draft->record.registers[SP_REGISTER];
	visit.note = (struct note){ .method = owner.method, .values[WAIT_SINCE] = visit.since };
	visit.note.kind = read_wait_kind(task, is_stopped(task), &visit.note.values[WAIT_ARGUMENT]);
	/* It was preempted just before we came. */
	if (activity == THREAD_IS_BLOCKED && !visit.activity &&
	    !(visit.note.kind & (WAIT_IN_SYSCALL | WAIT_OF_KERNEL_THREAD)))
		activity = THREAD_IS_QUEUED;
	visit.note.kind |= activity == THREAD_IS_QUEUED ? WAIT_QUEUED : 0;
	visit.note.kind |= now == before ? WAIT_UNCHANGED : 0;
	return true;
}

static __always_inline bool is_in_same_wait(struct task_struct *task, const struct draft *draft)
{
	__u64 argument = 0;

	read_wait_kind(task, false, &argument);
	return !task_is_on_cpu(task) && draft->record.pc == visit.pc &&
	       draft->record.registers[SP_REGISTER] == visit.sp &&
	       argument == visit.note.values[WAIT_ARGUMENT];
}

/* It is attached to one thread. */
SEC("iter.s/task")
int profd_wait_visit(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct task_state *state = task ? task_state_of(task) : NULL;
	__u32 zero = 0;
	struct draft *draft = bpf_map_lookup_elem(&own_visit_draft, &zero);

	if (!state || !draft || task->exit_state)
		return 0;

	bool is_retry = visit.pc;
	__u64 switches = switches_of(task);

	if (!(state->consumers & owner.consumer)) {
		note_send(state, (struct note){ 0 });
		return 0;
	}
	draft_begin(draft, state, owner.consumer);
	draft->record.pc = 0;
	draft_add_registers(draft, task, state);
	visit.result = is_retry ? VISIT_TOO_SLOW : VISIT_DONE;
	if (is_retry && !is_in_same_wait(task, draft))
		return 0;
	if (!is_retry && !see_wait(task, draft)) {
		note_send(state, (struct note){ .values[WAIT_SINCE] = visit.since });
		return 0;
	}
	draft->record.note = visit.note;

	/* The kernel frames of a thread that was preempted in its own code explain nothing. */
	bool is_preempted =
		(visit.note.kind & (WAIT_QUEUED | WAIT_IN_SYSCALL | WAIT_OF_KERNEL_THREAD)) == WAIT_QUEUED;
	__u32 depth = is_preempted ? 0 : read_task_stack(task, draft->record.kernel);

	if (!has_run(task, switches)) {
		draft_set_task_depth(draft, depth);
		if (!may_copy(draft)) {
			send_without_stack(task, draft);
			return 0;
		}
		draft->record.code = is_preempted ? task_word(task, draft->record.pc) : 0;
		if (copy_user_stack(task, state, draft) && !has_run(task, switches) &&
		    send_copied(RECORD_SAMPLE)) {
			visit.result = VISIT_DONE;
			return 0;
		}
	}
	visit.activity = 0;
	if (is_retry)
		return 0;
	send_without_stack(task, draft);
	visit.result = may_copy(draft) ? VISIT_TOO_SLOW : VISIT_DONE;
	return 0;
}
