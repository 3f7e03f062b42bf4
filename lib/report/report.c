#include "lib/report/report.h"

#include "lib/filter/events.h"
#include "lib/report/shaping.h"
#include "lib/view/choice.h"
#include "lib/view/requests/latency.h"
#include "lib/view/stacks/boxes.h"
#include "lib/view/tasks/lanes.h"
#include "lib/web/offline.h"

const struct view *const views[] = {
	&summary_view,
	&advice_view,
	&functions_view,
	&call_tree_view,
	&hot_path_view,
	&caller_callee_view,
	&function_details_view,
	&modules_view,
	&lines_view,
	&instructions_view,
	&disassembly_view,
	&symbols_view,
	&processes_view,
	&threads_view,
	&labels_view,
	&marks_view,
	&syscalls_view,
	&timeline_view,
	&counters_view,
	&cgroups_view,
	&events_view,
	&waits_view,
	&contention_view,
	&allocations_view,
	&lifetimes_view,
	&leaks_view,
	&calls_view,
	&requests_view,
	&critical_path_view,
	NULL,
};

/* These are for programs that draw them, so help leaves them out. */
static const struct view *const drawn_views[] = { &flame_view, &lanes_view, &latency_view };

struct report {
	const struct format *format;
	VEC(const struct view *) views;
	VEC(struct table *) tables;
};

static void report_done(struct report *report)
{
	VEC_EACH(table, &report->tables)
		table_free(*table);
	vec_done(&report->tables);
	vec_done(&report->views);
}

static int find_view(const char *name, const struct view **ret, struct error *error)
{
	const char *names[ARRAY_LEN(views)] = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(drawn_views); i++) {
		if (str_equal(drawn_views[i]->name, name)) {
			*ret = drawn_views[i];
			return 0;
		}
	}
	for (size_t i = 0; views[i]; i++)
		names[i] = views[i]->name;

	int found = choice_find(name, "view", names, ARRAY_LEN(names), sizeof(*names), error);

	if (found < 0)
		return found;
	*ret = views[found];
	return 0;
}

static int add_view(struct report *report, const char *name, struct error *error)
{
	const struct view *found;
	int err = find_view(name, &found, error);

	if (err)
		return err;
	VEC_EACH(view, &report->views)
		if (*view == found)
			return 0;
	vec_push(&report->views, found);
	return 0;
}

static int plan(struct report *report, const struct query *query, struct error *error)
{
	int err = query_find_format(query, &report->format, error);

	VEC_EACH(name, &query->views)
		err = err ?: add_view(report, *name, error);
	/* Grouping is of processes, so asking for it is asking for them. */
	if (!report->views.len)
		vec_push(&report->views, query->group_by ? &processes_view : &summary_view);
	return err
		       ?: shaping_check(query, report->views.at, report->views.len, !report->format->render,
					error);
}

void report_name_history(struct query *query, const struct profile *profile)
{
	uint64_t start = profile->recording.start_wall_ns;
	AUTO(free)
	char *flags = str_format(" --since %s --until %s", human_timestamp(start).text,
				 human_timestamp(start + profile->progress.duration_ns).text);

	query->source_name = NULL;
	query->source_flags = intern_str(&query->strings, flags);
}

bool report_is_page(const struct query *query)
{
	const struct format *format;

	return query_find_format(query, &format, &(struct error){ "" }) == 0 && !format->render;
}

bool report_needs_times(const struct query *query)
{
	AUTO_DONE(report_done) struct report report = { 0 };
	const struct filter *filter = &query->filter;

	if (plan(&report, query, &(struct error){ "" }) || !report.format->render || filter->phases.len ||
	    filter->from || filter->to || filter_has_time_range(filter) || filter_picks_requests(filter) ||
	    event_needs_waits(filter->event))
		return true;
	VEC_EACH(view, &report.views)
		if (!(*view)->ignores_times)
			return true;
	return false;
}

int report_check(const struct query *query, struct error *error)
{
	AUTO_DONE(report_done) struct report report = { 0 };

	return plan(&report, query, error);
}

/* --sort and --columns apply to each view that has those columns, and fail only if none has. */
static int arrange(struct report *report, const struct query *query, struct error *error)
{
	struct error cause = { "" };
	bool suited = false;

	for (size_t i = report->tables.len; i--;)
		suited |= query_arrange(query, report->format, report->views.at[i]->limit,
					report->tables.at[i], &cause) == 0;
	return suited ? 0 : error_set(error, -EINVAL, "%s", cause.text);
}

int report_answer(const struct profile *profile, const struct query *query, struct answer *answer,
		  struct error *error)
{
	AUTO_DONE(report_done) struct report report = { 0 };
	AUTO(selection_free) struct selection *selection = NULL;
	struct filter filter = query->filter;
	int err = plan(&report, query, error);

	if (!err && !filter.event && report.views.len == 1)
		filter.event = report.views.at[0]->event;
	err = err ?: selection_new(profile, &filter, &selection, error);
	if (err)
		return err;
	view_warn(answer, selection, query);
	if (!report.format->render)
		return offline_report(selection, query, report.views.at[0], answer, error);
	VEC_EACH(view, &report.views)
		err = err ?: view_make(*view, selection, query, vec_push(&report.tables, NULL), error);
	err = err ?: arrange(&report, query, error);
	if (err)
		return err;
	if (report.format->render == render_typed)
		table_note_warnings(report.tables.at[0], buf_str(&answer->warnings));
	answer_render(answer, query, report.format, report.tables.at, report.tables.len);
	return 0;
}
