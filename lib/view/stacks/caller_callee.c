#include "lib/view/stacks/focus.h"
#include "lib/view/stacks/relatives.h"

static const struct column columns[] = {
	{ "relation", "", TYPE_TEXT, 0 },	  TREE_COST_COLUMNS,
	{ "function", "FUNCTION", TYPE_NAME, 0 }, { "inlined", "inlined", TYPE_BOOL, COLUMN_SUFFIX },
	{ "module", "MODULE", TYPE_TEXT, 0 },	  NAMESAKE_COLUMNS,
};

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	uint32_t subject;
	int err = focus_choose(selection, query, table, &subject, error);

	view_describe_weights(table, selection, query);
	if (err || subject == NO_KEY)
		return err;

	AUTO_DONE(vec_done) relatives found = relatives_find(selection, subject);

	table_add_intro(table, "A caller's row has the function's cost when called from there.");
	relatives_add_rows(table, selection, &found, subject);
	return 0;
}

const struct view caller_callee_view = {
	.name = "caller-callee",
	.help = "Who calls the function of --focus, and what it calls",
	COLUMNS(columns),
	.fill = fill,
	.ignores_times = true,
};
