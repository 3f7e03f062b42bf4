/* The recorded blocks that are still live in each process. Each gets its fate in the recording as it goes. */
#pragma once

#include "daemon/record/recorder.h"

struct heaps {
	struct recorder *recorder;
	struct map by_pid;
	struct map moving; /* by thread: the block that its realloc has taken out */
	size_t blocks;
};

/* Returns the id for the block's sample, or 0 if too many are live to follow it. */
uint64_t heaps_add(struct heaps *heaps, const struct thread *thread, uint64_t address, uint64_t time);
/* These do nothing for a block that was not recorded. */
void heaps_free_block(struct heaps *heaps, const struct thread *thread, uint64_t address, uint64_t time);
void heaps_begin_move(struct heaps *heaps, const struct thread *thread, uint64_t address, uint64_t time);
void heaps_end_move(struct heaps *heaps, const struct thread *thread, bool moved);
/* The process has exited, or has begun another program. */
void heaps_abandon(struct heaps *heaps, const struct process *process, uint64_t time);
void heaps_done(struct heaps *heaps);
