#include "lib/view/tasks/usage.h"

static const struct column columns[] = {
	{ "text", "PHASE", TYPE_TEXT, 0 },
	{ "time_ns", "AT", TYPE_DURATION, 0 },
	{ "time", "TIME", TYPE_TIME, COLUMN_DETAIL },
	{ "duration_ns", "LASTS", TYPE_DURATION, 0 },
	{ "recorded_ns", "RECORDED", TYPE_DURATION, COLUMN_DETAIL },
	USAGE_COLUMNS,
	{ "who", "BY", TYPE_TEXT, COLUMN_OPTIONAL },
};

static const struct column pause_columns[] = {
	{ "action", "ACTION", TYPE_TEXT, 0 },	  { "time_ns", "AT", TYPE_DURATION, 0 },
	{ "time", "TIME", TYPE_TIME, 0 },	  { "scope", "SCOPE", TYPE_TEXT, 0 },
	{ "id", "ID", TYPE_ID, COLUMN_OPTIONAL }, { "who", "BY", TYPE_TEXT, 0 },
};

static struct table *list_pauses(const struct profile *profile)
{
	struct table *table = table_new("pauses", pause_columns, ARRAY_LEN(pause_columns));

	VEC_EACH(pause, &profile->pauses)
		table_add(table, cell_text(pause->resumed ? "resume" : "pause"), cell_uint(pause->time_ns),
			  cell_uint(profile->recording.start_wall_ns + pause->time_ns),
			  cell_text(pause_scope_names[pause->scope]),
			  pause->id ? cell_uint(pause->id) : cell_none(), cell_text(pause->who));
	return table;
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	const struct profile *profile = selection->profile;
	AUTO(free) struct usage *usages = usage_by_phase(selection);

	(void)error;
	for (size_t i = 0; i < phase_count(profile); i++) {
		struct span span = phase_span(profile, i);

		if (!period_meets(&selection->period, span))
			continue;
		table_add(table, cell_text(phase_name(profile, i)), cell_uint(span.from),
			  cell_uint(profile->recording.start_wall_ns + span.from),
			  cell_uint(MIN(span.to, profile->progress.duration_ns) - span.from),
			  cell_uint(period_live_ns(&selection->period, span)));
		usage_add_cells(table, &usages[i], metrics_recorded(profile, span).at_all);
		table_add(table, cell_text(i ? profile->marks.at[i - 1].who : ""));
	}
	table_limit(*vec_push(&table->parts, list_pauses(profile)), query->limit);
	usage_describe_cut(table, selection);
	view_describe_counts(table, query);
	return 0;
}

const struct view marks_view = {
	.name = "marks",
	.help = "Each phase's duration and counts, and the pauses",
	COLUMNS(columns),
	.fill = fill,
	.ignores_times = true,
};
