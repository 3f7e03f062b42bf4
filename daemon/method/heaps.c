#include "daemon/method/heaps.h"

#define MAX_BLOCKS 8000000

struct block {
	uint64_t id, address;
	uint64_t born, last_seen;
};

static struct map *heap_of(struct heaps *heaps, const struct process *process)
{
	struct map *heap = map_get_ptr(&heaps->by_pid, process->identity.pid);

	if (!heap)
		map_put_ptr(&heaps->by_pid, process->identity.pid, heap = NEW(struct map));
	return heap;
}

static void block_end(struct heaps *heaps, struct block *block, enum fate fate)
{
	if (!block)
		return;
	if (fate != FATE_OPEN)
		recorder_add_fate(heaps->recorder, block->id, fate,
				  block->last_seen - MIN(block->last_seen, block->born));
	heaps->blocks--;
	free(block);
}

static struct block *take_out(struct map *from, uint64_t key, uint64_t time)
{
	struct block *block = map_get_ptr(from, key);

	map_remove(from, key);
	if (block && time)
		block->last_seen = time;
	return block;
}

void heaps_free_block(struct heaps *heaps, const struct thread *thread, uint64_t address, uint64_t time)
{
	block_end(heaps, take_out(heap_of(heaps, thread->process), address, time), FATE_ENDED);
}

uint64_t heaps_add(struct heaps *heaps, const struct thread *thread, uint64_t address, uint64_t time)
{
	/* One that is there was freed unseen. */
	heaps_free_block(heaps, thread, address, time);
	if (heaps->blocks == MAX_BLOCKS) {
		recorder_add_notice(
			heaps->recorder,
			"more than %d sampled blocks were live at once, and the rest seem never to be freed; use a longer period, as in -e alloc:64K",
			MAX_BLOCKS);
		return 0;
	}

	struct block *block = NEW(struct block);

	*block = (struct block){ recorder_new_id(heaps->recorder), address, time, time };
	map_put_ptr(heap_of(heaps, thread->process), address, block);
	heaps->blocks++;
	return block->id;
}

void heaps_begin_move(struct heaps *heaps, const struct thread *thread, uint64_t address, uint64_t time)
{
	struct block *block = take_out(heap_of(heaps, thread->process), address, time);

	heaps_end_move(heaps, thread, true);
	if (block)
		map_put_ptr(&heaps->moving, thread->key, block);
}

void heaps_end_move(struct heaps *heaps, const struct thread *thread, bool moved)
{
	struct block *block = take_out(&heaps->moving, thread->key, 0);

	if (!block || moved) {
		block_end(heaps, block, FATE_ENDED);
		return;
	}
	heaps_free_block(heaps, thread, block->address, block->last_seen);
	map_put_ptr(heap_of(heaps, thread->process), block->address, block);
}

static void end_all(struct heaps *heaps, struct map *blocks, enum fate fate, uint64_t time)
{
	MAP_EACH(entry, blocks) {
		((struct block *)entry->pointer)->last_seen = time;
		block_end(heaps, entry->pointer, fate);
	}
	map_done(blocks);
}

void heaps_abandon(struct heaps *heaps, const struct process *process, uint64_t time)
{
	AUTO(free) struct map *heap = map_get_ptr(&heaps->by_pid, process->identity.pid);

	map_remove(&heaps->by_pid, process->identity.pid);
	if (heap)
		end_all(heaps, heap, FATE_ABANDONED, time);
}

void heaps_done(struct heaps *heaps)
{
	MAP_EACH(entry, &heaps->by_pid) {
		end_all(heaps, entry->pointer, FATE_OPEN, 0);
		free(entry->pointer);
	}
	map_done(&heaps->by_pid);
	end_all(heaps, &heaps->moving, FATE_OPEN, 0);
}
