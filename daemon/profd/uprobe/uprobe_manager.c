/*
 * A probe belongs to a process and a file, and the kernel applies it whenever that process maps that file. So
 * it lasts through an exec, but a child needs its own.
 *
 * A process becomes due whenever it forks, execs or maps code. A due process is visited after each event,
 * until each of its files has been opened, searched by a worker (site_cache) and probed (a placement, on a
 * pool). Meanwhile the exec gate may be holding its threads, so that the new code cannot run unprobed. They
 * are released when the last placement has ended.
 */
#include "daemon/profd/uprobe/uprobe_manager.h"

#include "bpf/method/uprobe.h"
#include "daemon/profd/base/loop.h"
#include "daemon/profd/collector/method.h"
#include "daemon/profd/uprobe/exec_gate.h"
#include "daemon/profd/uprobe/site_cache.h"
#include "daemon/protocol/user_limits.h"

#include <fcntl.h>
#include <unistd.h>

#define KEEP_INTERVAL (HOLD_PATIENCE_NS / 8)
/* Placing a probe may itself be waiting for a held thread. After this long, the thread is released. */
#define LONGEST_PLACING (10 * SECOND)
/* How long an attach waits for slow files. */
#define EXACT_WAIT (45 * SECOND)
#define INEXACT_WAIT (1 * SECOND)

/* A process of the session. */
struct probed {
	uint32_t pid;
	uint64_t start;
	struct map placed;     /* keyed by inode plus point_set: the probes that have been submitted */
	struct map stale;      /* likewise those whose probes are being removed, to be placed anew */
	uint64_t first_thread; /* the key of the one that the kernel has tied the probes to */
	fd_list links;
	unsigned placements; /* under way */
	bool is_due;	     /* it is in the manager's `due` list */
	uint64_t held_since; /* the last hold's start, or 0 if it has been released */
	uint64_t released;   /* the start of the last hold that was released */
	bool will_be_held;   /* it has just been born, and has yet to run its own code */
	bool stops_at_loader, has_probes, was_complete;
};

struct uprobe_manager {
	struct method method;
	struct method *owner;
	struct uprobe_manager_options options;
	struct probe_spec specs[MAX_PROBE_SPECS];
	struct intern texts;
	struct site_cache *site_cache;
	struct exec_gate gate;
	int program;
	bool has_program; /* it has been asked for */
	bool is_ready;
	uint64_t ready_by;
	uint64_t progress_at; /* when a placement last ended, or the first began */
	struct map processes; /* by pid */
	pid_list due;
	LIST_HEAD(, placement) placements;
	struct watch after_others, timer;
};

struct placement {
	struct job job;
	struct uprobe_manager *manager; /* NULL once the process or the session has gone */
	struct probed *probed;
	enum point_set set;
	uint32_t pid;
	int program;
	struct file *file;
	point_list points;
	bool is_covered; /* the process will be held before this code runs */
	bool is_confined;
	int result;
	fd_list links;
	LIST_ENTRY(placement) link;
};

static void note_lateness(struct uprobe_manager *manager)
{
	if (manager->options.is_exact)
		recorder_add_notice(
			manager->method.recorder,
			"%s may have missed the first calls of a new process or library, which ran before its probes were in place",
			manager->options.what);
}

static void note_result(struct uprobe_manager *manager, const struct placement *placement)
{
	struct recorder *recorder = manager->method.recorder;
	const char *what = manager->options.what, *path = placement->file->source.path;

	if (placement->result > 0)
		recorder_add_notice(recorder,
				    "%s may miss calls in '%s': the kernel refused %d of its probes", what,
				    path, placement->result);
	else if (placement->result == -EDQUOT)
		recorder_add_notice(
			recorder,
			"%s covers nothing in '%s': it needs %zu probes, and the limit for the group " USER_GROUP
			" is %d; narrow the pattern",
			what, path, placement->points.len, USER_MAX_PROBES);
	else if (placement->result == -E2BIG)
		recorder_add_notice(
			recorder,
			"%s covers nothing in '%s': it needs %zu probes, and on this kernel the limit is %d; narrow the pattern",
			what, path, placement->points.len, MAX_SINGLE_PROBES);
	else if (placement->result && placement->result != -ESRCH)
		recorder_add_notice(recorder, "%s cannot place probes in '%s': %s", what, path,
				    links_explain(placement->result));
	else if (placement->set == FOR_OWNER && manager->is_ready && !placement->probed->held_since &&
		 !placement->is_covered)
		note_lateness(manager);
}

static void placement_run(struct job *job, struct symbols *symbols)
{
	struct placement *placement = (struct placement *)job;

	(void)symbols;
	if (placement->is_confined && placement->points.len > USER_MAX_PROBES) {
		placement->result = -EDQUOT;
		return;
	}
	placement->result = links_place(placement->program, placement->file->source.fd, placement->pid,
					&placement->points, &placement->links);
}

static void placement_done(struct job *job)
{
	AUTO(free) struct placement *placement = (struct placement *)job;
	struct probed *probed = placement->probed;

	if (placement->manager) {
		LIST_REMOVE(placement, link);
		note_result(placement->manager, placement);
		probed->placements--;
		placement->manager->progress_at = clock_now();
		probed->stops_at_loader |= placement->set == FOR_LOADER && placement->links.len;
		while (placement->links.len)
			vec_push(&probed->links, placement->links.at[--placement->links.len]);
	}
	links_remove(&placement->links);
	vec_done(&placement->points);
	file_unref(placement->file);
	fd_close(&placement->program);
}

static int program_for(struct uprobe_manager *manager, enum point_set set)
{
	struct error error;

	if (set == FOR_LOADER)
		return exec_gate_loader_program(&manager->gate);
	if (manager->has_program)
		return manager->program;
	manager->has_program = true;
	manager->program = manager->options.program(manager->owner, &error);
	if (manager->program < 0)
		recorder_add_notice(manager->method.recorder, "%s", error.text);
	else if (!manager->options.is_exact)
		exec_gate_init(&manager->gate, &manager->method, false);
	return manager->program;
}

static void start_placement(struct uprobe_manager *manager, struct probed *probed, struct file *file,
			    const struct file_sites *file_sites, enum point_set set, bool is_covered)
{
	const point_list *points = &file_sites->points[set];

	if (!points->len || map_get(&probed->placed, file_sites->inode + set) ||
	    program_for(manager, set) < 0)
		return;
	if (map_get(&probed->stale, file_sites->inode + set)) {
		note_lateness(manager);
		return;
	}

	struct placement *placement = NEW(struct placement);

	*placement = (struct placement){
		{ placement_run, placement_done, NULL },
		manager,
		probed,
		set,
		probed->pid,
		.program = fcntl(program_for(manager, set), F_DUPFD_CLOEXEC, 0),
		.file = file_ref(file),
		.is_confined = recorder_is_confined(manager->method.recorder),
		.points = { mem_dup(points->at, points->len * sizeof(*points->at)), points->len,
			    points->len },
		.is_covered = is_covered,
	};
	map_put(&probed->placed, file_sites->inode + set, true);
	probed->has_probes |= set == FOR_OWNER;
	probed->placements++;
	if (LIST_EMPTY(&manager->placements))
		manager->progress_at = clock_now();
	LIST_INSERT_HEAD(&manager->placements, placement, link);
	pool_submit(links_pool(), &placement->job);
}

/*
 * A command that has yet to exec is still profctl, whose code is of no interest. But its loader and libc are
 * likely to be the command's, and it has mapped the first page of the command's program for us to find.
 */
static bool outlasts_exec(const struct mapping *mapping)
{
	return file_is_loader(mapping->file) ||
	       str_starts(path_base(mapping->file->source.path), "libc.so") ||
	       (!mapping->offset && mapping->end - mapping->start == (uint64_t)getpagesize());
}

static bool has_loader(const struct mapping *mappings, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (file_is_loader(mappings[i].file))
			return true;
	return false;
}

/* Starts the placements that the process lacks. Returns false if a file has yet to be opened or searched. */
static bool visit(struct uprobe_manager *manager, struct probed *probed, const struct thread *thread)
{
	struct tasks *tasks = method_tasks(&manager->method);
	bool awaits_exec = method_awaits_exec(&manager->method), is_complete = true;
	size_t count;
	const struct mapping *mappings = address_space_mappings(tasks_address_space(tasks, thread), &count);
	bool is_covered = probed->will_be_held || (probed->was_complete && manager->gate.at_birth) ||
			  (probed->stops_at_loader && has_loader(mappings, count));
	bool had_probes = probed->has_probes;

	if (manager->options.may_begin && !*manager->options.may_begin)
		return false;
	for (size_t i = 0; i < count; i++) {
		struct file *file = mappings[i].file;

		if (file->source.kind != MODULE_FILE || (awaits_exec && !outlasts_exec(&mappings[i])))
			continue;
		if (file->state == FILE_UNREADABLE && file->problem)
			site_cache_report_unread(manager->site_cache, file, file->problem);

		const struct file_sites *file_sites =
			file->state == FILE_OPEN ? site_cache_file(manager->site_cache, file) : NULL;

		if (!file_sites || !file_sites->is_done) {
			is_complete &= file->state == FILE_UNREADABLE;
			continue;
		}
		for (enum point_set set = 0; set < POINT_SET_COUNT; set++)
			if (set != FOR_COMPANIONS || probed->has_probes)
				start_placement(manager, probed, file, file_sites, set, is_covered);
	}
	/*
	 * Companions go only in a process that has other probes, so the files before the first of those were
	 * skipped.
	 */
	return probed->has_probes && !had_probes ? visit(manager, probed, thread) : is_complete;
}

static void remove_probes(struct uprobe_manager *manager, struct probed *probed)
{
	for (struct placement *placement = LIST_FIRST(&manager->placements), *next; placement;
	     placement = next) {
		next = LIST_NEXT(placement, link);
		if (placement->probed == probed) {
			LIST_REMOVE(placement, link);
			placement->manager = NULL;
		}
	}
	probed->placements = 0;
	links_remove(&probed->links);
}

static void forget(struct uprobe_manager *manager, struct probed *probed)
{
	exec_gate_forget(&manager->gate, probed->pid);
	links_count_holds(-!!probed->held_since);
	remove_probes(manager, probed);
	map_done(&probed->placed);
	map_done(&probed->stale);
	free(probed);
}

/*
 * When a thread other than the first execs, the kernel stops placing the process's probes, so they must be
 * placed again. An old multi-uprobe link could still fire wherever a new one has placed them, and count each
 * call twice. So the old one must be gone first, and its removal waits for the thread to be released.
 */
static void replace_all_probes(struct uprobe_manager *manager, struct probed *probed)
{
	remove_probes(manager, probed);
	if (links_are_multi())
		MAP_EACH(entry, &probed->placed)
			map_put(&probed->stale, entry->key, true);
	map_done(&probed->placed);
	probed->stops_at_loader = false;
}

static const struct thread *thread_of(const struct uprobe_manager *manager, const struct probed *probed)
{
	const struct process *process = map_get_ptr(&method_tasks(&manager->method)->processes, probed->pid);

	if (!process || process->identity.process_start != probed->start ||
	    !(process_consumers(process) & method_bit(&manager->method)))
		return NULL;
	return process_live_thread(process);
}

/* profd and its helpers are never probed: a worker that was held until a worker answered would deadlock. */
static bool is_profd_or_helper(const struct process *process)
{
	return process->identity.pid == (uint32_t)getpid() ||
	       process->identity.parent_pid == (uint32_t)getpid();
}

static void release(struct uprobe_manager *manager, struct probed *probed)
{
	probed->released = MAX(probed->released, probed->held_since);
	links_count_holds(-!!probed->held_since);
	probed->held_since = 0;
	if (probed->released || probed->has_probes)
		exec_gate_release(&manager->gate, probed->pid, probed->released);
}

/* The kernel knows a process's memory by its first thread. Returns its key, or 0 with a notice. */
static uint64_t find_first_thread(struct uprobe_manager *manager, const struct process *process)
{
	const struct thread *thread;

	LIST_FOREACH(thread, &process->threads, link)
		if (thread->tid == process->identity.pid && thread->state == THREAD_LIVE)
			return thread->key;
	recorder_add_notice(
		manager->method.recorder,
		"%s misses code in '%s': the kernel places no probe in a process whose first thread has exited",
		manager->options.what, process->comm);
	return 0;
}

/* Returns true if the process has gone. */
static bool forget_if_gone(struct uprobe_manager *manager, uint32_t pid)
{
	struct probed *probed = map_get_ptr(&manager->processes, pid);

	if (!probed || thread_of(manager, probed))
		return !probed;
	/* It came and went before it had its first probes. */
	if (!probed->was_complete && !probed->will_be_held && !probed->held_since && manager->is_ready)
		note_lateness(manager);
	map_remove(&manager->processes, pid);
	forget(manager, probed);
	return true;
}

/* Returns whether the process needs no more visits for now. */
static bool advance_one(struct uprobe_manager *manager, uint32_t pid)
{
	if (forget_if_gone(manager, pid))
		return true;

	struct probed *probed = map_get_ptr(&manager->processes, pid);
	const struct thread *thread = thread_of(manager, probed);

	if (!links_are_being_removed())
		map_done(&probed->stale);

	size_t placed_before = probed->placed.len;
	bool is_complete = is_profd_or_helper(thread->process) || visit(manager, probed, thread);

	if (probed->placed.len > placed_before)
		probed->first_thread = find_first_thread(manager, thread->process);
	if (!is_complete)
		return false;
	if (probed->placements && probed->held_since &&
	    clock_now() > manager->progress_at + LONGEST_PLACING) {
		note_lateness(manager);
		release(manager, probed);
	}
	if (probed->placements)
		return false;
	release(manager, probed);
	if (probed->stale.len)
		return false;
	probed->is_due = false;
	probed->was_complete = true;
	return true;
}

static void advance(void *context)
{
	struct uprobe_manager *manager = context;
	size_t kept = 0;

	VEC_EACH(pid, &manager->due)
		if (!advance_one(manager, *pid))
			manager->due.at[kept++] = *pid;
	manager->due.len = kept;
	exec_gate_keep(&manager->gate);
	if (kept)
		watch_fire_by(&manager->timer, clock_now() + KEEP_INTERVAL);
}

static struct probed *make_due(struct uprobe_manager *manager, const struct process *process)
{
	uint32_t pid = process->identity.pid;
	struct probed *probed = map_get_ptr(&manager->processes, pid);

	if (probed && probed->start != process->identity.process_start)
		forget(manager, take(probed));
	if (!probed) {
		probed = NEW(struct probed);
		*probed = (struct probed){ .pid = pid, .start = process->identity.process_start };
		map_put_ptr(&manager->processes, pid, probed);
	}
	if (!probed->is_due)
		vec_push(&manager->due, pid);
	probed->is_due = true;
	return probed;
}

static void on_task(struct method *method, struct thread *thread, const struct task_record *record)
{
	struct uprobe_manager *manager = (struct uprobe_manager *)method;
	const struct process *process = thread->process;
	struct probed *probed = map_get_ptr(&manager->processes, process->identity.pid);
	bool is_known = probed && probed->start == process->identity.process_start;
	bool is_exec = record->header.type == RECORD_EXEC;
	bool has_new_code = process->live_threads && (!is_known || is_exec);
	bool has_exited = !process->live_threads && is_known;

	if (is_known && is_exec && thread->key != probed->first_thread)
		replace_all_probes(manager, probed);
	if (!is_known && record->header.type == RECORD_FORK && thread->tid == process->identity.pid)
		make_due(manager, process)->will_be_held = manager->gate.at_birth;
	else if (has_new_code || has_exited)
		make_due(manager, process);
}

static void on_mapped(struct method *method, struct process *process, const struct change *change)
{
	if (change->kind == CHANGE_MAP && process_consumers(process) & method_bit(method))
		make_due((struct uprobe_manager *)method, process);
}

static void on_record(struct method *method, struct thread *thread, const struct method_record *record)
{
	struct uprobe_manager *manager = (struct uprobe_manager *)method;

	if (record->note.kind == HOLD_BEGAN) {
		struct probed *probed = make_due(manager, thread->process);

		links_count_holds(!probed->held_since);
		probed->will_be_held = false;
		probed->held_since = MAX(probed->held_since, record->header.time);
	} else if (manager->options.held) {
		manager->options.held(manager->owner, thread, record->note.weight);
	}
	if (record->note.kind == HOLD_MISSED)
		note_lateness(manager);
}

/* A process that has left the session's cgroup sends it no more records, so look for those at each sync. */
static void after_drain(struct method *method, bool is_sync, uint64_t time)
{
	struct uprobe_manager *manager = (struct uprobe_manager *)method;

	(void)time;
	if (!is_sync)
		return;
	MAP_EACH(entry, &manager->processes) {
		struct probed *probed = entry->pointer;

		if (!probed->is_due && !thread_of(manager, probed)) {
			probed->is_due = true;
			vec_push(&manager->due, probed->pid);
		}
	}
}

bool uprobe_manager_is_ready(struct uprobe_manager *manager)
{
	advance(manager);
	manager->is_ready |= !manager->due.len || clock_now() > manager->ready_by;
	return manager->is_ready;
}

bool uprobe_manager_is_busy(const struct uprobe_manager *manager)
{
	return manager->due.len;
}

static int on_ready(struct method *method, struct error *error)
{
	(void)error;
	return uprobe_manager_is_ready((struct uprobe_manager *)method) ? 0 : METHOD_NOT_YET;
}

static void on_stop(struct method *method)
{
	struct uprobe_manager *manager = (struct uprobe_manager *)method;

	VEC_EACH(pid, &manager->due)
		forget_if_gone(manager, *pid);
	watch_done(&manager->after_others);
	watch_done(&manager->timer);
	MAP_EACH(entry, &manager->processes)
		forget(manager, entry->pointer);
	map_done(&manager->processes);
	vec_done(&manager->due);
	site_cache_free(take(manager->site_cache));
	exec_gate_done(&manager->gate);
	intern_done(&manager->texts);
}

static void copy_options(struct uprobe_manager *manager, const struct uprobe_manager_options *options)
{
	manager->options = *options;
	manager->options.specs = manager->specs;
	for (size_t i = 0; i < options->spec_count; i++) {
		struct probe_spec *spec = &manager->specs[i];

		*spec = options->specs[i];
		spec->text = intern_str(&manager->texts, spec->text);
		spec->module = spec->module ? intern_str(&manager->texts, spec->module) : NULL;
	}
}

struct uprobe_manager *uprobe_manager_start(struct method *owner,
					    const struct uprobe_manager_options *options)
{
	static const struct method_hooks hooks = { .ready = on_ready,
						   .record = on_record,
						   .task = on_task,
						   .mapped = on_mapped,
						   .after_drain = after_drain,
						   .stop = on_stop };
	struct uprobe_manager *manager =
		method_new(owner->collector, owner->consumer, &hooks, sizeof(*manager));

	manager->owner = owner;
	copy_options(manager, options);
	if (options->is_exact)
		exec_gate_init(&manager->gate, &manager->method, true);
	manager->site_cache = site_cache_new(owner, &manager->options, program_for(manager, FOR_LOADER) >= 0);
	manager->ready_by = clock_now() + (options->is_exact ? EXACT_WAIT : INEXACT_WAIT);
	watch_init_after_others(&manager->after_others, advance, manager);
	watch_init_timer(&manager->timer, advance, manager);
	return manager;
}
