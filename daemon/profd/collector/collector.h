/*
 * The collector leads each event through the stages. It reads what the kernel sends, keeps the table of
 * tasks, has stacks unwound, and gives samples and counts to the recorder of each consumer that watches the
 * thread and has not paused it. It owns the stages and the methods, and borrows the recorders. Every call is
 * made on the event loop.
 *
 * A consumer goes through these calls, in order:
 *
 *	collector_unused_consumer	picks its number
 *	collector_set_recorder		if it has methods, which are started next
 *	collector_open			events flow to its recorder
 *	collector_close			no new events, but earlier stacks are still being unwound and named
 *	collector_settle		until that is done
 *	collector_release		the recorder and the number are free again
 *
 * Records wait in the kernel's buffers until they are drained, and counts wait in the tasks until a sweep
 * reads them. So whatever must take effect at one instant (a mark, a pause, an end) starts with a sync: a
 * sweep and then a drain, which returns a time that everything earlier has been delivered by.
 *
 * Methods do not use this header. They have method.h.
 */
#pragma once

#include "daemon/profd/collector/consumers.h"
#include "daemon/profd/collector/method_hooks.h"
#include "daemon/profd/collector/stats.h"
#include "daemon/profd/kernel/bpf_core.h"

struct collector;

struct collector_options {
	struct bpf_core_options bpf;
	const char *const *symbol_path; /* must outlive the collector */
	const char *host_name;		/* NULL for the kernel's */
};

int collector_new(const struct collector_options *options, struct collector **ret, struct error *error);
/* Sessions must have been released, and the recorders freed. */
void collector_free(struct collector *collector);

/* Consumers */

/* What a consumer watches. */
struct watch_list {
	bool everything;
	VEC(uint64_t) cgroups;
	pid_list pids;
	bool with_children; /* of the pids */
	bool from_exec;	    /* the one pid is about to exec, and is recorded from then on */
};

void watch_list_done(struct watch_list *list);

struct consumer_options {
	const struct watch_list *list;
	struct recorder *recorder; /* may be NULL */
	uint64_t period_ns;	   /* of the timer; 0 for none of its samples */
	uint64_t tracer;	   /* it watches only the tasks that have it; or 0 */
	bool paused;
	bool titled; /* it records command lines */
};

/* Fills in the options that the collector knows. The caller owns the recorder. */
struct recorder *collector_new_recorder(struct collector *collector, struct recorder_options options);
/* A number for a new session. The caller must know that one is free. */
unsigned collector_unused_consumer(struct collector *collector);
/* Where the consumer's events go from now on. With NULL they are dropped. */
void collector_set_recorder(struct collector *collector, unsigned consumer, struct recorder *recorder);
/* Returns once collection is on. After a failure the consumer has been released. */
int collector_open(struct collector *collector, unsigned consumer, const struct consumer_options *options,
		   struct error *error);
/* 0 once all the consumer's methods are collecting, METHOD_NOT_YET until then, or a method's failure. */
int collector_methods_ready(struct collector *collector, unsigned consumer, struct error *error);
/*
 * Gives an open consumer of cgroups, or of everything, other targets and another period. A task that both
 * lists cover is watched throughout.
 */
int collector_change(struct collector *collector, unsigned consumer, const struct watch_list *old,
		     const struct consumer_options *options, struct error *error);
/*
 * Syncs, and from the time that it returns pauses exactly `consumers`, or with `all` everything. A process
 * or a thread that the caller pauses right afterwards is paused from the same time.
 */
uint64_t collector_pause(struct collector *collector, bool all, uint64_t consumers);
/* Tells always-on collection's methods what has just taken effect, at the time of the last sync. */
void collector_note_barrier(struct collector *collector, enum barrier barrier, uint64_t time);
/* Frees the consumer's methods, and cuts short its stacks that wait. The timer and the counts go on. */
void collector_drop_methods(struct collector *collector, unsigned consumer);
/* Ends collection, and returns the time. Stacks and the counts of exiting threads may still arrive. */
uint64_t collector_close(struct collector *collector, unsigned consumer);
/*
 * Returns true once every sample up to `time` has been unwound and named. The recorder then holds later ones
 * back, until the caller calls recorder_hold(false).
 */
bool collector_settle(struct collector *collector, unsigned consumer, uint64_t time);
/* Frees the consumer's methods. Nothing more arrives. */
void collector_release(struct collector *collector, unsigned consumer);

const struct consumers *collector_consumers(const struct collector *collector);
/* The id of the cgroup that a session watches, or 0. */
uint64_t collector_watched_cgroup(const struct collector *collector, unsigned consumer);

/* Reading from the kernel */

/* Delivers every record that has been sent so far. */
void collector_drain(struct collector *collector);
/* The same, with every task's counts brought up to the time that it returns. */
uint64_t collector_sync(struct collector *collector);
/*
 * The periodic sync. Without a session it may skip threads that are asleep. It returns 0 if for a while
 * nothing has run but profd itself, and nothing was marked, paused or asked.
 */
uint64_t collector_tick(struct collector *collector);
/* Records the throttling and pressure of the cgroups that were active. Call it after a sync. */
void collector_read_cgroups(struct collector *collector, uint64_t now);
/* Gives history the resident memory that changed, or for a new segment that of every process. */
void collector_read_memory(struct collector *collector, uint64_t now, bool is_new_segment);
/* Both, for whoever wants the present values. It does nothing if it was called a moment ago. */
void collector_refresh(struct collector *collector, uint64_t now);
/* Starts the unwinding and naming that can now go ahead. Call it after each turn of the loop. */
void collector_advance(struct collector *collector);
/* Frees what is no longer needed. Call it after a tick. */
void collector_expire(struct collector *collector, uint64_t now);

/* Counting system calls */

/* Makes the counts exact from now on. */
void collector_count_every_syscall(struct collector *collector);
/* Counts none, and marks all counts as inexact. The caller may then count in windows, for an estimate. */
void collector_stop_counting_syscalls(struct collector *collector);
bool collector_syscalls_are_exact(const struct collector *collector);

/* What it knows. The pointers last as long as the collector. */

/* As of the last drain. Callers change nothing in it but the `paused` of a process or a thread. */
struct tasks *collector_tasks(struct collector *collector);
struct cgroups *collector_cgroups(struct collector *collector);
/* For the settings that apply to the whole daemon: the timer's slowdown, and windows of system calls. */
struct bpf_core *collector_bpf(const struct collector *collector);
/* The set of enum metric_flag that this machine can give. */
uint32_t collector_metrics(const struct collector *collector);
const struct collector_stats *collector_stats(const struct collector *collector);
/* Appends an account_row for each unit and container. */
void collector_add_account_rows(struct collector *collector, struct buf *out);
/* Why kernel frames cannot be named on this machine, or NULL. */
const char *collector_kernel_symbols_problem(const struct collector *collector);
/* The CPU time of the threads that walk stacks beside the loop. */
uint64_t collector_readers_cpu_ns(const struct collector *collector);
/* An estimate of the kernel memory that profd holds: the rings, perf's buffers and each thread's state. */
uint64_t collector_kernel_bytes(const struct collector *collector);
