/* Reads why a thread is off the CPU, for -e waits and for the waits of history. */
#pragma once

#include "bpf/method/method.h"
#include "bpf/method/waits.h"

const volatile __u32 restart_key = 0; /* of restart_syscall, which is number 0 in the 32-bit ABIs */

static __always_inline bool is_stopped(struct task_struct *task)
{
	/* A parent that waits in vfork counts as frozen too, but has not been asked to freeze. */
	return task->__state & (STATE_STOPPED | STATE_FROZEN) ||
	       (task->jobctl & JOBCTL_TRAP_FREEZE && BPF_CORE_READ_BITFIELD_PROBED(task, frozen));
}

/*
 * Which call restart_syscall resumes. Only the name of its restart function says: do_restart_poll, one of
 * several for sleeps, or futex_wait_restart, which replaces itself with do_no_restart_syscall.
 */
static __always_inline __u32 resumed_call(struct task_struct *task)
{
	static const char format[] = "%ps";
	__u64 function = (__u64)BPF_CORE_READ(task, restart_block.fn);
	char name[8] = "";

	bpf_snprintf(name, sizeof(name), format, &function, sizeof(function));
	if (name[0] == 'd' && name[3] == 'r')
		return WAIT_RESUMES_POLL;
	if (name[0] == 'd' || name[0] == 'f')
		return WAIT_RESUMES_FUTEX;
	/* Without symbols it is a number. */
	return name[0] > '9' ? WAIT_RESUMES_SLEEP : 0;
}

/* Returns the kind of a note. */
static __noinline __u32 read_syscall(struct task_struct *task, __u64 *ret_argument)
{
	const struct syscall_registers *saved = (void *)bpf_task_pt_regs(task);
	__s32 number;

	if (task->flags & PF_KTHREAD)
		return WAIT_OF_KERNEL_THREAD;
	if (bpf_probe_read_kernel(&number, sizeof(number), &arch_syscall(saved)) || number < 0)
		return 0;
	bpf_probe_read_kernel(ret_argument, sizeof(*ret_argument), &arch_syscall_argument(saved));

	__u32 key = syscall_key(task, number);

	return key | WAIT_IN_SYSCALL | (key == restart_key || key == SYSCALL_COMPAT ? resumed_call(task) : 0);
}

/* The kind of a note about the thread. A stop has interrupted whatever call it was in. */
static __always_inline __u32 read_wait_kind(struct task_struct *task, bool was_stopped, __u64 *ret_argument)
{
	__u32 kind = was_stopped ? 0 : read_syscall(task, ret_argument);

	return kind | (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_FOR_DISK : 0);
}

/* Returns the depth. */
static __always_inline __u32 read_task_stack(struct task_struct *task, __u64 *ret)
{
	long size = bpf_get_task_stack(task, ret, MAX_KERNEL_FRAMES * sizeof(*ret), 0);

	if (size <= 0)
		return 0;
	ret[0]--; /* it is a return address, as the others are */
	return (__u64)size / sizeof(*ret);
}

static __always_inline void draft_set_task_depth(struct draft *draft, __u32 depth)
{
	draft_set_kernel_depth(draft, depth);
	draft->record.header.flags |= depth ? SAMPLE_IN_KERNEL | SAMPLE_OF_TASK : 0;
}
