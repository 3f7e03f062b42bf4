#include "lib/profile/folding.h"

/* For the stand-ins without a pid, at each level: room for about a hundred. */
#define MAX_SHARED_BYTES (12 * KIB)
#define STAND_IN_BYTES 32

enum folding_level {
	FOLDING_WITH_ALL_LABELS,
	FOLDING_WITHOUT_PARENT,
	FOLDING_WITHOUT_NAME,
	FOLDING_WITHOUT_PROGRAM,
	FOLDING_WITHOUT_CGROUP,
};

static uint64_t process_key(uint64_t pid, uint64_t start)
{
	return hash_bytes((uint64_t[]){ pid, start }, 2 * sizeof(uint64_t));
}

uint64_t task_process_key(const struct task *task)
{
	return process_key(task->pid, task->process_start);
}

uint64_t task_parent_key(const struct task *task)
{
	return process_key(task->parent_pid, task->parent_start);
}

void folding_done(struct folding *folding)
{
	map_done(&folding->processes);
	map_done(&folding->stand_ins);
	map_done(&folding->used);
}

void folding_keep_process(struct folding *folding, const struct task *task)
{
	map_put(&folding->processes, task_process_key(task), true);
}

void folding_forget_process(struct folding *folding, const struct task *task)
{
	map_remove(&folding->processes, task_process_key(task));
}

bool folding_keeps_process(const struct folding *folding, const struct task *task)
{
	return map_get(&folding->processes, task_process_key(task));
}

/* Each level keeps fewer labels than the one before. */
static void drop_labels(struct task *stand_in, enum folding_level level)
{
	if (level == FOLDING_WITHOUT_PARENT && !stand_in->pid) {
		stand_in->parent_pid = stand_in->parent_start = 0;
		stand_in->parent_comm = "";
	} else if (level == FOLDING_WITHOUT_NAME) {
		stand_in->comm = FOLDED_NAME;
	} else if (level == FOLDING_WITHOUT_PROGRAM) {
		stand_in->exe = "";
	} else if (level == FOLDING_WITHOUT_CGROUP) {
		stand_in->cgroup = stand_in->unit = stand_in->container = "";
		stand_in->pod = stand_in->pod_namespace = stand_in->container_name = "";
		stand_in->tracer = 0;
	}
}

static void spell_labels(struct buf *labels, const struct task *stand_in)
{
	buf_truncate(labels, 0);
	buf_add_varint(labels, stand_in->pid);
	buf_add_varint(labels, stand_in->pid ? stand_in->process_start : 0);
	buf_add_varint(labels, stand_in->parent_pid);
	if (stand_in->tracer)
		buf_add_varint(labels, stand_in->tracer);
	buf_add_cstr(labels, stand_in->comm);
	buf_add_cstr(labels, stand_in->exe);
	buf_add_cstr(labels, stand_in->cgroup);
	if (stand_in->pod && *stand_in->pod)
		buf_add_cstr(labels, stand_in->container_name);
}

/* A process that is kept has room for one stand-in at each level, and all others share some more. */
static bool take_room(struct folding *folding, const struct task *stand_in, enum folding_level level,
		      size_t label_bytes)
{
	uint64_t key = (stand_in->pid ? task_process_key(stand_in) : 0) + level,
		 used = map_get(&folding->used, key);

	if (level != FOLDING_WITHOUT_CGROUP && used >= (stand_in->pid ? 1 : MAX_SHARED_BYTES))
		return false;
	map_put(&folding->used, key, used + label_bytes + STAND_IN_BYTES);
	return true;
}

uint32_t folding_stand_in(struct folding *folding, const struct task *task, struct writer *writer)
{
	AUTO_DONE(buf_done) struct buf labels = { 0 };
	struct task stand_in = *task;

	stand_in.pid = folding_keeps_process(folding, task) ? task->pid : 0;
	stand_in.tid = 0;
	stand_in.thread_name = FOLDED_NAME;
	stand_in.cmdline = "";
	for (enum folding_level level = 0;; level++) {
		drop_labels(&stand_in, level);
		spell_labels(&labels, &stand_in);

		uint64_t key = hash_bytes(labels.data, labels.len), known = map_get(&folding->stand_ins, key);

		if (known)
			return known - 1;
		if (!take_room(folding, &stand_in, level, labels.len))
			continue;
		/*
		 * Stand-ins without a pid get a start time from their labels. That keeps different ones
		 * apart, and makes the same one match across files.
		 */
		if (!stand_in.pid)
			stand_in.process_start = hash_stable(labels.data, labels.len) >> 24;
		stand_in.thread_start = stand_in.process_start;

		uint32_t number = writer_add_task(writer, &stand_in);

		map_put(&folding->stand_ins, key, number + UINT64_C(1));
		return number;
	}
}
