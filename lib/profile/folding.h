/*
 * Where there are too many tasks to keep each, their samples and counts go to a few stand-ins, whose tid is
 * 0. The threads of a process that is kept share one, which has its pid. Other processes share one, with pid
 * 0, for each parent, program and cgroup. Should those be too many as well, stand-ins keep fewer labels, but
 * never a wrong one.
 */
#pragma once

#include "lib/base/map.h"
#include "lib/profile/writer.h"

#define FOLDED_NAME "[folded]"

/* For one file. All zeroes is an empty one. */
struct folding {
	struct map processes; /* that are kept */
	struct map stand_ins; /* one more than the task's number */
	struct map used;      /* bytes of stand-ins, by their process and level */
};

uint64_t task_process_key(const struct task *task);
uint64_t task_parent_key(const struct task *task);

void folding_done(struct folding *folding);
void folding_keep_process(struct folding *folding, const struct task *task);
void folding_forget_process(struct folding *folding, const struct task *task);
bool folding_keeps_process(const struct folding *folding, const struct task *task);
/* The number of the task's stand-in, which is written if it is new. */
uint32_t folding_stand_in(struct folding *folding, const struct task *task, struct writer *writer);
