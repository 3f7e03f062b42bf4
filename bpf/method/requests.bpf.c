/*
 * -e requests: reports each read and write of a stream socket, and each time that a thread spent off the CPU,
 * with who woke it. The daemon makes requests of those.
 *
 * Bytes arrive long before a busy server reads them, and often before it has accepted the connection. So
 * arrivals are stamped for every socket of the machine, and a read collects its stamp.
 */
#include "bpf/method/requests.h"
#include "bpf/method/sockets.h"
#include "bpf/method/wait_reasons.h"

#define MAX_ARRIVALS 32768
#define GO_ATTEMPTS 8 /* a thread of Go has no goroutine at its very start */
#define UNIX_ROUTE 1  /* no pair of ports */

const volatile __u8 call_classes[SYSCALL_COMPAT] = { 0 };
/* From Linux 6.3. Before, only TCP has a tracepoint for arrivals. */
const volatile bool has_data_ready = false;
const volatile __u32 ring_cpus = 1; /* how many share a ring */

__u64 lost_notes = 0;

struct worker {
	__u64 since, woken, waker; /* `since` is 0 while it runs */
	__u64 ran_ns;		   /* its CPU time by `since` */
	__u64 argument, place;
	__u32 kind; /* these three are of its last wait that was no preemption */
	__u64 polled;
	__u64 writing,
		delivered;  /* the socket of the write that it is in, and when that last reached a peer */
	__u64 last_written; /* the socket of its last note, if that was of a write */
	__u64 goroutine;    /* as last reported */
	__u64 timed_out_at; /* the place of its last wait, if no thread ended that and it used no socket since
			     */
	__u64 exec_id;
	__u32 route;   /* the ports of that write */
	__u32 reading; /* 1 more than the descriptor of the read that it is in, or 0 */
	bool is_in_write;
	__u8 go_attempts;
	bool is_go, is_preempted;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct worker);
} workers SEC(".maps");

/* Of the first byte that a socket's reader has yet to read. */
struct arrival {
	__u64 time, sender;
	__u32 position; /* its sequence number, for TCP */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_ARRIVALS);
	__type(key, __u64); /* the socket's address */
	__type(value, struct arrival);
} arrivals SEC(".maps");

/* In an interrupt, the current task is not the one that wakes another. */
struct cpu {
	__u64 borrowed; /* bytes of notes since the ring was last roomy */
	bool in_handler, in_timer, in_softirq;
	bool is_delivering; /* the soft interrupt carries the current task's own write to a local socket */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

static __always_inline struct cpu *this_cpu(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpus, &zero);
}

static __always_inline struct worker *worker_of(struct task_struct *task)
{
	return task->pid ? bpf_task_storage_get(&workers, task, NULL, 0) : NULL;
}

/* Never from the scheduler, where memory must not be allocated. */
static __always_inline struct worker *worker_new(struct task_struct *task)
{
	return bpf_task_storage_get(&workers, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/*
 * A flood of these notes must cost the session no sample, nor a burst of stacks any request. So past half of
 * the ring they get an eighth of it more, even of the part that stacks may not use.
 */
static __always_inline bool has_room(void)
{
	struct cpu *cpu = this_cpu();
	__u64 used = ring_used(), size = settings.ring_size;

	if (!cpu)
		return false;
	cpu->borrowed = used < size / 2 ? 0 : cpu->borrowed + sizeof(struct method_record);
	return cpu->borrowed * ring_cpus < size / 8 && used < size - size / 16;
}

static __always_inline void send(const struct task_state *state, __u64 now, const struct note *note)
{
	struct method_record *record = has_room() ? ring_reserve(sizeof(*record)) : NULL;

	if (!record) {
		__sync_fetch_and_add(&lost_notes, 1);
		return;
	}
	record->header = (struct record_header){ RECORD_METHOD, 0, now, state->key, owner.consumer };
	record->note = *note;
	record->note.method = owner.method;
	record->note.weight = lost_notes;
	ring_submit(record);
}

/* Of the current task: its goroutine, NO_GOROUTINE, or 0 if it is no thread of Go. */
__noinline __u64 find_goroutine(struct worker *worker)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct go_thread go = { 0 };

	if (!worker || !settings.read_user_memory)
		return 0;
	if (worker->exec_id != task->self_exec_id) {
		worker->exec_id = task->self_exec_id;
		worker->go_attempts = worker->is_go = 0;
	}
	if (!worker->is_go && worker->go_attempts >= GO_ATTEMPTS)
		return 0;
	worker->go_attempts++;
	worker->is_go |= go_find(task, arch_saved_go_g(task), &go);
	return worker->is_go ? go.goroutine ?: NO_GOROUTINE : 0;
}

/* Go switches goroutines unseen, so they are looked at whenever a sample may be taken. */
static __always_inline void report_goroutine(struct task_struct *task, struct worker *worker)
{
	__u64 goroutine = find_goroutine(worker);
	struct task_state *state = goroutine != worker->goroutine ? watched(task) : NULL;

	if (!state)
		return;
	worker->goroutine = goroutine;
	send(state, bpf_ktime_get_ns(),
	     &(struct note){ .kind = NOTE_GOROUTINE << NOTE_TYPE_SHIFT,
			     .values[VALUE_GOROUTINE] = goroutine });
}

/* Waits */

/* Waits at one depth of the stack, whose calls have the same first argument, are in one place. */
static __always_inline __u64 place_of_wait(struct task_struct *task, __u64 argument)
{
	__u64 sp = 0;

	bpf_probe_read_kernel(&sp, sizeof(sp), &((struct saved_registers *)bpf_task_pt_regs(task))->sp);
	return sp + (argument << 20);
}

static __always_inline void begin_wait(struct task_struct *task, struct worker *worker, __u64 since,
				       bool is_preempted)
{
	worker->ran_ns = task->se.sum_exec_runtime;
	worker->is_preempted = is_preempted;
	if (!is_preempted) {
		worker->kind = read_wait_kind(task, is_stopped(task), &worker->argument);
		worker->place = place_of_wait(task, worker->argument);
	}
	worker->since = since;
}

static __noinline void end_wait(struct task_struct *task, struct worker *worker, __u64 until, __u64 now)
{
	struct task_state *state = watched(task);
	struct note note = {
		.values = { [WAIT_SINCE] = worker->since, [WAIT_WOKEN] = worker->since, [WAIT_UNTIL] = until }
	};

	/* A wake can come just before the switch, or go unseen. */
	if (!worker->is_preempted && (!worker->woken || worker->woken > worker->since)) {
		note.kind = worker->kind | (worker->place == worker->timed_out_at ? NOTE_IS_RETRY : 0);
		note.values[WAIT_ARGUMENT] = worker->argument;
		note.values[WAIT_WOKEN] = worker->woken ?: until;
		note.values[WAIT_WAKER] = worker->waker;
		worker->timed_out_at = worker->waker ? 0 : worker->place;
	}
	worker->since = worker->woken = worker->waker = 0;
	if (state)
		send(state, now, &note);
}

/*
 * For the current task. The kernel sometimes skips a program, and a wait whose end went unseen would pass for
 * CPU time.
 */
static __always_inline void catch_up(struct task_struct *task, struct worker *worker)
{
	if (!worker->since)
		return;

	__u64 now = bpf_ktime_get_ns();

	end_wait(task, worker, now - (task->se.sum_exec_runtime - worker->ran_ns), now);
}

/* Sockets */

static __always_inline __u32 route_of(__u32 from_port, __u32 to_port)
{
	return from_port << 16 | to_port;
}

static __always_inline void stamp(struct sock *sk, struct arrival arrival, bool is_first)
{
	__u64 key = (__u64)sk;
	struct arrival *known = bpf_map_lookup_elem(&arrivals, &key);

	if (!known)
		bpf_map_update_elem(&arrivals, &key, &arrival, BPF_ANY);
	else if (is_first || known->position != arrival.position)
		*known = arrival;
}

/* Bytes have been queued for the socket's reader, or are about to be. */
static __always_inline void see_arrival(struct sock *sk, bool is_tcp, bool is_first)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct worker *worker = worker_of(task);
	struct cpu *cpu = this_cpu();
	__u32 route = is_tcp ? route_of(tcp_remote_port(sk), tcp_local_port(sk)) : UNIX_ROUTE;
	struct task_state *sender =
		worker && worker->writing && worker->route == route ? watched(task) : NULL;
	struct arrival arrival = { bpf_ktime_get_ns(), sender ? sender->key : 0,
				   is_tcp ? tcp_read_position(sk) : 0 };

	if (sender)
		worker->delivered = arrival.time;
	if (cpu && is_tcp)
		cpu->is_delivering = arrival.sender;
	if (is_tcp || is_first)
		stamp(sk, arrival, is_first);
}

SEC("tp_btf/sk_data_ready")
int BPF_PROG(profd_arrived, struct sock *sk)
{
	enum stream_kind kind = stream_kind_of(sk);

	if (kind != STREAM_NONE && BPF_CORE_READ(sk, __sk_common.skc_state) != SOCKET_LISTENING)
		see_arrival(sk, kind == STREAM_TCP, kind == STREAM_UNIX && unix_queue_length(sk) == 1);
	return 0;
}

SEC("tp_btf/tcp_probe")
int BPF_PROG(profd_segment, struct sock *sk, struct sk_buff *segment)
{
	__u32 sequence[2] = { 0 };

	bpf_core_read(sequence, sizeof(sequence), &segment->cb);
	if (sequence[0] != sequence[1])
		see_arrival(sk, true, false);
	return 0;
}

static __always_inline void collect_arrival(const struct stream *stream, __u32 size, struct note *note)
{
	__u64 key = (__u64)stream->sk;
	struct arrival *arrival = bpf_map_lookup_elem(&arrivals, &key);

	if (!arrival ||
	    arrival->position != (stream->kind == STREAM_TCP ? tcp_read_position(stream->sk) - size : 0))
		return;
	note->values[VALUE_TIME] = arrival->time;
	note->values[VALUE_SENDER] = arrival->sender;
	arrival->time = arrival->sender = 0;
}

/* Sends a note about one of the current task's descriptors, if that is a stream socket. */
__noinline int report_socket(__u32 type, __u32 fd, __u32 size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = watched(task);
	struct stream stream = { 0 };

	if (!state || !stream_find(task, fd, &stream))
		return 0;

	struct worker *worker = worker_new(task);

	if (!worker || (type == NOTE_READ_NOTHING && worker->last_written != stream.id))
		return 0;

	catch_up(task, worker);

	bool is_tcp = stream.kind == STREAM_TCP;
	__u32 port = is_tcp ? tcp_local_port(stream.sk) : 0;
	struct note note = {
		.kind = type << NOTE_TYPE_SHIFT | (stream_is_served(&stream) ? NOTE_IS_SERVED : 0) | port,
		.values = { [VALUE_SOCKET] = stream.id, [VALUE_POLLED] = worker->polled },
	};

	note.values[VALUE_GOROUTINE] = worker->goroutine = find_goroutine(worker);
	worker->polled = worker->last_written = worker->timed_out_at = 0;
	if (type == NOTE_READ)
		collect_arrival(&stream, size, &note);
	if (type == NOTE_WRITING && stream_has_unread(&stream))
		note.kind |= NOTE_HAS_UNREAD;
	send(state, bpf_ktime_get_ns(), &note);
	if (type != NOTE_WRITING)
		return 0;
	worker->writing = stream.id;
	worker->route = is_tcp ? route_of(port, tcp_remote_port(stream.sk)) : UNIX_ROUTE;
	if (!has_data_ready && !is_tcp && !unix_queue_length(unix_peer(stream.sk)))
		see_arrival(unix_peer(stream.sk), false, true);
	worker->delivered = 0;
	return 0;
}

static __always_inline void report_written(struct task_struct *task, struct worker *worker, long size)
{
	struct task_state *state = task_state_of(task);

	if (!state)
		return;
	send(state, bpf_ktime_get_ns(),
	     &(struct note){ .kind = NOTE_WROTE << NOTE_TYPE_SHIFT,
			     .values = { [VALUE_SOCKET] = worker->writing,
					 [VALUE_TIME] = worker->delivered,
					 [VALUE_SIZE] = size > 0 ? size : 0 } });
	worker->last_written = worker->writing;
	worker->writing = 0;
}

static __always_inline enum call_class class_of(struct task_struct *task, __u64 number)
{
	barrier_var(number);
	if (number >= SYSCALL_COMPAT)
		return CALL_OTHER;

	enum call_class class = call_classes[number];

	return class && !arch_in_compat_syscall(task) ? class : CALL_OTHER;
}

/*
 * While a task is preempted inside a program, the kernel skips that program for the other tasks of its CPU. A
 * missed read or write would join two requests into one, so each of these two programs checks that the other
 * ran.
 */
SEC("tp_btf/sys_enter")
int BPF_PROG(profd_entered, struct syscall_registers *registers, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call_class class = class_of(task, number);
	struct worker *worker = class != CALL_OTHER ? worker_of(task) : NULL;
	__u32 fd = arch_syscall_argument(registers);

	if (worker && worker->reading)
		report_socket(NOTE_MISSED, worker->reading - 1, 0);
	if (worker)
		worker->writing = 0;
	if (class == CALL_WRITES || class == CALL_CLOSES)
		report_socket(class == CALL_WRITES ? NOTE_WRITING : NOTE_CLOSING, fd, 0);
	if (!worker)
		return 0;
	worker->reading = class == CALL_READS ? fd + 1 : 0;
	worker->is_in_write = class == CALL_WRITES;
	if (class == CALL_POLLS && !worker->polled)
		worker->polled = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(profd_left, struct syscall_registers *registers, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call_class class = class_of(task, (__s32)arch_syscall(registers));
	struct worker *worker = class != CALL_OTHER ? worker_of(task) : NULL;
	__u32 fd = arch_syscall_argument(registers);

	if (class == CALL_WRITES && worker && worker->writing)
		report_written(task, worker, result);
	else if (class == CALL_WRITES && worker && !worker->is_in_write && result > 0)
		report_socket(NOTE_MISSED, fd, 0);
	else if (class == CALL_READS)
		report_socket(result > 0 ? NOTE_READ : NOTE_READ_NOTHING, fd, result);
	else if (class == CALL_ACCEPTS && result >= 0)
		report_socket(NOTE_ACCEPTED, result, 0);
	else if (class == CALL_CONNECTS)
		report_socket(NOTE_CONNECTED, fd, 0);
	if (worker)
		worker->reading = worker->is_in_write = 0;
	return 0;
}

/* The scheduler */

SEC("tp_btf/sched_switch")
int BPF_PROG(profd_switched, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	struct worker *worker = worker_of(previous);
	__u64 now = 0;

	if (worker) {
		catch_up(previous, worker);
		if (worker->is_go && !(previous->flags & PF_EXITING))
			report_goroutine(previous, worker);
		now = bpf_ktime_get_ns();
		begin_wait(previous, worker, now, preempted || !previous->__state);
	}
	worker = worker_of(next);
	if (worker && worker->since) {
		now = now ?: bpf_ktime_get_ns();
		end_wait(next, worker, now, now);
	}
	return 0;
}

/* The key of the current task, if it is in the session and this is its own doing; otherwise 0. */
static __always_inline __u64 find_waker(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu *cpu = this_cpu();

	if (!cpu || !task->pid || cpu->in_handler || cpu->in_timer ||
	    (cpu->in_softirq && !cpu->is_delivering))
		return 0;

	struct task_state *state = watched(task);

	return state ? state->key : 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(profd_woken, struct task_struct *task)
{
	struct worker *worker = worker_of(task);

	if (!worker)
		return 0;
	worker->woken = bpf_ktime_get_ns();
	worker->waker = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? 0 : find_waker();
	return 0;
}

/* A new thread has been waiting since ever, and its creator ends that. */
SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(profd_started, struct task_struct *task)
{
	struct worker *worker = worker_of(task);

	if (worker)
		*worker = (struct worker){
			.since = 1, .woken = bpf_ktime_get_ns(), .waker = find_waker(), .place = 1
		};
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(profd_created, struct task_struct *task)
{
	if (watched(task))
		worker_new(task);
	return 0;
}

/* Starts tracking the threads that are new to the session. */
SEC("iter/task")
int profd_joined(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || task->exit_state || !watched(task) || worker_of(task))
		return 0;

	struct worker *worker = worker_new(task);

	if (worker && !task_is_on_cpu(task))
		begin_wait(task, worker, 1, !task->__state);
	return 0;
}

/* Interrupts */

#define SET_ON(tracepoint, assignments)       \
	SEC("tp_btf/" #tracepoint)            \
	int profd_##tracepoint(void *ctx)     \
	{                                     \
		struct cpu *cpu = this_cpu(); \
		if (cpu)                      \
			assignments;          \
		return 0;                     \
	}

SET_ON(irq_handler_entry, cpu->in_handler = true)
SET_ON(irq_handler_exit, cpu->in_handler = false)
SET_ON(softirq_entry, cpu->in_softirq = true)
SET_ON(softirq_exit, cpu->in_softirq = cpu->is_delivering = false)
SET_ON(hrtimer_expire_exit, cpu->in_timer = false)

/* The timer that takes samples is one of these. */
SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(profd_ticked)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct worker *worker = worker_of(task);
	struct cpu *cpu = this_cpu();

	if (cpu)
		cpu->in_timer = true;
	if (!worker || task->flags & PF_EXITING)
		return 0;
	catch_up(task, worker);
	report_goroutine(task, worker);
	return 0;
}
