#include "daemon/profd/process/tasks.h"

#include "lib/base/clock.h"

#define DEPARTED_LIFE MINUTE
#define MAX_DEPARTED 4096
/* A zombie that nobody reaps, or a thread whose last record was lost, is dropped after this much silence. */
#define EXITED_LIFE (10 * SECOND)

void tasks_init(struct tasks *tasks, struct files *files, struct sideband *sideband, struct cgroups *cgroups)
{
	*tasks = (struct tasks){ .files = files, .sideband = sideband, .cgroups = cgroups };
	TAILQ_INIT(&tasks->present);
	STAILQ_INIT(&tasks->departed);
}

void task_totals_add(struct task_totals *sum, const struct task_totals *usage)
{
	sum->samples += usage->samples;
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		sum->values[i] += usage->values[i];
}

static void drop_oldest_departed(struct tasks *tasks)
{
	AUTO(free) struct departed *oldest = STAILQ_FIRST(&tasks->departed);

	STAILQ_REMOVE_HEAD(&tasks->departed, link);
	tasks->departed_count--;
	cgroups_put(tasks->cgroups, oldest->cgroup);
}

static void add_departed(struct tasks *tasks, const struct process *process)
{
	const char *exe = process->image.exe ?: "";
	struct departed *departed = mem_zalloc(1, sizeof(*departed) + strlen(exe) + 1);

	*departed = (struct departed){ .identity = process->identity,
				       .cgroup = process->cgroup,
				       .exit_time = process->exit_time,
				       .tracer = process->tracer,
				       .resident_bytes = process->resident.bytes,
				       .usage = process->of_exited_threads,
				       .stalls = process->past_stalls,
				       .is_oom_killed = process->is_oom_killed };
	memcpy(departed->comm, process->comm, COMM_SIZE);
	memcpy(departed->exe, exe, strlen(exe) + 1);
	STAILQ_INSERT_TAIL(&tasks->departed, departed, link);
	if (++tasks->departed_count > MAX_DEPARTED)
		drop_oldest_departed(tasks);
}

struct process departed_as_process(struct departed *departed)
{
	struct process process = { .identity = departed->identity,
				   .cgroup = departed->cgroup,
				   .image.exe = departed->exe,
				   .exit_time = departed->exit_time,
				   .tracer = departed->tracer,
				   .resident.bytes = departed->resident_bytes,
				   .of_exited_threads = departed->usage,
				   .past_stalls = departed->stalls,
				   .is_oom_killed = departed->is_oom_killed };

	memcpy(process.comm, departed->comm, COMM_SIZE);
	return process;
}

static void process_depart(struct tasks *tasks, struct process *process)
{
	if (map_get_ptr(&tasks->processes, process->identity.pid) == process)
		map_remove(&tasks->processes, process->identity.pid);
	TAILQ_REMOVE(&tasks->present, process, link);
	add_departed(tasks, process);
	image_done(&process->image);
	free(process->title);
	free(process);
}

struct cgroup_stalls process_stalls(const struct process *process)
{
	struct cgroup_stalls stalls = process->past_stalls, now = cgroup_stalls(process->cgroup);

	for (size_t i = 0; process->live_threads && i < CGROUP_COUNTER_COUNT; i++)
		stalls.values[i] += now.values[i] - process->stalls_at_entry.values[i];
	return stalls;
}

static void enter_cgroup(struct tasks *tasks, struct process *process, uint64_t id)
{
	struct cgroup *old = process->cgroup;

	if (old)
		process->past_stalls = process_stalls(process);
	process->cgroup = cgroups_get(tasks->cgroups, id);
	process->stalls_at_entry = cgroup_stalls(process->cgroup);
	cgroups_put(tasks->cgroups, old);
}

static bool set_name(char name[COMM_SIZE], const char *new_name)
{
	if (strncmp(name, new_name, COMM_SIZE - 1) == 0)
		return false;
	memset(name, 0, COMM_SIZE);
	memcpy(name, new_name, strnlen(new_name, COMM_SIZE - 1));
	return true;
}

/* Some programs name their first thread for its role. The process then goes by its executable. */
static const char *process_name(const struct process *process, const char *thread_name)
{
	bool is_role = memcmp(thread_name, "MainThread", sizeof("MainThread")) == 0 ||
		       memcmp(thread_name, "node-MainThread", sizeof("node-MainThread")) == 0;

	return is_role && process->image.exe ? path_base(process->image.exe) : thread_name;
}

static struct process *process_new(struct tasks *tasks, const struct task_record *record)
{
	const struct task_identity *identity = &record->identity;
	const struct process *creator = record->header.type == RECORD_FORK
						? map_get_ptr(&tasks->processes, identity->creator_pid)
						: NULL;
	struct process *process = NEW(struct process);

	process->identity = *identity;
	enter_cgroup(tasks, process, record->cgroup);
	if (creator && creator->live_threads) {
		image_inherit(&process->image, &creator->image);
		process->title = creator->title ? str_dup(creator->title) : NULL;
	} else {
		image_load(&process->image, tasks->files, tasks->sideband, identity->pid, identity->tid);
		process->image.root_key = process->image.root ? record->root : 0;
	}
	set_name(process->comm, process_name(process, record->comm));
	TAILQ_INSERT_TAIL(&tasks->present, process, link);
	map_put_ptr(&tasks->processes, identity->pid, process);
	return process;
}

static void thread_set(struct tasks *tasks, struct thread *thread, enum thread_state state,
		       uint64_t consumers)
{
	if (thread->state != THREAD_GONE)
		BITS_EACH(consumer, thread->consumers)
			tasks->members[thread->state][consumer]--;
	thread->state = state;
	thread->consumers = consumers;
	if (thread->state != THREAD_GONE)
		BITS_EACH(consumer, thread->consumers)
			tasks->members[thread->state][consumer]++;
}

static void thread_exit(struct tasks *tasks, struct thread *thread, uint64_t time)
{
	struct process *process = thread->process;

	if (thread->state != THREAD_LIVE)
		return;
	thread_set(tasks, thread, THREAD_EXITING, thread->consumers);
	thread->exit_time = time;
	BITS_EACH(consumer, thread->consumers)
		tasks->last_exit[consumer] = time;
	if (process->live_threads == 1)
		process->past_stalls = process_stalls(process);
	if (--process->live_threads == 0) {
		process->exit_time = time;
		image_release(&process->image);
	}
}

/* The caller takes it out of the map. */
static void thread_free(struct tasks *tasks, struct thread *thread, uint64_t time)
{
	struct process *process = thread->process;

	thread_exit(tasks, thread, time);
	thread_set(tasks, thread, THREAD_GONE, 0);
	task_totals_add(&process->of_exited_threads, &thread->usage);
	LIST_REMOVE(thread, link);
	task_info_unref(thread->info);
	counted_totals_done(&thread->counted);
	free(thread);
	if (LIST_EMPTY(&process->threads))
		process_depart(tasks, process);
}

struct thread *tasks_admit(struct tasks *tasks, const struct task_record *record, uint64_t consumers)
{
	const struct record_header *header = &record->header;
	struct thread *thread = map_get_ptr(&tasks->threads, header->thread);

	if (thread || !consumers || (header->flags & TASK_EXITING && header->type != RECORD_EXIT))
		return thread;

	struct process *process = map_get_ptr(&tasks->processes, record->identity.pid);

	if (!process || process->identity.process_start != record->identity.process_start)
		process = process_new(tasks, record);
	process->live_threads++;

	thread = NEW(struct thread);
	thread->process = process;
	thread->key = header->thread;
	thread->tid = record->identity.tid;
	thread->start = record->identity.thread_start;
	memcpy(thread->name, record->comm, COMM_SIZE - 1);
	/*
	 * A thread that was born watched counts from zero. For any other, the first counts are only a
	 * baseline.
	 */
	if (header->flags & TASK_BORN_WATCHED)
		thread_set(tasks, thread, THREAD_LIVE, consumers);
	thread_set_tracer(thread, record->tracer);
	LIST_INSERT_HEAD(&process->threads, thread, link);
	map_put_ptr(&tasks->threads, thread->key, thread);
	return thread;
}

void tasks_name_pods(struct tasks *tasks)
{
	struct process *process;

	if (cgroups_name_pods(tasks->cgroups))
		TAILQ_FOREACH(process, &tasks->present, link)
			process->version += process->cgroup->has_new_names;
}

void thread_set_tracer(struct thread *thread, uint64_t tracer)
{
	thread->version += thread->tracer != tracer;
	thread->tracer = tracer;
	if (thread->tid == thread->process->identity.pid)
		thread->process->tracer = tracer;
}

static void relabel(struct tasks *tasks, struct thread *thread, const struct task_record *record)
{
	struct process *process = thread->process;

	if (record->header.type == RECORD_EXEC) {
		thread->tid = record->identity.tid;
		thread->start = record->identity.thread_start;
		image_finish_exec(&process->image, tasks->files, process->identity.pid, record->root);
		free(take(process->title));
		process->version++;
	}
	thread->version += set_name(thread->name, record->comm);
	thread_set_tracer(thread, record->tracer);
	if (thread->tid != process->identity.pid)
		return;
	process->version += set_name(process->comm, process_name(process, record->comm));
	if (process->cgroup->id != record->cgroup && record->header.type != RECORD_EXIT) {
		enter_cgroup(tasks, process, record->cgroup);
		process->version++;
	}
}

void tasks_update(struct tasks *tasks, struct thread *thread, const struct task_record *record,
		  uint64_t consumers)
{
	const struct record_header *header = &record->header;

	thread->last_seen = header->time;
	if (thread->state == THREAD_LIVE && header->type != RECORD_FREE) {
		relabel(tasks, thread, record);
		thread_set(tasks, thread, THREAD_LIVE, consumers);
	}
	if (header->type == RECORD_EXIT || header->flags & TASK_DEAD)
		thread_exit(tasks, thread, header->time);
	if (header->flags & TASK_DEAD)
		thread_set(tasks, thread, THREAD_GONE, thread->consumers);
	if (header->type == RECORD_FREE) {
		map_remove(&tasks->threads, thread->key);
		thread_free(tasks, thread, header->time);
	}
}

struct process *tasks_change_mappings(struct tasks *tasks, struct change *change)
{
	struct process *process = map_get_ptr(&tasks->processes, change->mapped.pid);

	if (change->kind == CHANGE_GAP) {
		tasks->gap_end = MAX(tasks->gap_end, change->gap_end);
	} else if (process && process->live_threads) {
		image_change(&process->image, tasks->files, change);
		return process;
	}
	return NULL;
}

struct address_space *tasks_address_space(struct tasks *tasks, const struct thread *thread)
{
	struct process *process = thread->process;

	if (thread->state == THREAD_LIVE && process->image.complete_at <= tasks->gap_end)
		image_load(&process->image, tasks->files, tasks->sideband, process->identity.pid,
			   thread->tid);
	return process->image.space;
}

struct task_info *thread_info_of(struct thread *thread)
{
	const struct process *process = thread->process;
	const char *title = process->title ?: "";
	unsigned version = thread_version(thread);

	if (thread->info && thread->info_version == version && str_equal(thread->info->task.cmdline, title))
		return thread->info;

	struct task task = {
		.pid = process->identity.pid,
		.tid = thread->tid,
		.parent_pid = process->identity.parent_pid,
		.process_start = process->identity.process_start,
		.thread_start = thread->start,
		.parent_start = process->identity.parent_start,
		.comm = process->comm,
		.thread_name = thread->name,
		.parent_comm = process->identity.parent_comm,
		.exe = process->image.exe ?: "",
		.cgroup = process->cgroup->path,
		.unit = process->cgroup->unit,
		.container = process->cgroup->container,
		.cmdline = title,
		.tracer = thread->tracer,
		.pod = process->cgroup->pod.name,
		.pod_namespace = process->cgroup->pod.pod_namespace,
		.container_name = process->cgroup->pod.container_name,
	};

	task_info_unref(thread->info);
	thread->info_version = version;
	return thread->info = task_info_new(
		       &task, hash_bytes((uint64_t[]){ thread->key, version }, 2 * sizeof(uint64_t)));
}

void process_set_title(struct process *process, const char *words, size_t size)
{
	char text[MAX_TITLE + 1];

	size = MIN(size, MAX_TITLE);
	for (size_t i = 0; i < size; i++)
		text[i] = words[i] ?: ' ';
	text[size] = '\0';
	free(process->title);
	process->title = str_dup(str_trim(text));
	process->title_version++;
}

struct thread *process_live_thread(const struct process *process)
{
	struct thread *thread;

	LIST_FOREACH(thread, &process->threads, link)
		if (thread->state == THREAD_LIVE)
			break;
	return thread;
}

uint64_t process_consumers(const struct process *process)
{
	const struct thread *thread;
	uint64_t consumers = 0;

	LIST_FOREACH(thread, &process->threads, link)
		consumers |= thread->state == THREAD_LIVE ? thread->consumers : 0;
	return consumers;
}

struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid)
{
	struct process *process = map_get_ptr(&tasks->processes, pid);

	return process && process_consumers(process) ? process : NULL;
}

struct thread *tasks_find_thread(const struct tasks *tasks, uint32_t tid)
{
	MAP_EACH(entry, &tasks->threads) {
		struct thread *thread = entry->pointer;

		if (thread->tid == tid && thread->state == THREAD_LIVE && thread->consumers)
			return thread;
	}
	return NULL;
}

size_t tasks_count_processes(const struct tasks *tasks, uint64_t consumers)
{
	const struct process *process;
	size_t count = 0;

	TAILQ_FOREACH(process, &tasks->present, link)
		count += (process_consumers(process) & consumers) != 0;
	return count;
}

void tasks_forget_consumer(struct tasks *tasks, unsigned consumer)
{
	uint64_t others = ~(UINT64_C(1) << consumer);

	MAP_EACH(entry, &tasks->threads) {
		struct thread *thread = entry->pointer;

		thread_set(tasks, thread, thread->state, thread->consumers & others);
		thread->last_receivers &= others;
	}
	tasks->last_exit[consumer] = 0;
	cgroups_forget_consumer(tasks->cgroups, consumer);
}

struct cull {
	struct tasks *tasks;
	uint64_t unseen_since;
	bool live_too;
};

static bool cull_thread(void *pointer, void *context)
{
	const struct cull *cull = context;
	struct thread *thread = pointer;

	if (thread->last_seen >= cull->unseen_since || (thread->state == THREAD_LIVE && !cull->live_too))
		return false;
	thread_free(cull->tasks, thread, thread->last_seen);
	return true;
}

void tasks_drop_unseen(struct tasks *tasks, uint64_t time)
{
	map_remove_if(&tasks->threads, cull_thread, &(struct cull){ tasks, time, true });
}

void tasks_expire(struct tasks *tasks, uint64_t now)
{
	/* It reads every thread, so it is not done at each tick. */
	if (now >= tasks->culled_at + EXITED_LIFE) {
		tasks->culled_at = now;
		map_remove_if(&tasks->threads, cull_thread,
			      &(struct cull){ tasks, now - MIN(now, EXITED_LIFE), false });
	}
	while (tasks->departed_count && STAILQ_FIRST(&tasks->departed)->exit_time + DEPARTED_LIFE < now)
		drop_oldest_departed(tasks);
}

void tasks_done(struct tasks *tasks)
{
	tasks_drop_unseen(tasks, UINT64_MAX);
	while (tasks->departed_count)
		drop_oldest_departed(tasks);
	map_done(&tasks->threads);
	map_done(&tasks->processes);
}
