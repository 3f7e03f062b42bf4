#include "lib/base/clock.h"
#include "lib/filter/events.h"
#include "lib/view/tasks/usage.h"

static const struct column columns[] = {
	{ "count", "COUNT", TYPE_COUNT, 0 },
	{ "count_pct", "SHARE", TYPE_PERCENT, 0 },
	{ "per_second", "PER SECOND", TYPE_COUNT, 0 },
	{ "elapsed_ns", "TIME", TYPE_DURATION, COLUMN_OPTIONAL },
	{ "mean_ns", "MEAN", TYPE_DURATION, COLUMN_OPTIONAL },
	{ "max_ns", "LONGEST", TYPE_DURATION, COLUMN_OPTIONAL },
	{ "syscall", "SYSCALL", TYPE_TEXT, 0 },
};

/* Of the sampled calls of one name that returned. */
struct timing {
	double calls, ns;
	uint64_t longest;
};

struct timings {
	struct map by_name; /* an index plus one */
	VEC(struct timing) all;
};

static void timings_done(struct timings *timings)
{
	map_done(&timings->by_name);
	vec_done(&timings->all);
}

static int find_timings(const struct selection *selection, const struct query *query, struct timings *timings,
			struct error *error)
{
	AUTO(selection_free) struct selection *sampled = NULL;
	int err = event_find(selection->profile, EVENT_SYSCALLS)
			  ? view_select_event(selection, query, EVENT_SYSCALLS, &sampled, error)
			  : 0;

	if (!sampled)
		return err;
	SAMPLES_EACH(sample, sampled) {
		const struct detail *detail = profile_detail(sampled->profile, sample);

		if (detail->outcome != OUTCOME_ENDED)
			continue;

		size_t found = map_get(&timings->by_name, (uintptr_t)detail->kind);
		struct timing *timing =
			found ? &timings->all.at[found - 1] : vec_push(&timings->all, (struct timing){ 0 });

		map_put(&timings->by_name, (uintptr_t)detail->kind, timing - timings->all.at + 1);
		timing->calls += sample->weight;
		timing->ns += (double)sample->weight * detail->lifetime_ns;
		timing->longest = MAX(timing->longest, detail->lifetime_ns);
	}
	return 0;
}

static void add_timing(struct table *table, const struct timings *timings, const struct syscall_total *call)
{
	size_t found = map_get(&timings->by_name, (uintptr_t)call->name);
	const struct timing *timing = found ? &timings->all.at[found - 1] : NULL;

	if (timing)
		table_add(table, cell_rounded(timing->ns / timing->calls * call->count),
			  cell_rounded(timing->ns / timing->calls), cell_uint(timing->longest));
	else
		table_add(table, cell_none(), cell_none(), cell_none());
}

static const char *describe_exactness(const struct usage *usage, bool has_skipped)
{
	if (usage->counts[COUNTER_INEXACT_NS])
		return "an estimate: not every call was counted (see count-syscalls)";
	if (usage->is_cut)
		return "an estimate: this range begins or ends between two readings of the counts";
	return has_skipped ? "perhaps too few: the kernel skipped some events" : "counted exactly";
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	AUTO_DONE(vec_done) syscall_totals calls = usage_by_syscall(selection);
	double seconds = (double)selection_live_ns(selection) / SECOND;
	AUTO_DONE(timings_done) struct timings timings = { 0 };
	uint64_t named = 0;
	int err = find_timings(selection, query, &timings, error);

	VEC_EACH(call, &calls)
		named = add_saturating(named, call->count);

	struct usage usage = usage_total(selection);
	uint64_t total = MAX(named, usage.counts[COUNTER_SYSCALLS]);
	bool has_skipped = selection_losses(selection, LOSS_SKIPPED_EVENTS);
	bool is_estimate = usage_estimates_syscalls(&usage) || has_skipped;

	if (total > named)
		vec_push(&calls, (struct syscall_total){ "[other]", total - named });
	VEC_EACH(call, &calls) {
		table_add(table, cell_estimate_if(is_estimate, cell_uint(call->count)),
			  cell_percent(call->count, total),
			  cell_estimate_if(is_estimate, cell_real(call->count / seconds)));
		add_timing(table, &timings, call);
		table_add(table, cell_text(call->name));
	}
	if (timings.all.len)
		table_add_note(
			table,
			"Times are from the sampled calls. For the code that made one: -v call-tree -e syscalls:NAME");
	table_add_fact(table, "total", NULL, TYPE_COUNT, cell_uint(total));
	table_add_fact(table, "syscalls_exact", NULL, TYPE_BOOL, cell_bool(!is_estimate));
	table_add_intro(table, "%s%s system call%s, %s", is_estimate ? "About " : "", human_count(total).text,
			human_plural(total), describe_exactness(&usage, has_skipped));
	view_describe_counts(table, query);
	return err;
}

const struct view syscalls_view = {
	.name = "syscalls",
	.help = "How often each system call was made, and with -e syscalls how long it took",
	COLUMNS(columns),
	.fill = fill,
	.needs = LACKS_COUNTS,
	.limit = USUAL_LIMIT,
};
