/*
 * Keeps each thread's latest sample, and records when it changes. A thread is taken to stay in a wait until
 * a round finds it elsewhere.
 *
 * Every change that a round finds is dated at the start of the round's interval, and so is the end of a
 * thread that exited before the round. So each thread that a round sees counts for the whole interval,
 * however short its wait or its life, and totals are unbiased. If a mark or a pause came since the last
 * round, the changes are dated at that instead, so that a phase has waits that were seen in it.
 */
#include "daemon/profd/method/waits/history_waits.h"

#include "bpf/method/wait_sampler.h"
#include "daemon/profd/kernel/bpf_core.h"
#include "daemon/profd/method/waits/thread_groups.h"
#include "daemon/profd/method/waits/wait_kinds.h"
#include "daemon/profd/method/waits/wait_sampler.h"
#include "daemon/profd/method/waits/wait_stacks.h"
#include "lib/base/clock.h"

#include <unistd.h>

#define NOMINAL_PERIOD (500 * MILLISECOND)
/* With no word from the sampler for this long after a round was due, waits count as not recorded. */
#define MAX_SILENCE (3 * SECOND)
/* How often all threads are looked over, and how long one must have stayed put to count as parked. */
#define REVIEW_INTERVAL MINUTE
/* How often a blocked thread is sampled again because its stack may be incomplete. */
#define MAX_REVISITS 3
/* With rounds this frequent, a parked thread's counts can wait until a round has seen it wake. */
#define MAX_COUNTS_DELAY (2 * SECOND)

struct waiter {
	struct wait_stack *stack; /* NULL while it runs */
	struct task_info *info;	  /* whom it is counted for; NULL while it is not */
	uint64_t since;		  /* it has been counted as it is now */
	uint64_t moved_at;	  /* when it was last seen to have run; 0 if never */
	uint32_t task;		  /* the number of `info` */
	unsigned version;	  /* of the thread, when it was counted */
	uint8_t kind;
	uint8_t revisits;
};

struct history_waits {
	struct method method;
	struct wait_sampler *sampler;
	struct wait_stacks stacks;
	struct thread_groups groups;
	struct map waiters;	       /* by thread */
	VEC(struct waiter *) departed; /* since the last round */

	uint64_t change_time;  /* for the present round */
	uint64_t barrier;      /* the last since that round began, or 0 */
	uint64_t last_barrier; /* ever */
	struct span heard;     /* the last round's interval, or more if its samples came later */
	bool is_sampling;
	uint64_t last_review, moves;
};

static void uncount(struct history_waits *waits, struct waiter *waiter, uint64_t time)
{
	if (!waiter->info)
		return;
	waiter->since = MAX(waiter->since, time);
	wait_stack_change(&waits->stacks, waiter->stack,
			  (struct wait_change){ waiter->since, { .kind = waiter->kind }, waiter->task, -1 },
			  waiter->info);
	task_info_unref(take(waiter->info));
}

static struct task_info *info_for(struct history_waits *waits, const struct waiter *waiter,
				  struct thread *thread)
{
	bool is_parked = !waiter->moved_at || waiter->moved_at + REVIEW_INTERVAL < waits->change_time;

	return is_parked && thread_is_one_of_many(thread) ? thread_groups_find(&waits->groups, thread)
							  : thread_info_of(thread);
}

/* From `time` on, the thread is counted in its wait if it is being recorded, and under its present labels. */
static void recount(struct history_waits *waits, struct waiter *waiter, struct thread *thread, uint64_t time)
{
	bool is_counted = waiter->stack && waits->is_sampling && waits->stacks.recorder &&
			  method_records(&waits->method, thread);
	struct task_info *info = is_counted ? info_for(waits, waiter, thread) : NULL;

	waiter->version = thread_version(thread);
	if (info && waiter->info && info->key == waiter->info->key)
		return;
	uncount(waits, waiter, time);
	if (!info)
		return;
	waiter->info = task_info_ref(info);
	waiter->task = recorder_task(waits->stacks.recorder, info);
	waiter->since = MAX(waiter->since, time);
	wait_stack_change(&waits->stacks, waiter->stack,
			  (struct wait_change){ waiter->since, { .kind = waiter->kind }, waiter->task, 1 },
			  info);
}

static void waiter_free(struct history_waits *waits, struct waiter *waiter)
{
	task_info_unref(waiter->info);
	wait_stack_release(&waits->stacks, waiter->stack);
	free(waiter);
}

static void end_departed(struct history_waits *waits, uint64_t time)
{
	VEC_EACH(waiter, &waits->departed) {
		uncount(waits, *waiter, time);
		waiter_free(waits, *waiter);
	}
	vec_done(&waits->departed);
}

static void depart(struct history_waits *waits, uint64_t key)
{
	vec_push(&waits->departed, map_get_ptr(&waits->waiters, key));
	map_remove(&waits->waiters, key);
}

static void recount_all(struct history_waits *waits, uint64_t time)
{
	AUTO_DONE(vec_done) VEC(uint64_t) gone = { 0 };

	MAP_EACH(entry, &waits->waiters) {
		struct thread *thread = method_find_thread(&waits->method, entry->key);

		if (thread && thread->state == THREAD_LIVE)
			recount(waits, entry->pointer, thread, time);
		else
			vec_push(&gone, entry->key);
	}
	VEC_EACH(key, &gone)
		depart(waits, *key);
	end_departed(waits, time);
}

static void set_sampling(struct history_waits *waits, bool is_sampling, uint64_t time)
{
	if (is_sampling == waits->is_sampling)
		return;
	waits->is_sampling = is_sampling;
	if (waits->stacks.recorder)
		recorder_cover_waits(waits->stacks.recorder, time, is_sampling);
	recount_all(waits, time);
}

/* The next interval is taken to be as long as the last, and at least MAX_SILENCE. */
static void check_silence(struct history_waits *waits, uint64_t time)
{
	if (time <= waits->heard.to + 2 * span_length(waits->heard) + MAX_SILENCE)
		return;
	set_sampling(waits, false, MAX(waits->heard.to, waits->change_time));
	waits->barrier = 0;
}

/* Begins the rounds up to `time`. */
static void catch_up(struct history_waits *waits, uint64_t time)
{
	for (struct wait_round round; wait_sampler_take_round(waits->sampler, time, &round);) {
		check_silence(waits, round.interval.from);
		waits->change_time = MAX(waits->change_time, waits->barrier ?: round.interval.from);
		waits->barrier = 0;
		waits->heard = round.interval;
		end_departed(waits, waits->change_time);
		set_sampling(waits, true, waits->change_time);
		if (span_length(round.interval) <= MAX_COUNTS_DELAY)
			method_promise_woken(&waits->method, round.instant + 2 * MAX_COUNTS_DELAY);
	}
}

static void on_record(struct method *method, struct thread *thread, const struct method_record *record)
{
	struct history_waits *waits = (struct history_waits *)method;
	const struct note *note = &record->note;
	uint64_t time = record->header.time;

	catch_up(waits, time);
	if (time > waits->heard.to && waits->is_sampling)
		waits->heard = (struct span){ time - span_length(waits->heard), time };
	if (thread->state != THREAD_LIVE)
		return;

	struct waiter *waiter = map_get_ptr(&waits->waiters, thread->key);
	uint64_t from = MAX(note->values[WAIT_SINCE] ?: waits->change_time, waits->last_barrier);

	if (!waiter) {
		waiter = NEW(struct waiter);
		map_put_ptr(&waits->waiters, thread->key, waiter);
	} else if (note->kind & WAIT_UNCHANGED && waiter->info) {
		from = waiter->since;
	} else if (!(note->kind & WAIT_UNCHANGED)) {
		waiter->moved_at = time;
		waiter->revisits = 0;
		method_report_woken(method, thread, time);
	}
	uncount(waits, waiter, from);
	wait_stack_release(&waits->stacks, take(waiter->stack));
	if (record->header.type != RECORD_SAMPLE)
		return;
	waiter->stack = wait_stack_begin(&waits->stacks);
	waiter->kind = note->kind & WAIT_QUEUED ? WAIT_RUN_QUEUE : wait_kind_of(note);
	recount(waits, waiter, thread, from);
	method_unwind_as(
		method, thread, info_for(waits, waiter, thread), record,
		&(struct note){ method->number, .values = { (uintptr_t)waiter->stack, thread->key } });
}

/* Whether rules came too late for it, or its labels or an interpreter in it may not have been known to BPF
 * yet. */
static bool may_improve(const struct walk *walk)
{
	if (walk->end == WALK_RULES_LATE || walk->own_labels.may_be_unread)
		return true;
	for (size_t i = walk->kernel_depth; i < walk->places.len && !walk->interpreted.len; i++) {
		const struct file *file = walk->places.at[i].file;

		if (file->interpreter || file->inspection == INSPECTION_ASKED)
			return true;
	}
	return false;
}

static void on_walked(struct method *method, const struct walk *walk)
{
	struct history_waits *waits = (struct history_waits *)method;
	struct wait_stack *begun = (struct wait_stack *)(uintptr_t)walk->note.values[0];
	struct waiter *waiter = map_get_ptr(&waits->waiters, walk->note.values[1]);
	const struct thread *thread = method_find_thread(method, walk->note.values[1]);

	if (waiter && waiter->stack != begun)
		waiter = NULL;
	VEC_EACH(departed, &waits->departed)
		waiter = (*departed)->stack == begun ? *departed : waiter;

	struct wait_stack *walked = wait_stack_finish(&waits->stacks, begun, walk);

	wait_stack_release(&waits->stacks, waiter ? begun : walked);
	if (!waiter)
		return;
	waiter->stack = walked;
	if (thread && waiter->revisits < MAX_REVISITS && may_improve(walk)) {
		waiter->revisits++;
		wait_sampler_revisit(waits->sampler, thread->tid);
	}
}

static void on_task(struct method *method, struct thread *thread, const struct task_record *record)
{
	struct history_waits *waits = (struct history_waits *)method;
	struct waiter *waiter = map_get_ptr(&waits->waiters, thread->key);

	if (!waiter || (thread->state == THREAD_LIVE && waiter->version == thread_version(thread)))
		return;
	catch_up(waits, record->header.time);
	if (!map_get(&waits->waiters, thread->key))
		return;
	if (thread->state != THREAD_LIVE)
		depart(waits, thread->key);
	/* A thread that has run has a new wait, which the next round finds. */
	else if (record->header.type != RECORD_EXEC)
		recount(waits, waiter, thread, record->header.time);
}

/* A thread that has no sample yet may have lost it, or have come into the scope of always-on collection. */
static void look_for_missing(struct history_waits *waits, uint64_t seen_before)
{
	uint32_t own_pid = getpid();

	MAP_EACH(entry, &method_tasks(&waits->method)->threads) {
		const struct thread *thread = entry->pointer;

		if (thread->state == THREAD_LIVE && thread->consumers & method_bit(&waits->method) &&
		    thread->process->identity.pid != own_pid && thread->last_seen < seen_before &&
		    !map_get(&waits->waiters, thread->key)) {
			wait_sampler_relist(waits->sampler);
			wait_sampler_revisit(waits->sampler, thread->tid);
		}
	}
}

static void after_drain(struct method *method, bool is_sync, uint64_t time)
{
	struct history_waits *waits = (struct history_waits *)method;
	uint64_t moves = bpf_core_totals(method_bpf_core(method))->moves;

	catch_up(waits, time);
	check_silence(waits, time);
	if (!is_sync || (moves == waits->moves && time < waits->last_review + REVIEW_INTERVAL))
		return;
	look_for_missing(waits, moves == waits->moves ? waits->last_review : UINT64_MAX);
	waits->moves = moves;
	waits->last_review = time;
	recount_all(waits, time);
	thread_groups_expire(&waits->groups);
}

static void on_barrier(struct method *method, enum barrier barrier, uint64_t time)
{
	struct history_waits *waits = (struct history_waits *)method;

	catch_up(waits, time);
	waits->barrier = waits->last_barrier = waits->change_time = MAX(waits->change_time, time);
	wait_sampler_scan_all(waits->sampler);
	if (barrier == BARRIER_SCOPE)
		look_for_missing(waits, UINT64_MAX);
	if (barrier != BARRIER_MARK)
		recount_all(waits, time);
}

/* The end of a recording ends its waits, so they need only be begun in the next. */
static void on_new_recorder(struct method *method)
{
	struct history_waits *waits = (struct history_waits *)method;
	struct recorder *recorder = method->recorder;

	MAP_EACH(entry, &waits->waiters)
		task_info_unref(take(((struct waiter *)entry->pointer)->info));
	VEC_EACH(waiter, &waits->departed)
		task_info_unref(take((*waiter)->info));
	wait_stacks_set_recorder(&waits->stacks, recorder);
	if (!recorder)
		return;
	waits->stacks.event =
		recorder_add_event(recorder, &(struct event){ EVENT_WAITS, "ns", NOMINAL_PERIOD });
	recorder_cover_waits(recorder, 0, waits->is_sampling);
	recount_all(waits, 0);
}

static void on_stop(struct method *method)
{
	struct history_waits *waits = (struct history_waits *)method;

	set_sampling(waits, false, clock_now());
}

static void on_done(struct method *method)
{
	struct history_waits *waits = (struct history_waits *)method;

	wait_sampler_free(waits->sampler);
	MAP_EACH(entry, &waits->waiters)
		waiter_free(waits, entry->pointer);
	map_done(&waits->waiters);
	end_departed(waits, 0);
	thread_groups_done(&waits->groups);
	wait_stacks_done(&waits->stacks);
}

int history_waits_start(struct collector *collector, struct error *error)
{
	static const struct method_hooks hooks = { .record = on_record,
						   .task = on_task,
						   .walked = on_walked,
						   .after_drain = after_drain,
						   .barrier = on_barrier,
						   .new_recorder = on_new_recorder,
						   .stop = on_stop,
						   .done = on_done };
	struct history_waits *waits = method_new(collector, ALWAYS_ON, &hooks, sizeof(*waits));
	uint64_t now = clock_now();

	waits->barrier = waits->last_review = now;
	waits->heard = (struct span){ now, now };

	int err = wait_sampler_new(&waits->method, &waits->sampler, error);

	if (!err)
		on_new_recorder(&waits->method);
	return err;
}
