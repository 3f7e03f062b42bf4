/* Reads the records of samples of every kind, and the waits that become samples. */
#include "lib/profile/sums.h"
#include "lib/profile/unpacker_internal.h"
#include "lib/profile/wait_coverage.h"

#define SAMPLES_BEFORE_TALLYING 100000
#define BATCH 256

static void apply_flags(const struct unpacker *u, struct sample *sample, uint64_t flags)
{
	const struct event_ref *event = &u->events.at[flags >> 7];

	sample->event = event->index;
	sample->weight = event->period;
	sample->in_kernel = flags & 0x20;
	sample->end = (flags & 0x1f) < WALK_END_COUNT ? flags & 0x1f : WALK_NO_RULE;
}

static struct sample take_detailed_sample(struct unpacker *u)
{
	struct sample sample = { .time_ns = place_time(u, take_delta(u, 0), 1),
				 .labels = take_labels(u, LABELLED_DETAILED_SAMPLE) };
	uint64_t flags = cursor_below(u->c, u->events.len << 7);

	sample.task = take_task(u);
	sample.stack = take_node(u);
	if (u->c->failed)
		return sample;
	apply_flags(u, &sample, flags);
	if (flags & 0x40)
		sample.weight = cursor_varint(u->c);
	return sample;
}

/* Tallying has a cost of its own, and saves nothing in a short recording. */
static bool should_tally(const struct unpacker *u)
{
	return u->tallies_left && u->profile->samples.len >= SAMPLES_BEFORE_TALLYING;
}

/* Reads the rest of the chunk. Most of a large file is in these, so the cursor is a copy that stays in
 * registers. */
void unpack_samples(struct unpacker *u)
{
	struct profile *profile = u->profile;
	const uint64_t flag_limit = u->events.len << 7, tasks = profile->tasks.len - u->task_base;
	const uint64_t nodes = profile->stacks.len - u->node_base;
	struct cursor c = *u->c;
	struct sample batch[BATCH];
	size_t count = 0;

	for (uint64_t time = 0; cursor_left(&c) && !u->c->failed;) {
		time += (uint64_t)cursor_signed(&c);

		uint64_t flags = cursor_below(&c, flag_limit), task = cursor_below(&c, tasks);
		uint64_t node = cursor_below(&c, nodes), weight = flags & 0x40 ? cursor_varint(&c) : 0;
		struct sample *sample = &batch[count];

		u->c->failed = c.failed;
		*sample = (struct sample){ place_time(u, time, MICROSECOND), .task = u->task_base + task,
					   .stack = node == NO_STACK ? NO_STACK : u->node_base + node,
					   .labels = take_labels(u, LABELLED_SAMPLE) };
		if (u->c->failed)
			break;
		apply_flags(u, sample, flags);
		if (flags & 0x40)
			sample->weight = weight;
		if (!should_tally(u) || sample->weight != profile->events.at[sample->event].period) {
			keep(u, &profile->samples, *sample);
			continue;
		}
		u->tallies_left--;
		if (++count == BATCH) {
			afford(u, TALLIED_BYTES * sample_tally_add(&u->tally, profile, batch, count));
			count = 0;
		}
	}
	afford(u, TALLIED_BYTES * sample_tally_add(&u->tally, profile, batch, count));
	u->c->offset = c.offset;
}

/* Each column fills in its part of every sample. The samples are kept only if all are valid. */
void unpack_coarse_samples(struct unpacker *u)
{
	typeof(u->profile->samples) *all = &u->profile->samples;
	size_t count = cursor_below(u->c, cursor_left(u->c) / COARSE_COLUMN_COUNT + 1);
	uint64_t nodes = u->profile->stacks.len - u->node_base, highest = 0;

	if (!afford(u, count * sizeof(*all->at)))
		return;
	vec_reserve(all, all->len + count);

	struct sample *samples = all->at + all->len;

	for (size_t i = 0; i < count; i++)
		samples[i] = (struct sample){ .time_ns = place_time(u, take_delta(u, 0), MILLISECOND),
					      .labels = take_labels(u, LABELLED_COARSE_SAMPLE) };
	for (size_t i = 0; i < count; i++) {
		uint64_t flags = cursor_below(u->c, u->events.len << 7);

		samples[i].task = take_task(u);
		if (u->c->failed)
			return;
		apply_flags(u, &samples[i], flags);
		samples[i].stack = flags >> 6 & 1;
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t base = samples[i].stack ? highest : 0,
			 node = base + cursor_below(u->c, nodes - base);

		samples[i].stack = node == NO_STACK ? NO_STACK : u->node_base + node;
		highest = MAX(highest, node);
	}
	all->len += u->c->failed ? 0 : count;
}

/*
 * A sample and its outcome come in either order, and the first adds their detail. Returns its index plus one.
 */
static uint32_t pair_detail(struct unpacker *u, uint64_t id)
{
	uint32_t waiting = map_get(&u->details, id);

	if (waiting) {
		map_remove(&u->details, id);
		u->room += MAP_ENTRY_BYTES;
		return waiting;
	}
	afford(u, sizeof(struct detail) + (id ? MAP_ENTRY_BYTES : 0));
	vec_push(&u->profile->details, (struct detail){ .kind = "" });
	if (id)
		map_put(&u->details, id, u->profile->details.len);
	return u->profile->details.len;
}

void unpack_detailed_sample(struct unpacker *u)
{
	struct sample sample = take_detailed_sample(u);
	const char *kind = take_string(u);
	uint64_t size = cursor_varint(u->c), lock = cursor_varint(u->c);
	uint32_t waker = cursor_below(u->c, u->profile->tasks.len - u->task_base + 1);
	uint64_t flags = cursor_varint(u->c), id = flags & 2 ? take_delta(u, 1) : 0;

	if (!afford(u, sizeof(sample)))
		return;
	sample.detail = pair_detail(u, id);
	vec_push(&u->profile->samples, sample);

	struct detail *detail = &u->profile->details.at[sample.detail - 1];

	*detail = (struct detail){ kind,
				   size,
				   lock,
				   detail->lifetime_ns,
				   waker ? u->task_base + waker : 0,
				   detail->outcome,
				   flags & 1,
				   flags & 4 };
}

/* Only estimated waits are summed with a detail. */
static uint32_t take_sum_detail(struct unpacker *u, uint64_t length)
{
	uint64_t kind = cursor_below(u->c, u->strings.len + 1);

	if (!kind)
		return 0;

	uint64_t key = hash_bytes((uint64_t[]){ kind, length }, 2 * sizeof(uint64_t));

	if (!map_get(&u->sum_details, key) && afford(u, sizeof(struct detail) + MAP_ENTRY_BYTES)) {
		vec_push(&u->profile->details, (struct detail){ u->strings.at[kind - 1], length,
								.continues = true, .is_estimate = true });
		map_put(&u->sum_details, key, u->profile->details.len);
	}
	return map_get(&u->sum_details, key);
}

void unpack_summed_sample(struct unpacker *u)
{
	struct profile *profile = u->profile;
	struct sample_sum sum = { .span.from = place_time(u, take_delta(u, 0), 1) };

	sum.span.to = place_time(u, take_delta(u, 1), 1);

	uint64_t flags = cursor_below(u->c, u->events.len << 7);
	struct sample sample = { .detail = take_sum_detail(u, span_length(sum.span)),
				 .labels = take_labels(u, LABELLED_SUM) };
	uint64_t task = take_delta(u, 2), node = take_delta(u, 3);

	sum.count = cursor_below(u->c, MAX_SUM_COUNT);
	u->c->failed |= !sum.count || !span_length(sum.span) || !(profile->grain_ns || profile->lacks) ||
			task >= profile->tasks.len - u->task_base ||
			node >= profile->stacks.len - u->node_base;
	if (u->c->failed)
		return;
	apply_flags(u, &sample, flags);
	sample.task = u->task_base + task;
	sample.stack = node == NO_STACK ? NO_STACK : u->node_base + node;
	sample.weight = flags & 0x40 ? cursor_varint(u->c) : sample.weight * sum.count;
	if (afford(u, sizeof(sample) + (profile->samples.len + 1 - profile->sums.len) * sizeof(sum)))
		profile_add_sum(profile, sample, &sum);
}

void unpack_outcome(struct unpacker *u)
{
	uint64_t id = take_delta(u, 0), outcome = cursor_varint(u->c),
		 lifetime = cursor_below(u->c, MAX_TIME);

	if (u->c->failed || !id || outcome >= OUTCOME_COUNT)
		return;

	uint32_t index = pair_detail(u, id) - 1;

	u->profile->details.at[index].outcome = outcome;
	u->profile->details.at[index].lifetime_ns = lifetime;
}

void unpack_wait_state(struct unpacker *u)
{
	uint64_t flags = cursor_below(u->c, u->events.len << 7), kind = cursor_varint(u->c);
	struct sample like = { .stack = take_node(u), .labels = take_labels(u, LABELLED_WAIT_STATE) };

	if (u->c->failed)
		return;
	apply_flags(u, &like, flags);
	keep(u, &u->wait_states,
	     (struct wait_state){ like.stack, like.event, like.end, MIN(kind, WAIT_OTHER), like.in_kernel,
				  like.labels });
}

/* `state` is one more than its number. */
static void add_wait_change(struct unpacker *u, struct wait_change change, uint64_t state, int64_t threads)
{
	u->c->failed |= !state || threads < -MAX_WAITING_THREADS || threads > MAX_WAITING_THREADS;
	if (u->c->failed)
		return;
	change.state = u->wait_states.at[state - 1];
	change.threads = (int32_t)threads;
	keep(u, &u->wait_changes, change);
}

void unpack_wait_change(struct unpacker *u)
{
	uint64_t *time = &u->previous[0], *task = &u->previous[1], step = cursor_varint(u->c);

	*task = (step & 1 ? 0 : *task) + (step >> 1);
	*time += step & 1 ? cursor_varint(u->c) : 0;
	u->c->failed |= *task >= u->profile->tasks.len - u->task_base;

	uint64_t code = cursor_below(u->c, u->wait_states.len * WAIT_OPERATION_COUNT);
	uint64_t state = code / WAIT_OPERATION_COUNT + 1, last = map_get(&u->last_wait_states, *task);
	enum wait_operation operation = code % WAIT_OPERATION_COUNT;
	struct wait_change change = { place_time(u, *time, 1), .task = u->task_base + *task };

	if (operation == WAIT_MOVES || operation == WAIT_LEAVES)
		add_wait_change(u, change, last, -1);
	if (operation == WAIT_ADDS) {
		add_wait_change(u, change, state, cursor_signed(u->c));
	} else if (operation != WAIT_LEAVES && afford(u, last ? 0 : MAP_ENTRY_BYTES)) {
		add_wait_change(u, change, state, 1);
		map_put(&u->last_wait_states, *task, state);
	}
}

void unpack_wait_coverage(struct unpacker *u)
{
	uint64_t time = take_time(u);
	bool is_covered = cursor_varint(u->c);

	if (!afford(u, sizeof(struct span)))
		return;
	if (u->covers_waits)
		wait_coverage_add(u->profile, (struct span){ u->waits_covered_since, time });
	u->states_coverage = true;
	u->covers_waits = is_covered;
	u->waits_covered_since = time;
}

void unpack_finish_waits(struct unpacker *u)
{
	struct profile *profile = u->profile;

	VEC_EACH(event, &u->events)
		if (!u->states_coverage && str_equal(profile->events.at[event->index].name, EVENT_WAITS))
			wait_coverage_add(profile, (struct span){ u->time_base, u->latest });
	if (u->covers_waits)
		wait_coverage_add(profile, (struct span){ u->waits_covered_since, u->latest });
	wait_coverage_sort(profile);
	if (!u->excess && !wait_levels_expand(profile, &u->wait_changes, u->latest, &u->room))
		u->excess = EXCESS_MEMORY;
}
