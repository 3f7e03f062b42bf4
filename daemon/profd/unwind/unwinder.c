#include "daemon/profd/unwind/unwinder.h"

#include "daemon/profd/base/parallel_for.h"
#include "daemon/profd/unwind/merge_frames.h"
#include "daemon/profd/unwind/stepper.h"
#include "lib/base/clock.h"
#include "lib/base/intern.h"

#define RULE_DEADLINE (5 * SECOND)
/* At this size the cache starts afresh. */
#define MAX_CACHED_BYTES (3 * MIB)
/* A sample that would pass these is cut short. One slow file cannot use up the whole allowance. */
#define MAX_WAITING_BYTES (48 * MIB)
#define MAX_WAITING_BYTES_PER_FILE (16 * MIB)
#define MAX_BATCH 1024

typedef VEC(struct walk *) walk_list;

/* The samples that wait for one file. */
struct queue {
	struct unwinder *unwinder;
	struct file *file;
	walk_list walks;
	size_t bytes;
	bool asking;
};

struct batched {
	struct walk walk;
	const struct sample_record *record;
	bool needs_rule;
};

struct unwinder {
	struct files *files;
	struct pool *workers;
	struct walk_hooks hooks;
	unwinder_fn *ended;
	void *context;
	struct walk current;
	struct parallel_for *readers;
	struct batched *batch; /* NULL with one reader */
	size_t batch_len;
	VEC(struct queue *) queues;
	size_t waiting_bytes;
	struct stack_store stacks;
	struct intern rules;
	size_t cached_bytes;
	uint64_t urgent_until;
};

struct rules_job {
	struct job job;
	struct unwinder *unwinder;
	struct queue *queue;
	const struct file *file;
	offset_list offsets;
	struct buf rules; /* one after another */
	VEC(struct rule_reach) reaches;
	int err;
	struct error error;
};

static struct queue *queue_for(struct unwinder *unwinder, struct file *file)
{
	VEC_EACH(queue, &unwinder->queues)
		if ((*queue)->file == file)
			return *queue;

	struct queue *queue = NEW(struct queue);

	queue->unwinder = unwinder;
	queue->file = file_ref(file);
	return *vec_push(&unwinder->queues, queue);
}

/*
 * The queue for a walk that needs a rule. NULL, with the walk's end set, if the file is unreadable or there
 * is no room.
 */
static struct queue *queue_to_join(struct unwinder *unwinder, struct walk *walk)
{
	struct file *file = walk_last_location(walk)->file;

	if (file->state == FILE_UNREADABLE || (file->retry_rules_at && clock_now() < file->retry_rules_at)) {
		walk->end = WALK_NO_FILE;
		return NULL;
	}

	struct queue *queue = queue_for(unwinder, file);

	walk->end = WALK_RULES_LATE;
	if (queue->bytes >= MAX_WAITING_BYTES_PER_FILE ||
	    MAX(unwinder->waiting_bytes, unwinder->stacks.bytes) >= MAX_WAITING_BYTES)
		return NULL;
	return queue;
}

static void queue_add(struct unwinder *unwinder, struct queue *queue, struct walk *walk)
{
	vec_push(&queue->walks, walk);
	queue->bytes += walk->size;
	unwinder->waiting_bytes += walk->size;
}

static walk_list queue_take(struct unwinder *unwinder, struct queue *queue)
{
	walk_list walks = queue->walks;

	unwinder->waiting_bytes -= queue->bytes;
	queue->walks = (walk_list){ 0 };
	queue->bytes = 0;
	return walks;
}

static void finish(struct unwinder *unwinder, struct walk *walk)
{
	if (walk->interpreted.len)
		merge_frames(walk);
	else
		unwinder->hooks.see_native_walk(unwinder->hooks.context, walk);
	unwinder->ended(unwinder->context, walk);
}

static struct walk *unpack(struct unwinder *unwinder, struct walk *walk)
{
	stack_store_unpack(&unwinder->stacks, &walk->stored, &walk->stack);
	return walk;
}

static void finish_kept(struct unwinder *unwinder, struct walk *walk)
{
	finish(unwinder, walk);
	walk_free(walk, &unwinder->stacks);
}

/* Returns true if it has to wait again. */
static bool resume(struct queue *queue, struct walk *walk)
{
	struct stepper *stepper = queue->file->stepper;
	uint32_t ticket = walk->ticket;

	if (!stepper || !ticket)
		return walk_continue(walk);
	walk->ticket = 0;
	return stepper->apply(stepper, walk, ticket) == STEP_TAKEN && walk_continue_from_caller(walk);
}

static void queue_resume(struct unwinder *unwinder, struct queue *queue)
{
	AUTO_DONE(vec_done) walk_list walks = queue_take(unwinder, queue);

	VEC_EACH(walk, &walks) {
		struct queue *next =
			resume(queue, unpack(unwinder, *walk)) ? queue_to_join(unwinder, *walk) : NULL;

		if (next)
			queue_add(unwinder, next, *walk);
		else
			finish_kept(unwinder, *walk);
	}
}

static void finish_or_keep(struct unwinder *unwinder, struct walk *walk, bool needs_rule)
{
	struct queue *queue = needs_rule ? queue_to_join(unwinder, walk) : NULL;

	if (queue)
		queue_add(unwinder, queue, walk_keep(walk, &unwinder->stacks));
	else
		finish(unwinder, walk);
}

void unwinder_add(struct unwinder *unwinder, const struct sample_record *record,
		  const struct sample_record *window, const struct note *note, uint64_t consumers,
		  struct address_space *space, struct task_info *labels, struct walk_labels own_labels)
{
	struct batched *batched =
		unwinder->batch && !window && !note->method ? &unwinder->batch[unwinder->batch_len] : NULL;
	struct walk *walk = batched ? &batched->walk : &unwinder->current;

	walk->note = *note;
	walk->consumers = consumers;
	walk->space = space;
	walk->labels = labels;
	walk_labels_done(&walk->own_labels);
	walk->own_labels = own_labels;
	walk->hooks = &unwinder->hooks;

	bool goes_on = walk_start(walk, record, window, unwinder->files);

	if (!goes_on || !batched) {
		finish_or_keep(unwinder, walk, goes_on && walk_continue(walk));
		return;
	}
	batched->record = record;
	address_space_ref(space);
	task_info_ref(labels);
	if (++unwinder->batch_len == MAX_BATCH)
		unwinder_catch_up(unwinder);
}

static void walk_batched(void *batch, size_t index)
{
	struct batched *batched = (struct batched *)batch + index;

	batched->needs_rule = walk_continue_off_loop(&batched->walk);
}

void unwinder_catch_up(struct unwinder *unwinder)
{
	if (unwinder->batch_len)
		parallel_for_run(unwinder->readers, walk_batched, unwinder->batch, unwinder->batch_len);
	for (size_t i = 0; i < unwinder->batch_len; i++) {
		struct batched *batched = &unwinder->batch[i];
		struct walk *walk = &batched->walk;

		finish_or_keep(unwinder, walk,
			       walk->needs_loop ? walk_again(walk, batched->record) : batched->needs_rule);
		address_space_unref(walk->space);
		task_info_unref(walk->labels);
	}
	unwinder->batch_len = 0;
}

uint64_t unwinder_readers_cpu_ns(const struct unwinder *unwinder)
{
	return parallel_for_cpu_ns(unwinder->readers);
}

void unwinder_set_hooks(struct unwinder *unwinder, struct walk_hooks hooks)
{
	unwinder->hooks = hooks;
}

struct pool *unwinder_workers(const struct unwinder *unwinder)
{
	return unwinder->workers;
}

static void note_rule(void *context, size_t index, const struct rule *rule, struct rule_reach reach)
{
	struct rules_job *ask = context;

	(void)index;
	buf_add(&ask->rules, rule, rule_size(rule));
	vec_push(&ask->reaches, reach);
}

static void rules_run(struct job *job, struct symbols *symbols)
{
	struct rules_job *ask = (struct rules_job *)job;

	ask->err = symbols_find_rules(symbols, &ask->file->source, ask->offsets.at, ask->offsets.len,
				      note_rule, ask, &ask->error)
			   ?: file_check_unchanged(ask->file, &ask->error);
}

static void cache_rules(struct unwinder *unwinder, struct file *file, const struct rules_job *ask)
{
	const char *next = ask->rules.data;

	if (unwinder->cached_bytes > MAX_CACHED_BYTES) {
		files_forget_rules(unwinder->files);
		intern_done(&unwinder->rules);
		unwinder->cached_bytes = 0;
	}
	for (size_t i = 0; i < ask->offsets.len; i++) {
		size_t size = rule_size((const struct rule *)next);
		uint32_t known = intern_count(&unwinder->rules),
			 id = intern_add(&unwinder->rules, next, size);

		unwinder->cached_bytes += rule_table_add(&file->rules, ask->offsets.at[i], ask->reaches.at[i],
							 intern_at(&unwinder->rules, id));
		unwinder->cached_bytes += id == known ? size : 0;
		next += size;
	}
	file->rule_failures = 0;
	file->retry_rules_at = 0;
}

/*
 * The first failure may have been the worker's, so it is retried at once. Later ones back off exponentially.
 */
static void note_failure(struct file *file, int err)
{
	if (err == -ENOEXEC || err == -ESTALE)
		file->retry_rules_at = UINT64_MAX;
	else if (file->rule_failures++)
		file->retry_rules_at = clock_now() + (RULE_DEADLINE << MIN(file->rule_failures - 1, 10));
}

static void rules_done(struct job *job)
{
	AUTO(free) struct rules_job *ask = (struct rules_job *)job;

	if (ask->err)
		note_failure(ask->queue->file, ask->err);
	else
		cache_rules(ask->unwinder, ask->queue->file, ask);
	vec_done(&ask->offsets);
	buf_done(&ask->rules);
	vec_done(&ask->reaches);
	ask->queue->asking = false;
	queue_resume(ask->unwinder, ask->queue);
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void queue_ask(struct unwinder *unwinder, struct queue *queue)
{
	struct rules_job *ask = NEW(struct rules_job);
	size_t distinct = 0;

	*ask = (struct rules_job){
		{ rules_run, rules_done, NULL }, unwinder, queue, queue->file, .err = -ECANCELED
	};
	VEC_EACH(walk, &queue->walks) {
		vec_push(&ask->offsets, walk_last_location(*walk)->offset);
		walk_guess_callers(unpack(unwinder, *walk), &ask->offsets);
	}
	vec_sort(&ask->offsets, compare_offsets);
	VEC_EACH(offset, &ask->offsets)
		if (!distinct || ask->offsets.at[distinct - 1] != *offset)
			ask->offsets.at[distinct++] = *offset;
	ask->offsets.len = distinct;
	queue->asking = true;
	pool_submit(unwinder->workers, &ask->job);
}

static void stepper_answered(void *context)
{
	struct queue *queue = context;

	queue->asking = false;
	queue_resume(queue->unwinder, queue);
}

static void queue_ask_stepper(struct unwinder *unwinder, struct queue *queue)
{
	struct stepper *stepper = queue->file->stepper;

	unwinder->urgent_until = MAX(unwinder->urgent_until, stepper->urgent_until);
	VEC_EACH(walk, &queue->walks) {
		(*walk)->ticket = stepper->add(stepper, unpack(unwinder, *walk));
		if (!(*walk)->ticket)
			break;
		queue->asking = true;
	}
	if (queue->asking)
		stepper->submit(stepper, stepper_answered, queue);
}

static void queue_advance(struct unwinder *unwinder, struct queue *queue)
{
	const struct file *file = queue->file;

	if (file->stepper) {
		if (!queue->asking)
			queue_ask_stepper(unwinder, queue);
		return;
	}
	/* Generated code has no rules to ask for. */
	if (file->state == FILE_UNREADABLE || (file->state == FILE_OPEN && file->origin))
		queue_resume(unwinder, queue);
	if (file->state == FILE_OPEN && queue->walks.len && !queue->asking)
		queue_ask(unwinder, queue);
}

static void queue_free(struct queue *queue)
{
	file_unref(queue->file);
	vec_done(&queue->walks);
	free(queue);
}

void unwinder_advance(struct unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->queues.len;) {
		struct queue *queue = unwinder->queues.at[i];

		queue_advance(unwinder, queue);
		if (queue->walks.len || queue->asking) {
			i++;
			continue;
		}
		queue_free(queue);
		vec_remove(&unwinder->queues, i, 1);
	}
}

bool unwinder_owes(const struct unwinder *unwinder, uint64_t consumers, uint64_t time)
{
	VEC_EACH(queue, &unwinder->queues)
		VEC_EACH(walk, &(*queue)->walks)
			if ((*walk)->consumers & consumers && (*walk)->time <= time)
				return true;
	return false;
}

bool unwinder_is_urgent(const struct unwinder *unwinder)
{
	return clock_now() < unwinder->urgent_until;
}

size_t unwinder_backlog(const struct unwinder *unwinder)
{
	return unwinder->waiting_bytes;
}

void unwinder_cut_short(struct unwinder *unwinder, uint64_t consumers)
{
	VEC_EACH(queue, &unwinder->queues) {
		AUTO_DONE(vec_done) walk_list walks = queue_take(unwinder, *queue);

		VEC_EACH(walk, &walks) {
			if ((*walk)->consumers & consumers)
				finish_kept(unwinder, unpack(unwinder, *walk));
			else
				queue_add(unwinder, *queue, *walk);
		}
	}
}

struct unwinder *unwinder_new(const struct unwinder_options *options)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	*unwinder = (struct unwinder){ .files = options->files,
				       .ended = options->ended,
				       .context = options->context };
	unwinder->workers = pool_new(&(struct pool_options){
		.max_threads = 4,
		.patience_ns = 100 * MILLISECOND,
		.with_symbols = true,
		.symbols = { .search_path = options->symbol_path, .deadline_ns = RULE_DEADLINE },
		.nice = URGENT_NICE,
	});
	unwinder->readers = parallel_for_new(options->readers);
	unwinder->batch = options->readers > 1 ? mem_zalloc(MAX_BATCH, sizeof(*unwinder->batch)) : NULL;
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	unwinder_cut_short(unwinder, UINT64_MAX);
	pool_free(unwinder->workers);
	VEC_EACH(queue, &unwinder->queues)
		if (!(*queue)->asking)
			queue_free(*queue);
	vec_done(&unwinder->queues);
	walk_done(&unwinder->current);
	parallel_for_free(unwinder->readers);
	for (size_t i = 0; unwinder->batch && i < MAX_BATCH; i++)
		walk_done(&unwinder->batch[i].walk);
	free(unwinder->batch);
	intern_done(&unwinder->rules);
	free(unwinder);
}
