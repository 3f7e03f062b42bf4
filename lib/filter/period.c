#include "lib/filter/period.h"

#include "lib/base/buf.h"
#include "lib/base/clock.h"
#include "lib/base/parse.h"
#include "lib/filter/events.h"
#include "lib/filter/time_range.h"
#include "lib/profile/sums.h"
#include "lib/profile/wait_coverage.h"
#include "lib/render/human.h"

#include <strings.h>

#define LISTED_BYTES 300
/* The daemon takes a moment to begin sampling waits, which is not worth a warning. */
#define NEGLIGIBLE_LACK SECOND

/* The recording's own spelling of a mark, or NULL. Letter case and stray spaces matter only in a tie. */
static const char *find_mark(const struct profile *profile, const char *text)
{
	AUTO(free) char *copy = str_dup(text);
	const char *trimmed = str_trim(copy), *near = NULL;

	for (size_t i = 0; i < phase_count(profile); i++) {
		const char *name = phase_name(profile, i);

		if (str_equal(name, text))
			return name;
		if (!near && strcasecmp(name, trimmed) == 0)
			near = name;
	}
	return near;
}

static int refuse_mark(const struct profile *profile, const char *text, const char *other_choice,
		       struct error *error)
{
	AUTO_DONE(buf_done) struct buf choices = { 0 };
	AUTO_DONE(intern_done) struct intern seen = { 0 };

	for (size_t i = 0; i < phase_count(profile); i++) {
		uint32_t count = intern_count(&seen);

		if (intern_add_str(&seen, phase_name(profile, i)) < count)
			continue;
		if (choices.len > LISTED_BYTES) {
			buf_add_str(&choices, " and the others in 'profctl report -v marks'");
			break;
		}
		buf_printf(&choices, "%s'%.60s'", i ? ", " : "", phase_name(profile, i));
	}
	return error_set(error, -EINVAL, "no mark '%.60s'; %schoose from %s", text, other_choice,
			 buf_str(&choices));
}

/* Of a repeated mark, the first from `earliest` on, or else the last. */
static int find_time(const struct profile *profile, const char *text, uint64_t earliest, uint64_t *ret,
		     struct error *error)
{
	const char *name = find_mark(profile, text);

	if (!name && parse_duration(text, ret))
		return refuse_mark(profile, text, "give a time such as 1.5s, or ", error);
	for (size_t i = 0; name && i < phase_count(profile); i++) {
		if (!str_equal(phase_name(profile, i), name))
			continue;
		*ret = phase_span(profile, i).from;
		if (*ret >= earliest)
			break;
	}
	return 0;
}

static int find_bounds(const struct profile *profile, const struct filter *filter, struct span *bounds,
		       struct error *error)
{
	int err = filter->from ? find_time(profile, filter->from, 0, &bounds->from, error) : 0;

	if (!err && filter->to)
		err = find_time(profile, filter->to, bounds->from + 1, &bounds->to, error);
	if (err || bounds->from < bounds->to)
		return err;
	return error_set(error, -EINVAL,
			 "--to is at %s, which is not after --from at %s; swap them, or choose others",
			 human_duration(bounds->to).text, human_duration(bounds->from).text);
}

static int narrow_to_time_range(const struct profile *profile, const struct filter *filter,
				struct span *bounds, struct error *error)
{
	uint64_t start = profile->recording.start_wall_ns;
	struct span wall;

	if (profile->is_time_range || !filter_has_time_range(filter))
		return 0;

	int err = time_range_find_in(profile, filter->since, filter->until, &wall, error);

	if (!err)
		*bounds = span_overlap(*bounds,
				       (struct span){ wall.from - MIN(wall.from, start),
						      wall.to == UINT64_MAX ? wall.to : wall.to - start });
	return err;
}

static bool is_inside(const struct profile *profile, struct span span, uint64_t time)
{
	return span.from < time && time < span.to &&
	       phase_span(profile, phase_at(profile, time)).from != time;
}

/* A sum cannot be divided. Returns whether a bound had to move. */
static bool widen_to_sums(const struct profile *profile, struct span *bounds)
{
	struct span asked = *bounds, before = { 0 };

	while (before.from != bounds->from || before.to != bounds->to) {
		before = *bounds;
		VEC_EACH(sum, &profile->sums) {
			if (is_inside(profile, sum->span, bounds->from))
				bounds->from = sum->span.from;
			if (is_inside(profile, sum->span, bounds->to))
				bounds->to = sum->span.to;
		}
	}
	return asked.from != bounds->from || asked.to != bounds->to;
}

static void spans_add(spans *list, struct span span)
{
	if (span.from >= span.to)
		return;
	if (list->len && list->at[list->len - 1].to == span.from)
		list->at[list->len - 1].to = span.to;
	else
		vec_push(list, span);
}

static int check_has_times(const struct profile *profile, const struct filter *filter, struct error *error)
{
	if (profile->lacks & LACKS_SAMPLE_TIMES && (filter->from || filter->to))
		return error_set(
			error, -EINVAL,
			"the imported file does not say when its samples were taken; leave out --from and --to");
	return 0;
}

static int select_spans(struct period *period, const struct profile *profile, const struct filter *filter,
			struct error *error)
{
	AUTO(free) bool *wanted = mem_zalloc(phase_count(profile), sizeof(*wanted));
	struct span bounds = { 0, UINT64_MAX };
	int err = check_has_times(profile, filter, error);

	err = err ?: find_bounds(profile, filter, &bounds, error);
	err = err ?: narrow_to_time_range(profile, filter, &bounds, error);
	if (err)
		return err;
	period->is_widened = span_length(bounds) && widen_to_sums(profile, &bounds);
	VEC_EACH(text, &filter->phases) {
		const char *name = find_mark(profile, *text);

		if (!name)
			return refuse_mark(profile, *text, "", error);
		for (size_t i = 0; i < phase_count(profile); i++)
			wanted[i] |= str_equal(phase_name(profile, i), name);
	}
	for (size_t i = 0; i < phase_count(profile); i++)
		if (wanted[i] || !filter->phases.len)
			spans_add(&period->selected, span_overlap(phase_span(profile, i), bounds));
	return 0;
}

static spans find_unpaused(const struct profile *profile)
{
	spans unpaused = { 0 };
	uint64_t since = 0;
	unsigned off = 0;

	VEC_EACH(pause, &profile->pauses) {
		if (pause->scope != PAUSE_ALL && pause->scope != PAUSE_SESSION)
			continue;
		if (!off)
			spans_add(&unpaused, (struct span){ since, pause->time_ns });
		off = pause->resumed ? off & ~(1U << pause->scope) : off | 1U << pause->scope;
		since = pause->time_ns;
	}
	if (!off)
		spans_add(&unpaused, (struct span){ since, profile->progress.duration_ns });
	return unpaused;
}

static spans spans_overlap(const spans *a, const spans *b)
{
	spans both = { 0 };

	for (size_t i = 0, j = 0; i < a->len && j < b->len;) {
		spans_add(&both, span_overlap(a->at[i], b->at[j]));
		if (a->at[i].to < b->at[j].to)
			i++;
		else
			j++;
	}
	return both;
}

/* Leaves out the time when waits were not recorded, lest it dilute rates, or count as all CPU time. */
static void narrow_to_waits(struct period *period, const struct profile *profile)
{
	uint64_t covered = 0, lacking = 0;

	VEC_EACH(span, &period->live) {
		uint64_t length = wait_coverage_ns(profile, *span);

		covered += length;
		lacking += span_length(*span) - length;
	}
	if (lacking <= MIN(NEGLIGIBLE_LACK, covered))
		return;
	period->lacks_waits_ns = lacking;

	spans *lists[] = { &period->selected, &period->live };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		AUTO_DONE(vec_done) spans whole = *lists[i];

		*lists[i] = spans_overlap(&whole, &profile->wait_coverage);
	}
}

int period_init(struct period *period, const struct profile *profile, const struct filter *filter,
		struct error *error)
{
	AUTO_DONE(vec_done) spans unpaused = find_unpaused(profile);
	uint64_t length = 0;

	*period = (struct period){ 0 };

	int err = select_spans(period, profile, filter, error);

	period->live = spans_overlap(&period->selected, &unpaused);
	if (event_needs_waits(filter->event))
		narrow_to_waits(period, profile);
	VEC_EACH(span, &period->live) {
		vec_push(&period->live_before, length);
		length += span->to - span->from;
	}
	period->cut = counts_cut_if_needed(profile, &period->selected);
	return err;
}

void period_done(struct period *period)
{
	vec_done(&period->selected);
	vec_done(&period->live);
	vec_done(&period->live_before);
	cut_counts_done(&period->cut);
}

bool period_holds(const struct period *period, uint64_t time)
{
	size_t started = vec_count_up_to(&period->selected, from, time);

	return started && time < period->selected.at[started - 1].to;
}

bool period_meets(const struct period *period, struct span span)
{
	size_t started = vec_count_up_to(&period->selected, from, MAX(span.from, moment_before(span.to)));

	return started && span.from < period->selected.at[started - 1].to;
}

static uint64_t live_until(const struct period *period, uint64_t time)
{
	size_t started = vec_count_up_to(&period->live, from, time);

	if (!started)
		return 0;

	const struct span *last = &period->live.at[started - 1];

	return period->live_before.at[started - 1] + MIN(time, last->to) - last->from;
}

uint64_t period_live_ns(const struct period *period, struct span span)
{
	return live_until(period, span.to) - live_until(period, span.from);
}
