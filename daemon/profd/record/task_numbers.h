/*
 * The numbers that tasks have in one recording. A long session meets processes without end, so it forgets a
 * task once no thread and no waiting sample has its task_info. All zeroes is an empty one.
 */
#pragma once

#include "daemon/profd/process/task_info.h"
#include "lib/base/map.h"

struct task_numbers {
	struct map by_key; /* one more than the number */
	VEC(struct watched_task {
		uint64_t key;
		struct task_info *info;
	}) watched;
};

/* Has `key` leave `by_key` when `info` is no longer in use. */
void task_numbers_watch(struct task_numbers *numbers, uint64_t key, const struct task_info *info);
void task_numbers_expire(struct task_numbers *numbers);
void task_numbers_done(struct task_numbers *numbers);
