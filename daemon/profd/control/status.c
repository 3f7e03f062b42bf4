#include "daemon/profd/control/status.h"

#include "daemon/profd/control/pushing.h"
#include "daemon/profd/control/storage.h"
#include "daemon/protocol/status_rows.h"
#include "lib/profile/tracer.h"

#include <sys/resource.h>
#include <unistd.h>

static uint64_t cpu_time_of(int who)
{
	struct rusage usage;

	if (getrusage(who, &usage))
		return 0;
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

static uint64_t anonymous_bytes_of(uint32_t pid)
{
	struct procfs_status status;

	return procfs_status(pid, &status) ? 0 : status.anonymous_bytes;
}

static void add_own_cost(struct status_row *row)
{
	AUTO_DONE(vec_done) pid_list threads = { 0 };
	AUTO_DONE(buf_done) struct buf children = { 0 };

	row->cpu_ns = cpu_time_of(RUSAGE_SELF) + cpu_time_of(RUSAGE_CHILDREN);
	row->memory_bytes = anonymous_bytes_of(getpid());
	procfs_list("/proc/self/task", &threads);
	VEC_EACH(tid, &threads) {
		AUTO(free) char *name = str_format("task/%u/children", *tid);
		clockid_t clock;
		struct timespec time;

		if (procfs_read(getpid(), name, &children))
			continue;
		char *at = children.data;

		for (pid_t child; (child = strtol(at, &at, 10)) > 0;) {
			row->memory_bytes += anonymous_bytes_of(child);
			if (clock_getcpuclockid(child, &clock) == 0 && clock_gettime(clock, &time) == 0)
				row->cpu_ns += timespec_ns(&time);
		}
	}
}

static void describe_scope(const struct config *config, struct status_row *row)
{
	AUTO_DONE(buf_done) struct buf scope = { 0 };

	VEC_EACH(folder, &config->cgroups)
		buf_printf(&scope, "%s%s", scope.len ? ", " : "", *folder);
	if (config->private)
		str_copy(row->scope, sizeof(row->scope), "only its sessions' targets");
	else
		str_copy(row->scope, sizeof(row->scope), scope.len ? scope.data : "all processes");
}

static void add_pushing(const struct daemon *daemon, struct status_row *row)
{
	uint64_t now = clock_read(CLOCK_BOOTTIME);

	row->pushed = daemon->pushed;
	row->push_lag_ns = now - MIN(now, daemon->pushed.until_boot_ns ?: now);
	pushing_describe(&daemon->config, row->push_url, sizeof(row->push_url));
}

/* Leaves an ordinary user the daemon's health, and their own share of the rest. */
static void confine(const struct daemon *daemon, uint64_t tracer, struct status_row *row)
{
	const struct process *process;

	row->live_sessions = row->stored_sessions = row->processes = row->threads = 0;
	row->session_bytes = row->triggered = row->push_lag_ns = 0;
	row->session_max_bytes = daemon->sessions.max_user_bytes;
	row->pushed = (struct push_row){ 0 };
	*row->push_url = *row->listen = '\0';
	str_copy(row->scope, sizeof(row->scope), "your own processes");
	VEC_EACH(session, &daemon->sessions.all) {
		if (!session_is_visible(*session, tracer))
			continue;
		row->live_sessions += (*session)->state != SESSION_STORED;
		row->stored_sessions += (*session)->state == SESSION_STORED;
		row->session_bytes += session_bytes(*session);
	}
	TAILQ_FOREACH(process, &collector_tasks(daemon->collector)->present, link) {
		if (process->tracer != tracer || !process_consumers(process))
			continue;
		row->processes++;
		row->threads += process->live_threads;
	}
}

static void add_pause_row(struct daemon *daemon, uint64_t tracer, struct pause_row row, struct buf *out)
{
	struct session *session;

	if (tracer && row.scope == PAUSE_ALL)
		str_copy(row.who, sizeof(row.who), ADMINISTRATOR);
	else if (tracer && (row.scope != PAUSE_SESSION ||
			    sessions_find(&daemon->sessions, row.session, (struct asker){ "", tracer },
					  &session, &(struct error){ "" })))
		return;
	buf_add(out, &row, sizeof(row));
}

void status_add_rows(struct daemon *daemon, uint64_t tracer, struct buf *out)
{
	struct collector *collector = daemon->collector;
	const struct syscall_counter *counter = &daemon->syscall_counter;
	uint64_t slowdown = bpf_core_settings(collector_bpf(collector))->slowdown;
	uint64_t period = bpf_core_settings(collector_bpf(collector))->timer_period * slowdown;
	struct status_row row = {
		.pid = getpid(),
		.cpus = bpf_core_cpus(collector_bpf(collector)),
		.frequency = daemon->history ? daemon->config.frequency : 0,
		.timer_frequency = period ? (SECOND + period / 2) / period : 0,
		.live_sessions = daemon->sessions.live.len,
		.stored_sessions = daemon->sessions.all.len - daemon->sessions.live.len,
		.processes = tasks_count_processes(collector_tasks(collector), UINT64_MAX),
		.start_wall_ns = daemon->started_wall,
		.uptime_ns = clock_now() - daemon->started,
		.now_ns = clock_wall(),
		.triggered = daemon->triggered_sessions,
		.reload_failed = daemon->reload_failed,
		.bpf_bytes = collector_kernel_bytes(collector),
		.samples = collector_stats(collector)->samples,
		.slowdown = slowdown,
		.metrics = collector_metrics(collector),
		.syscall_cost_ns = counter->cost_ns,
		.syscalls_exact = collector_syscalls_are_exact(collector),
		.syscalls_per_second = counter->per_second,
		.syscall_cost_ppm = (uint64_t)(1e6 * syscall_counter_share(counter)),
	};

	MAP_EACH(entry, &collector_tasks(collector)->threads) {
		const struct thread *thread = entry->pointer;

		row.threads += thread->state == THREAD_LIVE && thread->consumers;
	}
	memcpy(row.walks, collector_stats(collector)->walks, sizeof(row.walks));
	memcpy(row.losses, collector_stats(collector)->losses, sizeof(row.losses));
	stalls_check(&daemon->stalls);
	row.stall = daemon->stalls.latest;
	add_own_cost(&row);
	storage_describe(daemon, &row);
	add_pushing(daemon, &row);
	describe_scope(&daemon->config, &row);
	str_copy(row.listen, sizeof(row.listen), daemon->listeners.url);

	const char *warnings[] = { daemon->warning, daemon->budget.warning, daemon->waits_problem.text };

	for (size_t i = 0; i < ARRAY_LEN(warnings) && !*row.warning; i++)
		str_copy(row.warning, sizeof(row.warning), warnings[i]);
	str_copy(row.syscall_counting, sizeof(row.syscall_counting),
		 syscall_counting_names[counter->setting]);
	if (tracer)
		confine(daemon, tracer, &row);
	buf_add(out, &row, sizeof(row));

	pauses_prune(&daemon->pauses);
	VEC_EACH(level, &daemon->pauses.levels)
		add_pause_row(daemon, tracer, level->row, out);
}

static void add_usage(struct process_row *row, const struct task_totals *usage, struct buf *out)
{
	row->samples = usage->samples;
	memcpy(row->values, usage->values, sizeof(row->values));
	buf_add(out, row, sizeof(*row));
}

static void add_process(const struct collector *collector, const struct process *process, struct buf *out)
{
	bool all_paused = collector_consumers(collector)->all_paused;
	const struct task_identity *identity = &process->identity;
	struct process_row row = {
		.pid = identity->pid,
		.parent_pid = identity->parent_pid,
		.exited = !process->live_threads,
		.process_start = identity->process_start,
		.parent_start = identity->parent_start,
		.metrics = collector_metrics(collector),
		.oom_killed = process->is_oom_killed,
		.resident_bytes = process->live_threads ? process->resident.bytes : 0,
	};
	struct task_totals exited = process->of_exited_threads;
	const struct thread *thread;

	if (process->live_threads && !process_consumers(process))
		return;
	memcpy(row.stalls, process_stalls(process).values, sizeof(row.stalls));
	str_copy(row.comm, sizeof(row.comm), process->comm);
	str_copy(row.parent_comm, sizeof(row.parent_comm), identity->parent_comm);
	str_copy(row.exe, sizeof(row.exe), process->image.exe ?: "");
	str_copy(row.cgroup, sizeof(row.cgroup), process->cgroup->path);
	str_copy(row.unit, sizeof(row.unit), process->cgroup->unit);
	str_copy(row.container, sizeof(row.container), process->cgroup->container);
	str_copy(row.pod, sizeof(row.pod), process->cgroup->pod.name);
	str_copy(row.pod_namespace, sizeof(row.pod_namespace), process->cgroup->pod.pod_namespace);
	str_copy(row.container_name, sizeof(row.container_name), process->cgroup->pod.container_name);
	LIST_FOREACH(thread, &process->threads, link) {
		if (thread->state != THREAD_LIVE) {
			task_totals_add(&exited, &thread->usage);
			continue;
		}
		row.tid = thread->tid;
		row.paused = all_paused || process->paused || thread->paused;
		row.thread_start = thread->start;
		str_copy(row.thread_name, sizeof(row.thread_name), thread->name);
		add_usage(&row, &thread->usage, out);
	}
	if (row.exited || exited.values[COUNTER_CPU_NS] || exited.values[COUNTER_SYSCALLS]) {
		row.tid = row.thread_start = 0;
		str_copy(row.thread_name, sizeof(row.thread_name), process->comm);
		add_usage(&row, &exited, out);
	}
}

void status_add_process_rows(struct daemon *daemon, uint64_t tracer, struct buf *out)
{
	const struct tasks *tasks = collector_tasks(daemon->collector);
	const struct process *process;
	struct departed *departed;

	TAILQ_FOREACH(process, &tasks->present, link)
		if (!tracer || process->tracer == tracer)
			add_process(daemon->collector, process, out);
	STAILQ_FOREACH(departed, &tasks->departed, link) {
		struct process gone = departed_as_process(departed);

		if (!tracer || gone.tracer == tracer)
			add_process(daemon->collector, &gone, out);
	}
}
