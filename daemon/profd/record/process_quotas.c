#include "daemon/profd/record/process_quotas.h"

#include "lib/base/clock.h"
#include "lib/profile/counts_sum.h"
#include "lib/profile/folding.h"

/* Estimates of bytes on disk. A task's include its first counts. */
#define TASK_BYTES 64
#define COUNTS_BYTES 16
#define FRAME_BYTES 6
#define NODE_BYTES 2
/* Text compresses to about this part of its length. */
#define TEXT_RATIO 3
/* A process younger than this, which the segment does not know yet, is charged to its parent. */
#define YOUNG_PROCESS_AGE (10 * SECOND)
/* A client is not charged for more, since it is not to blame for a busy machine. */
#define MAX_CHARGED_SUMS 32

struct frame_owner {
	uint32_t first_frame;
	struct payer payer;
};

struct process_quotas {
	struct quota *quota;
	struct writer *writer;
	struct folding folding;

	VEC(struct frame_owner) owners;
	uint32_t owned_frames;
	struct frame_owner stack_owner; /* of the stack that is being written */
	uint64_t bytes_before_stack;

	/* Since the last cut */
	struct map folded; /* by a task's key: one more than the number of its stand-in */
	VEC(struct counts_sum) sums;
	struct map sum_of_task;	    /* one more than its index */
	struct map sums_of_process; /* how many */
	uint64_t losses[LOSS_KIND_COUNT];
};

/* A name that comes while its stack is being written is charged with the stack. */
static void charge_for_name(void *context, uint32_t frame, uint64_t string_bytes)
{
	struct process_quotas *quotas = context;
	size_t count = vec_count_up_to(&quotas->owners, first_frame, frame);

	if (count && frame < quotas->owned_frames)
		quota_charge(quotas->quota, &quotas->owners.at[count - 1].payer, string_bytes / TEXT_RATIO);
}

struct process_quotas *process_quotas_new(struct quota *quota, struct writer *writer)
{
	struct process_quotas *quotas = NEW(struct process_quotas);

	quotas->quota = quota;
	quotas->writer = writer;
	writer_watch_names(writer, charge_for_name, quotas);
	return quotas;
}

static void start_over(struct process_quotas *quotas)
{
	VEC_EACH(sum, &quotas->sums)
		counts_sum_done(sum);
	vec_done(&quotas->sums);
	map_done(&quotas->folded);
	map_done(&quotas->sum_of_task);
	map_done(&quotas->sums_of_process);
	memset(quotas->losses, 0, sizeof(quotas->losses));
}

void process_quotas_free(struct process_quotas *quotas)
{
	if (!quotas)
		return;
	start_over(quotas);
	vec_done(&quotas->owners);
	folding_done(&quotas->folding);
	free(quotas);
}

void process_quotas_add_loss(struct process_quotas *quotas, enum loss_kind kind, uint64_t count)
{
	quotas->losses[kind] += count;
	quotas->quota->losses[kind] += count;
}

/* Of all the stacks and strings so far. */
static uint64_t bytes_written(const struct process_quotas *quotas)
{
	const struct writer *writer = quotas->writer;

	return (uint64_t)writer_frame_count(writer) * FRAME_BYTES + writer_node_count(writer) * NODE_BYTES +
	       writer_string_bytes(writer) / TEXT_RATIO;
}

static struct payer process_payer(enum quota_kind kind, const struct task *task)
{
	return (struct payer){ kind, task_process_key(task), task->process_start };
}

static uint32_t fold(struct process_quotas *quotas, const struct task *task)
{
	process_quotas_add_loss(quotas, LOSS_TASK_IDENTITIES, 1);
	return folding_stand_in(&quotas->folding, task, quotas->writer);
}

static struct payer maker_of(struct process_quotas *quotas, const struct task *task)
{
	if (clock_read(CLOCK_BOOTTIME) >= task->process_start + YOUNG_PROCESS_AGE)
		folding_keep_process(&quotas->folding, task);
	if (folding_keeps_process(&quotas->folding, task))
		return process_payer(QUOTA_TASKS, task);
	return (struct payer){ QUOTA_TASKS, task_parent_key(task), task->parent_start };
}

bool process_quotas_add_task(struct process_quotas *quotas, const struct task *task, uint64_t key,
			     uint32_t *ret)
{
	struct payer maker = maker_of(quotas, task);
	uint64_t before = bytes_written(quotas);

	if (!map_get(&quotas->folded, key) && quota_available(quotas->quota, &maker) < TASK_BYTES)
		map_put(&quotas->folded, key, fold(quotas, task) + UINT64_C(1));
	if (map_get(&quotas->folded, key)) {
		*ret = map_get(&quotas->folded, key) - 1;
		return false;
	}
	*ret = writer_add_task(quotas->writer, task);
	quota_charge(quotas->quota, &maker, TASK_BYTES + bytes_written(quotas) - before);
	folding_keep_process(&quotas->folding, task);
	return true;
}

void process_quotas_forget(struct process_quotas *quotas, const struct task *task)
{
	struct payer payer = process_payer(QUOTA_TASKS, task);

	quota_close_account(quotas->quota, &payer);
	folding_forget_process(&quotas->folding, task);
}

/* Any frame may turn out to be new. */
size_t process_quotas_begin_stack(struct process_quotas *quotas, const struct task *task, size_t depth)
{
	struct payer payer = process_payer(QUOTA_STACKS, task);
	size_t most = quota_earn_sample(quotas->quota, &payer) / (FRAME_BYTES + NODE_BYTES);

	quotas->stack_owner = (struct frame_owner){ writer_frame_count(quotas->writer), payer };
	quotas->bytes_before_stack = bytes_written(quotas);
	process_quotas_add_loss(quotas, LOSS_FRAMES, depth - MIN(depth, most));
	return MIN(depth, most);
}

void process_quotas_end_stack(struct process_quotas *quotas)
{
	const struct frame_owner *owner = &quotas->stack_owner;

	quota_charge(quotas->quota, &owner->payer, bytes_written(quotas) - quotas->bytes_before_stack);
	quotas->owned_frames = writer_frame_count(quotas->writer);
	if (quotas->owned_frames > owner->first_frame)
		vec_push(&quotas->owners, *owner);
}

static bool pay_for_sum(struct process_quotas *quotas, const struct task *task)
{
	struct payer payer = process_payer(QUOTA_TASKS, task);
	uint64_t count = map_get(&quotas->sums_of_process, payer.key);

	map_put(&quotas->sums_of_process, payer.key, count + 1);
	return count < quotas->quota->free_threads || quota_pay(quotas->quota, &payer, COUNTS_BYTES);
}

void process_quotas_add_counts(struct process_quotas *quotas, const struct task *task, struct counts counts,
			       const struct syscall_count *calls, size_t call_count)
{
	if (!map_get(&quotas->sum_of_task, counts.task) && !pay_for_sum(quotas, task))
		counts.task = fold(quotas, task);
	if (!map_get(&quotas->sum_of_task, counts.task)) {
		vec_push(&quotas->sums, (struct counts_sum){ 0 });
		map_put(&quotas->sum_of_task, counts.task, quotas->sums.len);
	}
	counts_sum_add(&quotas->sums.at[map_get(&quotas->sum_of_task, counts.task) - 1], &counts, calls,
		       call_count);
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(((const struct counts_sum *)a)->counts.time_ns,
		       ((const struct counts_sum *)b)->counts.time_ns);
}

void process_quotas_cut(struct process_quotas *quotas, uint64_t time)
{
	vec_sort(&quotas->sums, by_time);
	VEC_EACH(sum, &quotas->sums)
		counts_sum_write(sum, quotas->writer);
	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++)
		if (quotas->losses[kind])
			writer_add_loss(quotas->writer, &(struct loss){ time, kind, quotas->losses[kind] });
	start_over(quotas);
}

uint64_t process_quotas_cut_bytes(const struct process_quotas *quotas)
{
	return MIN(quotas->sums.len, MAX_CHARGED_SUMS) * COUNTS_BYTES;
}

bool process_quotas_pay_for_labels(struct process_quotas *quotas, const struct task *task,
				   bool is_many_valued, size_t bytes)
{
	struct payer payer = process_payer(is_many_valued ? QUOTA_LABEL_IDS : QUOTA_LABELS, task);

	return quota_pay(quotas->quota, &payer, bytes);
}
