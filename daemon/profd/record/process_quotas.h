/*
 * The part of a history segment's recorder that holds each process to its quota. A process that is over it
 * has its new tasks merged into a stand-in, and its stacks cut short. Times count from the recording's start.
 */
#pragma once

#include "daemon/profd/record/quota.h"
#include "lib/profile/writer.h"

struct process_quotas;

struct process_quotas *process_quotas_new(struct quota *quota, struct writer *writer);
void process_quotas_free(struct process_quotas *quotas);

/* Writes a new task and returns true, or else gives the number of its stand-in. `key` identifies the task. */
bool process_quotas_add_task(struct process_quotas *quotas, const struct task *task, uint64_t key,
			     uint32_t *ret);
/* The task's process has gone, with all its threads. */
void process_quotas_forget(struct process_quotas *quotas, const struct task *task);

/* How many of the `depth` frames of the task's next sample may be kept. */
size_t process_quotas_begin_stack(struct process_quotas *quotas, const struct task *task, size_t depth);
/* Charges that task for what has been written since, and later for the names of those frames. */
void process_quotas_end_stack(struct process_quotas *quotas);

/*
 * Every sweep reports counts, and any client can cause a sweep. So counts and losses are summed until the
 * next cut. `counts` has the number of `task`, or of its stand-in.
 */
void process_quotas_add_counts(struct process_quotas *quotas, const struct task *task, struct counts counts,
			       const struct syscall_count *calls, size_t call_count);
void process_quotas_add_loss(struct process_quotas *quotas, enum loss_kind kind, uint64_t count);
void process_quotas_cut(struct process_quotas *quotas, uint64_t time);
/* The bytes that a cut would write, which are charged to the client that causes it. */
uint64_t process_quotas_cut_bytes(const struct process_quotas *quotas);

/* Charges the task's process for a new label set, if it can pay. */
bool process_quotas_pay_for_labels(struct process_quotas *quotas, const struct task *task,
				   bool is_many_valued, size_t bytes);
