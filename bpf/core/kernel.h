/*
 * The few kernel structs and fields that we read. libbpf finds their real offsets at load time (CO-RE), so
 * building needs no kernel headers or BTF.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define PAGE 4096ul		  /* the smallest that there is */
#define STATE_STOPPED (0x4 | 0x8) /* by a signal or a debugger */
#define STATE_DEAD 0x80
#define STATE_FROZEN 0x8000 /* for a suspend, or by a version 1 cgroup */
#define JOBCTL_TRAP_FREEZE (1 << 23)
#define SIGNAL_KILL 9
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000

/* In C, the compiler may bound one copy of the value and use another, which Linux 6.1's verifier rejects. */
#define limit_var(value, most) asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "r"((__u64)(most)))

/* Zeroes when the address cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/*
 * The same for code that is also built to read a task other than the current one. An object that defines
 * READS_OTHER_TASK gets the versions in other_task.h.
 */
#ifdef READS_OTHER_TASK
struct task_struct;
static long task_read(struct task_struct *task, void *to, __u64 size, __u64 address);
static __u64 task_word(struct task_struct *task, __u64 address);
/* Calls step(turn, context) until it returns true. Following each turn's reads is too much for the verifier.
 */
#define task_read_loop(turns, step, context) bpf_loop(turns, step, context, 0)
#else
/* The compiler would not pass an unused argument to a global function, and the verifier wants one. */
#define keep_argument(value) ({ asm volatile("" ::"r"(value)); })
#define task_read(task, to, size, address) \
	(keep_argument(task), bpf_probe_read_user(to, size, (void *)(address)))
#define task_read_loop(turns, step, context) \
	for (__u64 turn_ = 0; turn_ < (turns) && !step(turn_, context); turn_++)
#define task_word(task, address) (keep_argument(task), user_word(address))
#endif

#ifdef __TARGET_ARCH_x86
#include "bpf/core/arch_x86_64.h"
#else
#include "bpf/core/arch_arm64.h"
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct super_block {
	unsigned long s_magic;
};

struct vm_area_struct {
	unsigned long vm_end;
	struct file *vm_file;
};

struct percpu_counter {
	long long count;
};

/* Each has file, anonymous, swapped and shared pages, in that order. */
struct mm_struct {
	unsigned long start_code, start_stack, arg_start, arg_end;
	struct percpu_counter rss_stat[4];
};

struct mm_rss_stat {
	struct {
		long long counter;
	} count[4];
};

struct mm_struct___before_6_2 { /* NOLINT(bugprone-reserved-identifier): libbpf's way to name a variant */
	struct mm_rss_stat rss_stat;
};

struct signal_struct {
	int group_exit_code;
	struct mm_struct *oom_mm;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct linux_binprm {
	struct file *file;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self; /* first, so one pointer serves for both */
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct sched_info {
	unsigned long pcount;
	unsigned long long run_delay, last_arrival, last_queued;
};

struct task_io_accounting {
	__u64 rchar, wchar, read_bytes, write_bytes;
};

struct restart_block {
	void *fn;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct bpf_local_storage {
	struct hlist_head list;
};

struct bpf_local_storage_data {
	struct bpf_local_storage_map *smap;
	__u8 data[0];
};

struct bpf_local_storage_elem {
	struct hlist_node snode;
	struct bpf_local_storage_data sdata;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	int on_cpu;
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct signal_struct *signal;
	int exit_state;
	unsigned int in_execve : 1, in_iowait : 1, frozen : 1;
	unsigned long jobctl;
	struct restart_block restart_block;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw, nivcsw;
	__u64 start_boottime;
	unsigned long min_flt, maj_flt;
	char comm[16];
	unsigned long sas_ss_sp, sas_ss_size;
	__u64 self_exec_id;
	struct task_io_accounting ioac;
	struct css_set *cgroups;
	struct bpf_local_storage *bpf_storage;
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
