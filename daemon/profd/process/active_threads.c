#include "daemon/profd/process/active_threads.h"

#include "lib/base/clock.h"

#include <unistd.h>

#define FULL_SWEEP_INTERVAL (30 * SECOND)
/* Sweeping one thread by itself costs as much as this many threads do in a full sweep. */
#define SINGLE_COST 16

void active_threads_init(struct active_threads *active)
{
	*active = (struct active_threads){ .own_pid = getpid() };
}

void active_threads_done(struct active_threads *active)
{
	map_done(&active->tids);
}

void active_threads_add(struct active_threads *active, const struct thread *thread, uint64_t time)
{
	const struct task_identity *process = &thread->process->identity;

	map_put(&active->tids, thread->tid, true);
	if (process->pid != active->own_pid && process->parent_pid != active->own_pid)
		active->last_activity = time;
}

bool active_threads_suffice(const struct active_threads *active, const struct tasks *tasks,
			    struct bpf_core *core)
{
	return clock_now() < active->full_sweep_due && active->tids.len * SINGLE_COST < tasks->threads.len &&
	       bpf_core_settings(core)->sampling &&
	       (bpf_core_sees_every_syscall(core) || clock_now() < active->woken_known_until) &&
	       bpf_core_totals(core)->moves == active->moves;
}

void active_threads_reset(struct active_threads *active, const struct bpf_core *core)
{
	map_done(&active->tids);
	active->full_sweep_due = clock_now() + FULL_SWEEP_INTERVAL;
	active->moves = bpf_core_totals(core)->moves;
}
