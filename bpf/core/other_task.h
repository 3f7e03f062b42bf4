/*
 * Reads the memory of a task other than the current one, from a sleepable program that one thread runs.
 *
 * A read may wait for a page from a disk. But it must not wait for as long as a target likes, because the
 * kernel frees no task storage and removes no uprobe while a sleepable program runs. So it fails if the
 * process's mappings are being changed, or if a FUSE server would have to supply the page.
 */
#pragma once

#include "bpf/core/kernel.h"
#include "bpf/core/records.h"

#include <asm-generic/errno-base.h>

#define FUSE_MAGIC 0x65735546

/* Room for the largest record. Nothing is reserved in a ring during a read, since that would hold it up. */
__u64 other_task_copy[(sizeof(struct sample_record) + MAX_STACK_COPY + PAGE) / sizeof(__u64)];

/* Set when a read fails only because the mappings were being changed. The caller clears it. */
bool other_task_was_busy;

/* Where the mapping that was last looked up ends, or 0 if it is FUSE's. */
__u64 other_task_readable_end;

/* The verifier follows these functions anew at each call, so they have as few branches as can be. */
static long check_mapping(struct task_struct *task, struct vm_area_struct *mapping, void *unused)
{
	bool is_fuse = BPF_CORE_READ(mapping, vm_file, f_inode, i_sb, s_magic) == FUSE_MAGIC;

	other_task_readable_end = is_fuse ? 0 : mapping->vm_end;
	return 0;
}

/*
 * After a failure `to` is zeroes. The rare read that spans two mappings fails, because a second lookup would
 * add almost half to the daemon's start.
 */
static __noinline long task_read(struct task_struct *task, void *to, __u64 size, __u64 address)
{
	long err = bpf_find_vma(task, address, check_mapping, NULL, 0);

	if (!err && address + size <= other_task_readable_end)
		return bpf_copy_from_user_task(to, size, (void *)address, task, 0);
	other_task_was_busy |= err == -EBUSY;
	bpf_probe_read_kernel(to, size, NULL);
	return -1;
}

static __always_inline __u64 task_word(struct task_struct *task, __u64 address)
{
	__u64 word;

	task_read(task, &word, sizeof(word), address);
	return word;
}
