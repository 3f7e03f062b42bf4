/*
 * Corrects the pc of a thread that is inside a uprobe. While the kernel handles one, the saved pc is just
 * past the breakpoint, or in an out-of-line copy of the instruction that is being single-stepped. A walk from
 * there would be cut short. This applies to anyone's uprobes, not only ours.
 */
#pragma once

#include "bpf/core/shared.h"

#define LONGEST_STEP 16

struct uprobe_task {
	unsigned long vaddr, xol_vaddr;
} __attribute__((preserve_access_index));

struct task_struct___probed {
	struct uprobe_task *utask; /* from its first hit on */
} __attribute__((preserve_access_index));

#ifdef __TARGET_ARCH_x86
#define BREAKPOINT 0xcc
#define FUNCTION_ALIGNMENT 16

/* The pc also follows a breakpoint once the kernel has emulated a push of one byte, and after padding. */
static __always_inline __u64 before_breakpoint(const struct saved_registers *user)
{
	__u64 top = user_word(user->sp);
	__u8 before[2];

	if (bpf_probe_read_user(before, sizeof(before), (void *)(user->ip - sizeof(before))) ||
	    before[1] != BREAKPOINT || (before[0] == BREAKPOINT && user->ip % FUNCTION_ALIGNMENT == 0))
		return user->ip;
	return top == user->bp || top == user->bx || top == user->ax ? user->ip : user->ip - 1;
}
#else
#define before_breakpoint arch_pc
#endif

static __noinline __u64 pc_outside_probe(struct task_struct *task, const struct saved_registers *user,
					 bool in_kernel)
{
	struct task_struct___probed *probed = (void *)task;
	struct uprobe_task *steps =
		bpf_core_field_exists(probed->utask) ? BPF_CORE_READ(probed, utask) : NULL;
	__u64 pc = arch_pc(user);

	if (!steps)
		return pc;

	__u64 copy = BPF_CORE_READ(steps, xol_vaddr);

	if (copy && pc - copy < LONGEST_STEP)
		return BPF_CORE_READ(steps, vaddr) + (pc - copy);
	return in_kernel && !copy && settings.read_user_memory ? before_breakpoint(user) : pc;
}
