/*
 * A snapshot of what describes a thread: its ids, names, program and cgroup. It is reference-counted and
 * never changed, so a sample that waits to be unwound keeps the description of its own moment.
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/profile/model.h"

struct task_info {
	unsigned refs;
	unsigned recorder_refs; /* those among them that only watch for the others to end */
	uint64_t key;		/* identifies the snapshot, apart from its command line */
	uint64_t titled_key;	/* likewise, with the command line */
	struct task task;
	char strings[];
};

/* Copies `task`. `key` must differ whenever anything but its command line does. */
struct task_info *task_info_new(const struct task *task, uint64_t key);
struct task_info *task_info_ref(struct task_info *info);
/* Accepts NULL. */
void task_info_unref(struct task_info *info);
