#include "lib/profile/sample_tally.h"

#include "lib/profile/phases.h"

/* Samples come in no order of stacks, so each count is a cache miss. So many are under way at once. */
#define LOOKAHEAD 32

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(((const struct map_entry *)a)->key, ((const struct map_entry *)b)->key);
}

static void end_phase(struct sample_tally *tally)
{
	AUTO_DONE(vec_done) VEC(struct map_entry) counts = { 0 };

	MAP_EACH(entry, &tally->counts)
		vec_push(&counts, *entry);
	vec_sort(&counts, compare_keys);
	VEC_EACH(count, &counts) {
		const struct tallied_kind *kind = &tally->kinds.at[(uint32_t)count->key];
		struct sample *sum = vec_push(&tally->samples, kind->sample);

		sum->stack = count->key >> 32;
		sum->time_ns = kind->span.from + span_length(kind->span) / 2;
		if (__builtin_mul_overflow(sum->weight, count->value, &sum->weight))
			sum->weight = UINT64_MAX;
		vec_push(&tally->sums, (struct sample_sum){ kind->span, count->value });
	}
	vec_done(&tally->kinds);
	map_done(&tally->kind_numbers);
	map_done(&tally->counts);
}

static uint64_t key_of(struct sample_tally *tally, const struct sample *sample)
{
	_Static_assert(LABEL_SET_BITS <= 19, "a kind is one word");
	uint64_t kind = map_pair(sample->task, (uint32_t)sample->labels << 13 | sample->event << 5 |
						       sample->end << 1 | sample->in_kernel);
	uint64_t number = map_get(&tally->kind_numbers, kind);

	if (!number) {
		vec_push(&tally->kinds, (struct tallied_kind){ *sample, { UINT64_MAX, 0 } });
		number = tally->kinds.len;
		map_put(&tally->kind_numbers, kind, number);
	}

	struct span *span = &tally->kinds.at[number - 1].span;

	*span = (struct span){ MIN(span->from, sample->time_ns), MAX(span->to, sample->time_ns + 1) };
	tally->end = MAX(tally->end, span->to);
	return map_pair(sample->stack, number - 1);
}

static size_t count_keys(struct map *counts, const uint64_t *keys, size_t count)
{
	size_t before = counts->len;

	for (size_t i = 0; i < count; i++) {
		struct map_entry *slot = counts->len ? map_slot(counts, keys[i]) : NULL;

		if (slot && slot->value)
			slot->value++;
		else
			map_put(counts, keys[i], 1);
	}
	return counts->len - before;
}

size_t sample_tally_add(struct sample_tally *tally, const struct profile *profile,
			const struct sample *samples, size_t count)
{
	const struct sample *end = samples + count;
	uint64_t keys[LOOKAHEAD];
	size_t distinct = 0;

	/* A mark may have been read since. */
	tally->phase = phase_span(profile, phase_at(profile, tally->phase.from));
	while (samples < end) {
		size_t taken = 0;

		if (!span_holds(tally->phase, samples->time_ns)) {
			end_phase(tally);
			tally->phase = phase_span(profile, phase_at(profile, samples->time_ns));
		}
		for (; taken < LOOKAHEAD && samples < end && span_holds(tally->phase, samples->time_ns);
		     taken++) {
			keys[taken] = key_of(tally, samples++);
			map_prefetch(&tally->counts, keys[taken]);
		}
		distinct += count_keys(&tally->counts, keys, taken);
	}
	return distinct;
}

void sample_tally_finish(struct sample_tally *tally, struct profile *profile)
{
	end_phase(tally);
	vec_prepend(&profile->samples, tally->samples.at, tally->samples.len);
	vec_prepend(&profile->sums, tally->sums.at, tally->sums.len);
	vec_done(&tally->samples);
	vec_done(&tally->sums);
}
