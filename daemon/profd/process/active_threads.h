/*
 * The threads that may have run since the last sweep, so that the daemon's tick can skip those that sleep. A
 * thread is known to be active by a system call, a sample or a change in its counts. Activity that shows in
 * none of those, such as a kernel thread's brief work, waits for the next full sweep.
 *
 * While system calls are not all seen, history's wait sampler tells which threads have woken.
 */
#pragma once

#include "daemon/profd/kernel/bpf_core.h"
#include "daemon/profd/process/tasks.h"

struct active_threads {
	struct map tids;
	uint32_t own_pid;
	uint64_t woken_known_until; /* history's wait sampler adds every thread that wakes, until this time */
	uint64_t full_sweep_due, moves;
	uint64_t last_activity; /* of anything but profd and its helpers */
};

void active_threads_init(struct active_threads *active);
void active_threads_done(struct active_threads *active);

void active_threads_add(struct active_threads *active, const struct thread *thread, uint64_t time);
/* Whether sweeping only these threads would miss nothing, and cost less than a full sweep. */
bool active_threads_suffice(const struct active_threads *active, const struct tasks *tasks,
			    struct bpf_core *core);
/* Call it before a sweep of every task. */
void active_threads_reset(struct active_threads *active, const struct bpf_core *core);
