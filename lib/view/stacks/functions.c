#include "lib/profile/pseudo_frames.h"
#include "lib/render/human.h"
#include "lib/view/owners.h"
#include "lib/view/stacks/naming.h"
#include "lib/view/stacks/overhead.h"

static const struct column columns[] = {
	COST_COLUMNS,
	{ "function", "FUNCTION", TYPE_NAME, 0 },
	{ "inlined", "inlined", TYPE_BOOL, COLUMN_SUFFIX },
	{ "named_caller", "under", TYPE_NAME, COLUMN_SUFFIX },
	{ "module", "MODULE", TYPE_TEXT, 0 },
	OWNER_COLUMN,
	{ "file", "FILE", TYPE_PATH, COLUMN_DETAIL },
	NAMESAKE_COLUMNS,
};

/* Whether each routine was ever sampled as a function of its own. */
static bool *find_called(const struct selection *selection)
{
	bool *called = mem_zalloc(selection->code.routines.len, sizeof(*called));

	for (size_t i = 1; i < selection->stacks.nodes.len; i++) {
		const struct site *site = &selection->code.sites.at[selection->stacks.nodes.at[i].key];

		called[site->routine] |= !site->inlined;
	}
	return called;
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	const struct code *code = &selection->code;
	AUTO(free) struct tally *tallies = selection_tally_routines(selection);
	AUTO(free) uint32_t *callers = naming_find_callers(selection);
	AUTO(free) const char **owners = owners_of_routines(selection);
	AUTO(free) bool *called = find_called(selection);
	AUTO_DONE(vec_done) ranking rows = view_rank(tallies, code->routines.len);
	uint32_t overhead = overhead_take(code, &rows);

	(void)error;
	view_describe_weights(table, selection, query);
	if (overhead != NO_KEY) {
		double percent =
			cell_percent(tallies[overhead].exclusive.weight, selection->total.weight).real;

		vec_push(&rows, overhead);
		table_add_fact(table, "overhead_pct", NULL, TYPE_PERCENT, cell_real(percent));
		if (percent >= 1)
			table_add_note(
				table,
				"profd's own work in these threads took %s. It is the last row, " OVERHEAD_FRAME
				".",
				human_percent(percent).text);
	}
	VEC_EACH(row, &rows) {
		const struct routine *routine = &code->routines.at[*row];

		if (!selection->modules[routine->module] && !filter_folds(&query->filter))
			continue;
		view_add_cost(table, selection, &tallies[*row]);
		table_add(table, cell_text(routine->name), cell_bool(!called[*row]),
			  cell_text(callers[*row] == NO_KEY
					    ? NULL
					    : routine_label(&code->routines.at[callers[*row]])),
			  cell_text(code->modules.at[routine->module].name), cell_text(owners[*row]),
			  cell_text(routine->file));
		view_add_namesake(table, routine, MODULE_IS_SHOWN);
	}
	naming_add_note(table, selection, query);
	return 0;
}

const struct view functions_view = {
	.name = "functions",
	.help = "Each function's own cost, and its cost with all that it calls",
	COLUMNS(columns),
	.fill = fill,
	.limit = USUAL_LIMIT,
	.ignores_times = true,
};
