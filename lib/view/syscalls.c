#include "lib/base/clock.h"
#include "lib/view/usage.h"

static const struct column columns[] = {
	{ "count", "COUNT", TYPE_COUNT, 0 },
	{ "count_pct", "SHARE", TYPE_PERCENT, 0 },
	{ "per_second", "PER SECOND", TYPE_COUNT, 0 },
	{ "syscall", "SYSCALL", TYPE_TEXT, 0 },
};

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	AUTO_DONE(vec_done) syscall_totals calls = usage_by_syscall(selection);
	double seconds = (double)selection_live_ns(selection) / SECOND;
	uint64_t named = 0;

	(void)error;
	VEC_EACH(call, &calls)
		named = add_saturating(named, call->count);

	uint64_t counted = usage_total(selection).counts[COUNTER_SYSCALLS], total = MAX(named, counted);

	if (total > named)
		vec_push(&calls, (struct syscall_total){ "[other]", total - named });
	VEC_EACH(call, &calls)
		table_add(table, cell_uint(call->count), cell_percent(call->count, total),
			  cell_real(call->count / seconds), cell_text(call->name));
	table_add_fact(table, "total", NULL, TYPE_COUNT, cell_uint(total));
	table_add_intro(table, "%s system call%s, counted exactly", human_count(total).text,
			human_plural(total));
	view_describe_counts(table, query);
	return 0;
}

const struct view syscalls_view = {
	.name = "syscalls",
	.help = "How often each system call was made",
	COLUMNS(columns),
	.fill = fill,
	.limit = USUAL_LIMIT,
};
