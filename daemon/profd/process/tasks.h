/*
 * The table of processes and threads that BPF has reported. It shows them as of the record that is being
 * delivered, which may be well behind the present. The table owns them, so code that outlives a record keeps
 * a thread's key, not a pointer to it.
 */
#pragma once

#include "daemon/profd/process/cgroups.h"
#include "daemon/profd/process/counted_totals.h"
#include "daemon/profd/process/image.h"
#include "daemon/profd/process/task_info.h"

#include <sys/queue.h>

/* What `top` shows. */
struct task_totals {
	uint64_t samples;
	uint64_t values[COUNTER_COUNT];
};

void task_totals_add(struct task_totals *sum, const struct task_totals *usage);

/* A process's resident memory, as always-on collection follows it. */
struct resident {
	uint64_t bytes;			       /* as last read */
	uint64_t estimate, estimate_when_read; /* from BPF */
	uint64_t in_history;		       /* what the open segment has, or 0 */
	bool is_read, has_run;		       /* ever; and since then */
};

/* Where a process keeps its labels, as runtime/labels/label_sources.c follows that. */
struct process_labels {
	uint64_t looked_at;	     /* one more than its image's version */
	uint64_t told_hash, told_at; /* what BPF has, or 0 for none; and since when */
	uint64_t is_wrong_until;     /* BPF had the sources of its previous program */
	bool is_pending, has_too_many;
};

struct process {
	struct task_identity identity; /* as its first thread had it */
	char comm[COMM_SIZE];
	char *title; /* its command line; NULL unless a session records those */
	unsigned title_version;
	struct cgroup *cgroup;
	struct image image;
	struct process_labels labels;
	LIST_HEAD(, thread) threads;
	unsigned live_threads;
	unsigned version; /* grows when anything in its task_info changes */
	uint64_t exit_time;
	uint64_t tracer; /* its first thread's */
	struct task_totals of_exited_threads;
	bool paused;
	uint64_t withheld; /* as in struct thread */
	bool active;	   /* it ran since the last reading of its memory */
	bool is_gauged;	   /* a session has recorded its memory, so it must record its exit */
	bool is_oom_killed;
	struct resident resident;
	struct cgroup_stalls past_stalls,
		stalls_at_entry; /* in its earlier cgroups; and of this one, when it came */
	TAILQ_ENTRY(process) link;
};

enum thread_state {
	THREAD_LIVE,
	THREAD_EXITING, /* its last CPU time is still to come */
	THREAD_GONE,
};

struct thread {
	struct process *process;
	uint64_t key, start;
	uint64_t tracer; /* as in struct task */
	uint32_t tid;
	char name[COMM_SIZE];
	enum thread_state state;
	bool paused;
	uint64_t consumers;		/* who watches it */
	uint64_t within;		/* the consumers whose --only-within function it is inside */
	uint64_t withheld;		/* the consumers that it has paused itself for, through profd.h */
	uint64_t cut_at, cut_receivers; /* as method_cut_counts sets them; otherwise `cut_at` is 0 */
	uint64_t last_receivers;	/* who was recording it at its last record as a live thread */
	bool last_counted;		/* and whether `usage` was growing */
	uint64_t exit_time, last_seen;
	struct counted_totals counted;
	uint64_t counted_at; /* the time that its last counts were given */
	struct task_totals usage;
	struct task_info *info;
	unsigned version, info_version;
	LIST_ENTRY(thread) link;
};

/* What is left of a process for a minute after it has gone. A busy machine has thousands, so it is small. */
struct departed {
	struct task_identity identity;
	char comm[COMM_SIZE];
	struct cgroup *cgroup;
	uint64_t exit_time, tracer, resident_bytes;
	struct task_totals usage;
	struct cgroup_stalls stalls;
	STAILQ_ENTRY(departed) link;
	bool is_oom_killed;
	char exe[];
};

struct tasks {
	struct files *files;
	struct sideband *sideband;
	struct cgroups *cgroups;
	struct map threads;   /* by key */
	struct map processes; /* by pid: the latest to have it */
	TAILQ_HEAD(, process) present;
	STAILQ_HEAD(, departed) departed;
	size_t departed_count;
	uint64_t culled_at;
	uint64_t gap_end;		    /* mappings from before this time may be missing */
	unsigned members[2][MAX_CONSUMERS]; /* each consumer's live threads, and its exiting ones */
	uint64_t last_exit[MAX_CONSUMERS];
};

void tasks_init(struct tasks *tasks, struct files *files, struct sideband *sideband, struct cgroups *cgroups);
void tasks_done(struct tasks *tasks);

/*
 * `consumers` are those of the record that are still open. Returns the record's thread, which is added if it
 * is new. NULL for one that is of no interest.
 */
struct thread *tasks_admit(struct tasks *tasks, const struct task_record *record, uint64_t consumers);
/* Applies all of the record but its counts: names, cgroup, consumers and state. The thread may be freed. */
void tasks_update(struct tasks *tasks, struct thread *thread, const struct task_record *record,
		  uint64_t consumers);
/* Returns the live process that it was a change to, if any. */
struct process *tasks_change_mappings(struct tasks *tasks, struct change *change);

/* The mappings to unwind the thread's sample with. */
struct address_space *tasks_address_space(struct tasks *tasks, const struct thread *thread);
/* Grows whenever the thread's task_info changes, other than in the command line. */
static inline unsigned thread_version(const struct thread *thread)
{
	return thread->version + thread->process->version;
}

/* Gives processes the Kubernetes names that have appeared since they started. */
void tasks_name_pods(struct tasks *tasks);
void thread_set_tracer(struct thread *thread, uint64_t tracer);
/* The thread keeps the reference, until its version changes. */
struct task_info *thread_info_of(struct thread *thread);
/* Takes a command line as the kernel has it, with NULs between the words. */
void process_set_title(struct process *process, const char *words, size_t size);

/* NULL unless it is alive and watched. */
struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid);
struct thread *tasks_find_thread(const struct tasks *tasks, uint32_t tid);
/* A process without threads, which points into `departed`. */
struct process departed_as_process(struct departed *departed);
/* NULL if it has exited. */
struct thread *process_live_thread(const struct process *process);
/* The throttling and pressure of its cgroups while it was in them. */
struct cgroup_stalls process_stalls(const struct process *process);
/* Who watches any of its live threads. */
uint64_t process_consumers(const struct process *process);
size_t tasks_count_processes(const struct tasks *tasks, uint64_t consumers);

static inline unsigned tasks_live_threads(const struct tasks *tasks, unsigned consumer)
{
	return tasks->members[THREAD_LIVE][consumer];
}

static inline unsigned tasks_exiting_threads(const struct tasks *tasks, unsigned consumer)
{
	return tasks->members[THREAD_EXITING][consumer];
}

void tasks_forget_consumer(struct tasks *tasks, unsigned consumer);
/* After a sweep that began at `time` and reported every task: the threads that it missed have gone. */
void tasks_drop_unseen(struct tasks *tasks, uint64_t time);
/* Frees the threads and processes that have been dead for long. */
void tasks_expire(struct tasks *tasks, uint64_t now);
