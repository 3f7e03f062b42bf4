/*
 * The records and settings that the BPF programs and the collector share. Times are CLOCK_MONOTONIC, and
 * process and thread ids are those of the collector's PID namespace.
 *
 * A sweep is a run of the task iterator in tasks.h, which reports the counts of the tasks that changed.
 */
#pragma once

#include <linux/types.h>

/*
 * A consumer of samples is always-on collection or a session. A set of them is a word, with a bit for each.
 */
#define MAX_CONSUMERS 64
#define ALWAYS_ON 0

#define COMM_SIZE 16
#define MAX_KERNEL_FRAMES 127
#define MAX_REGISTERS 32
#define MAX_STACK_COPY (512 * 1024)
#define MAX_TITLE 1024
#define MAX_WATCHED_CGROUPS 256
#define MAX_RINGS 16
#define KERNEL_NAME_SIZE 640 /* a symbol, its offset and size, and its module */

/* A system call's key is its number, plus SYSCALL_COMPAT for a 32-bit call. */
#define SYSCALL_COMPAT 512
#define SYSCALL_KEYS 1024
#define SYSCALL_INVALID (SYSCALL_KEYS - 1)

/* A tally is a system call's key and its count in one word, so it is never read half-written. 0 is unused. */
#define TALLY_ONE (1 << 16)
#define TALLY_KEY(tally) ((tally) & (SYSCALL_KEYS - 1))
#define TALLY_COUNT(tally) ((tally) / TALLY_ONE)

/* When counting every system call would cost too much, calls are counted only in short windows of time. */
struct syscall_window {
	__u64 weight; /* how many calls each one that is seen counts as; 0 unless they are being estimated */
	__u64 end;    /* none is seen from this time on */
	__u64 bare_ns, cost_ns; /* what the quickest call takes, and what being seen adds to it */
};

/* The collector writes these while the programs run. */
struct settings {
	__u64 ring_size;  /* of each */
	__u64 batch_size; /* a ring that holds more wakes the collector */
	__u32 ring_count, cpus_per_ring;
	__u64 read_user_memory, reads_labels;
	__u64 forgoes_lookups;	 /* in interrupts, as if task storage were always busy; for tests */
	__u64 max_kernel_frames; /* that the kernel gives, and that a record holds */

	__u64 recording;    /* consumers that are open and not paused */
	__u64 sampling;	    /* of those, the ones that take the timer's samples */
	__u64 everything;   /* those that watch every task */
	__u64 by_cgroup;    /* those in the `cgroups` map */
	__u64 by_task;	    /* those that tasks join, and pass on to their threads */
	__u64 inherited;    /* of those, the ones that pass on to child processes too */
	__u64 confined;	    /* those of ordinary users, which keep only the tasks that have their tracer */
	__u64 titled;	    /* those that keep command lines */
	__u64 timer_period; /* the shortest of the sampling consumers' periods */
	__u64 timer_tick;   /* the time that each timer tick stands for */
	__u64 slowdown;	    /* every period is really this many times as long */
	struct syscall_window syscall_window;
	__u64 periods[MAX_CONSUMERS], tracers[MAX_CONSUMERS];

	/* For one sweep */
	__u64 joining; /* processes in the `targets` map join this consumer */
	__u64 report_all;
};

/* What the kernel was built to keep for each task. */
#define KERNEL_HAS_RUN_QUEUE (1 << 0)
#define KERNEL_HAS_DISK_IO (1 << 1)
#define KERNEL_HAS_RESIDENT_PAGES (1 << 2)

/* The programs write these. Each only grows. */
struct totals {
	__u64 lost_samples[MAX_CONSUMERS];
	__u64 lost_task_records;
	__u64 untracked_tasks;
	__u64 uncounted_syscalls;
	__u64 unsent_relabels;
	__u64 joined;
	__u64 metrics;		 /* KERNEL_HAS_*, from the first sweep on */
	__u64 moves;		 /* between cgroups, while any is watched */
	__u64 module_changed_at; /* when a kernel module was last loaded or unloaded */
};

enum record_type {
	RECORD_SAMPLE,
	RECORD_WINDOW, /* more stack, for the sample that follows it from the same thread */
	RECORD_TITLE,
	RECORD_LABEL, /* see bpf/runtime/labels/records.h */
	RECORD_METHOD,
	RECORD_WAKE,   /* only a header, sent to wake the collector */
	RECORD_ACTIVE, /* only a header: the thread's first system call since a sweep */
	/* The rest are task records. */
	RECORD_COUNTS, /* from a sweep, a rename or a move to another cgroup */
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_FREE, /* the final CPU time, with what exiting took */
	RECORD_GATE, /* for one session alone: the thread may be entering or leaving --only-within */
};

/* A runtime numbers its own types of record from 0 to 255, and its runtime_id goes above that number. */
#define RUNTIME_RECORD(runtime, number) ((runtime) << 8 | (number))
/* 0 for an enum record_type. */
#define RECORD_RUNTIME(type) ((type) >> 8)

struct record_header {
	__u32 type;
	__u32 flags;
	/*
	 * Read before the record is reserved. So whatever a thread does after sending a record is later than
	 * every record ahead of it in the ring. That lets the collector merge rings and mappings by time.
	 */
	__u64 time;
	__u64 thread; /* a key that no other thread has */
	__u64 consumers;
};

#define TASK_BORN_WATCHED (1 << 0) /* so all of its counts are ours */
#define TASK_EXITING (1 << 1)
#define TASK_DEAD (1 << 2) /* it will never run again */
#define TASK_OOM_KILLED (1 << 3)

struct task_identity {
	__u32 pid, tid, parent_pid;
	__u32 creator_pid; /* whose memory it began with */
	__u64 process_start, thread_start, parent_start;
	char parent_comm[COMM_SIZE];
};

/*
 * Counts are totals, so a record that is lost or repeated miscounts nothing. `consumers` holds from now on.
 */
struct task_record {
	struct record_header header;
	struct task_identity identity;
	char comm[COMM_SIZE];
	__u64 cgroup, tracer;
	__u64 root; /* differs between root folders; 0 once it is exiting */
	__u64 cpu_ns, minor_faults, major_faults, voluntary_switches, involuntary_switches;
	__u64 read_bytes, written_bytes;
	__u64 run_queue_ns, disk_read_bytes, disk_written_bytes;
	__u64 resident_pages; /* of its process, without each CPU's latest changes; 0 if unknown */
	__u64 tally_count;
	__u64 tallies[];
};

#define SAMPLE_IN_KERNEL (1 << 0)
#define SAMPLE_HAS_USER (1 << 1)
#define SAMPLE_FOREIGN_ABI (1 << 2)
#define SAMPLE_OF_TASK (1 << 3)	    /* the kernel stack is a waiting task's, not that of an interrupt */
#define SAMPLE_KERNEL_CUT (1 << 4)  /* its outer frames are missing */
#define SAMPLE_LABELS_READ (1 << 5) /* its process is known to have labels */
#define SAMPLE_LABELS_CUT (1 << 6)  /* some of them were not sent */
#define SAMPLE_NEW_TRACER (1 << 7)  /* the thread's tracer is no longer that of its last task record */

/* Which session's method a program was loaded for. */
struct owner {
	__u64 consumer; /* its bit */
	__u32 method;	/* never 0 */
};

/*
 * The payload that a method's BPF program sends to its method in the collector. Each method defines the
 * meaning of all the fields but `method`.
 */
struct note {
	__u32 method; /* 0 for the timer */
	__u32 kind;
	__u64 weight;
	__u64 values[5];
};

/* A note without a stack. A method may append more bytes. */
struct method_record {
	struct record_header header;
	struct note note;
};

/* For RECORD_SAMPLE and RECORD_WINDOW. */
struct sample_record {
	struct record_header header;
	struct note note;
	__u64 pc;
	__u64 code;			/* the bytes there, or 0 */
	__u64 registers[MAX_REGISTERS]; /* by DWARF number */
	__u64 first_sp;			/* what the process started with */
	__u64 resume_sp, resume_pc;	/* of the goroutine, while its thread is on the system stack; or 0 */
	__u64 stack_base;
	__u32 stack_size;
	__u32 kernel_depth;
	__u64 kernel[MAX_KERNEL_FRAMES]; /* innermost first */
	__u8 stack[];			 /* a page that could not be read is zeroes */
};

struct title_record {
	struct record_header header;
	__u64 size;
	char text[2 * MAX_TITLE]; /* doubled, because the verifier adds the bounds of offset and size */
};

_Static_assert(SYSCALL_KEYS <= TALLY_ONE, "a key fits below the count");
_Static_assert(sizeof(struct task_record) % 8 == 0 && sizeof(struct sample_record) % 8 == 0, "records pack");
