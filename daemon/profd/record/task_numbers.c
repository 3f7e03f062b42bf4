#include "daemon/profd/record/task_numbers.h"

void task_numbers_watch(struct task_numbers *numbers, uint64_t key, const struct task_info *info)
{
	struct task_info *held = task_info_ref((struct task_info *)info);

	held->recorder_refs++;
	vec_push(&numbers->watched, (struct watched_task){ key, held });
}

static void release(struct task_info *info)
{
	info->recorder_refs--;
	task_info_unref(info);
}

void task_numbers_expire(struct task_numbers *numbers)
{
	size_t kept = 0;

	VEC_EACH(task, &numbers->watched) {
		if (task->info->refs > task->info->recorder_refs) {
			numbers->watched.at[kept++] = *task;
			continue;
		}
		map_remove(&numbers->by_key, task->key);
		release(task->info);
	}
	numbers->watched.len = kept;
}

void task_numbers_done(struct task_numbers *numbers)
{
	VEC_EACH(task, &numbers->watched)
		release(task->info);
	vec_done(&numbers->watched);
	map_done(&numbers->by_key);
}
