/* Reads user memory once, so that daemon/profd/kernel/user_reads.c can watch how the kernel does it. */
#include "bpf/core/kernel.h"

__u64 address;
bool may_fault;

/* Like a ring and an interrupt's stack, this is in vmalloc's memory. */
char copy[8];

/* Never attached. The collector runs it, in its own thread, where taking a lock is harmless. */
SEC("syscall")
int profd_read_trial(void *ctx)
{
	if (may_fault)
		return bpf_copy_from_user(copy, sizeof(copy), (void *)address);
	return bpf_probe_read_user(copy, sizeof(copy), (void *)address) ||
	       bpf_probe_read_user_str(copy, sizeof(copy), (void *)address) < 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
