/* x86-64: the kernel's view of a thread's registers, and where things sit on a user stack. */
#pragma once

#define SP_REGISTER 7
#define GO_G_REGISTER 14
#define GO_VDSO_SP_REGISTER 12 /* where Go keeps the goroutine's sp during a call into the vDSO */
#define RED_ZONE 128

/*
 * A signal's frame lies below the vector registers, whose size depends on the CPU. These are the distances of
 * the frame's fields from a SIGNAL_FRAME_STEP boundary.
 */
#define SIGNAL_FRAME_STEP 64
#define SIGNAL_FRAME_STEPS 192
#define SIGNAL_FRAME_ALTSTACK (456 - 24)
#define SIGNAL_FRAME_SP (456 - 168)

#define TS_COMPAT 0x2
#define USER32_CS 0x23

struct task_struct;

struct thread_info {
	__u32 status, cpu;
} __attribute__((preserve_access_index));

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

/* Fixed by the ptrace ABI. */
struct saved_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp,
		ss;
};

struct syscall_registers {
	struct saved_registers user;
};

#define arch_in_compat_syscall(task) ((task)->thread_info.status & TS_COMPAT)
#define arch_thread_pointer(task) ((task)->thread.fsbase)

static __always_inline bool arch_in_kernel(const struct saved_registers *interrupted)
{
	return (interrupted->cs & 3) == 0;
}

static __always_inline bool arch_is_foreign(const struct saved_registers *user)
{
	return (__u16)user->cs == USER32_CS;
}

static __always_inline __u64 arch_pc(const struct saved_registers *user)
{
	return user->ip;
}

/* The system call that the registers were saved by, or a negative number; and its first argument. */
#define arch_syscall(saved) ((saved)->user.orig_ax) /* only its low half counts */
#define arch_syscall_argument(saved) ((saved)->user.di)

static __always_inline void arch_number_registers(const struct saved_registers *user, __u64 *ret)
{
	ret[0] = user->ax;
	ret[1] = user->dx;
	ret[2] = user->cx;
	ret[3] = user->bx;
	ret[4] = user->si;
	ret[5] = user->di;
	ret[6] = user->bp;
	ret[7] = user->sp;
	ret[8] = user->r8;
	ret[9] = user->r9;
	ret[10] = user->r10;
	ret[11] = user->r11;
	ret[12] = user->r12;
	ret[13] = user->r13;
	ret[14] = user->r14;
	ret[15] = user->r15;
	ret[16] = user->ip;
}

/* Go's thread-local copy of g, which survives assembly and C. Any other program has something else there. */
static __always_inline __u64 arch_go_g(struct task_struct *task, __u64 thread_pointer,
				       const __u64 *registers __attribute__((unused)))
{
	return thread_pointer ? task_word(task, thread_pointer - 8) : 0;
}

/* The same, for a caller that has no copy of the registers. */
#define arch_saved_go_g(task) arch_go_g(task, arch_thread_pointer(task), NULL)
