/*
 * A view turns a selection into a table. Each is defined in its own file, and listed in report.c. Its options
 * are rows in query.c, which serve both flags and the HTTP API.
 */
#pragma once

#include "lib/filter/selection.h"
#include "lib/render/human.h"
#include "lib/view/query.h"

struct view {
	const char *name;
	const char *help;
	const struct column *columns;
	size_t column_count;
	/* Adds the rows, in their usual order. -EINVAL if the query does not suit the view. */
	int (*fill)(const struct selection *selection, const struct query *query, struct table *table,
		    struct error *error);
	const char *event;  /* the only one that it can show, or NULL */
	const char *kind;   /* of that event, if its rows are about only one */
	uint32_t needs;	    /* of enum lack: a profile that lacks any of these gets only a note */
	bool ignores_times; /* of samples, beyond the phase that each is in */
	size_t limit;	    /* the rows that people get unless they ask; 0 for all */
};

#define COLUMNS(array) .columns = (array), .column_count = ARRAY_LEN(array)
#define USUAL_LIMIT 30
#define NO_IMPORTED_COUNTS \
	"An imported profile has only samples, and no counts of CPU time, system calls or faults."

/* In the order of help, ending with NULL. */
extern const struct view *const views[];

extern const struct view summary_view, advice_view, functions_view, call_tree_view, hot_path_view,
	caller_callee_view, function_details_view, modules_view, lines_view, instructions_view,
	disassembly_view, symbols_view, processes_view, threads_view, marks_view, syscalls_view,
	timeline_view, counters_view, cgroups_view, labels_view;

extern const struct view waits_view, contention_view, allocations_view, lifetimes_view, leaks_view,
	events_view, calls_view, requests_view, critical_path_view;

/* The same filter, on another event. */
int view_select_event(const struct selection *selection, const struct query *query, const char *event,
		      struct selection **ret, struct error *error);
/* Runs one view. Another may use it as a part. */
int view_make(const struct view *view, const struct selection *selection, const struct query *query,
	      struct table **ret, struct error *error);

/* The cost of a row of a flat list, or of a tree. view_add_cost and view_add_tree_cost fill them. */
/* clang-format off */
#define COST_COLUMNS                                         \
	{ "exclusive_pct", "EXCL%", TYPE_PERCENT, 0 },       \
	{ "exclusive", "EXCL", TYPE_VALUE, 0 },              \
	{ "inclusive_pct", "INCL%", TYPE_PERCENT, 0 },       \
	{ "inclusive", "INCL", TYPE_VALUE, COLUMN_OPTIONAL }, \
	SAMPLE_COLUMNS
#define TREE_COST_COLUMNS                                  \
	{ "inclusive_pct", "INCL%", TYPE_PERCENT, 0 },     \
	{ "inclusive", "INCL", TYPE_VALUE, 0 },            \
	{ "exclusive_pct", "EXCL%", TYPE_PERCENT, 0 },     \
	{ "exclusive", "EXCL", TYPE_VALUE, COLUMN_DETAIL }, \
	SAMPLE_COLUMNS
#define SAMPLE_COLUMNS                                      \
	{ "samples", "SAMPLES", TYPE_COUNT, COLUMN_DETAIL }, \
	{ "inclusive_samples", "INCL SAMPLES", TYPE_COUNT, COLUMN_DETAIL }
/* What tells a row's function from others of its name. They come last, and view_add_namesake fills them. */
#define NAMESAKE_COLUMNS                                    \
	{ "variant", "VARIANT", TYPE_TEXT, COLUMN_DETAIL }, \
	{ "unique_name", "UNIQUE NAME", TYPE_NAME, COLUMN_DETAIL }
/* clang-format on */

enum module_display {
	MODULE_IS_HIDDEN,
	MODULE_IS_SHOWN, /* so the variant need not name it */
};

/* `routine` may be NULL. */
void view_add_namesake(struct table *table, const struct routine *routine, enum module_display display);

void view_add_cost(struct table *table, const struct selection *selection, const struct tally *tally);
void view_add_tree_cost(struct table *table, const struct selection *selection, const struct tally *tally);
/* Says what the rows' values measure, and what their percentages are of. */
void view_describe_weights(struct table *table, const struct selection *selection, const struct query *query);
/* Says so if the filter has parts that counts cannot obey. */
void view_describe_counts(struct table *table, const struct query *query);
/* How to show the weights of an event, or of a selection. */
enum column_type view_unit_type(const char *unit);
enum column_type view_value_type(const struct selection *selection);

/* The numbers of the tallies that have samples, with the highest exclusive cost first. */
typedef VEC(uint32_t) ranking;
ranking view_rank(const struct tally *tallies, size_t count);

/* "profctl report SOURCE FILTERS -v VIEW", which the caller frees. */
char *view_command(const struct query *query, const char *view);
/* Warns of a damaged file, and of a filter that left nothing. */
void view_warn(struct answer *answer, const struct selection *selection, const struct query *query);
/* One of those warnings. `which` names the selected time. */
void view_warn_of_lacking_waits(struct answer *answer, const struct selection *selection, const char *which);
