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
	AUTO_DONE(map_done) struct map by_name = { 0 };
	double seconds = (double)selection_live_ns(selection) / SECOND;
	uint64_t named = 0;

	VEC_EACH(call, &selection->profile->syscalls) {
		if (!call->count || !selection_has_counts(selection, call->task, call->time_ns))
			continue;
		map_put(&by_name, (uintptr_t)call->name,
			add_saturating(map_get(&by_name, (uintptr_t)call->name), call->count));
		named = add_saturating(named, call->count);
	}

	uint64_t counted = usage_total(selection).counts[COUNTER_SYSCALLS], total = MAX(named, counted);

	if (total > named)
		map_put(&by_name, (uintptr_t) "[other]", total - named);
	MAP_EACH(entry, &by_name)
		table_add(table, cell_uint(entry->value), cell_percent(entry->value, total),
			  cell_real(entry->value / seconds), cell_text((const char *)(uintptr_t)entry->key));
	table_add_fact(table, "total", NULL, TYPE_COUNT, cell_uint(total));
	table_add_intro(table, "%s system call%s, counted exactly", human_count(total).text,
			human_plural(total));
	view_describe_counts(table, query);
	return table_sort(table, "count,syscall", error);
}

const struct view syscalls_view = {
	.name = "syscalls",
	.help = "How often each system call was made",
	COLUMNS(columns),
	.fill = fill,
	.limit = USUAL_LIMIT,
};
