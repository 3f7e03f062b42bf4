#include "lib/view/summed.h"
#include "lib/view/view.h"

static const struct column columns[] = {
	COST_COLUMNS,
	{ "file", "FILE", TYPE_PATH, 0 },
	{ "line", "LINE", TYPE_ID, 0 },
	{ "function", "FUNCTION", TYPE_NAME, 0 },
	{ "inlined", "inlined", TYPE_BOOL, COLUMN_SUFFIX },
	{ "module", "MODULE", TYPE_TEXT, COLUMN_OPTIONAL },
	NAMESAKE_COLUMNS,
};

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	const struct code *code = &selection->code;
	AUTO(free) uint32_t *lines = code_number_lines(code);
	AUTO(free) struct tally *tallies = tree_tally_keys(&selection->stacks, code->sites.len, lines);
	AUTO_DONE(vec_done) ranking rows = view_rank(tallies, code->sites.len);
	uint64_t lineless = 0;

	(void)error;
	view_describe_weights(table, selection, query);
	if (summed_lacks_lines(table, selection))
		return 0;
	VEC_EACH(row, &rows) {
		const struct site *site = &code->sites.at[*row];
		const struct module *module = code_module(code, *row);

		if (!selection->modules[code_routine(code, *row)->module] && !filter_folds(&query->filter))
			continue;
		view_add_cost(table, selection, &tallies[*row]);
		table_add(table, cell_text(site->file), cell_uint(site->line),
			  cell_text(code_routine(code, *row)->name), cell_bool(site->inlined),
			  cell_text(module->name));
		view_add_namesake(table, code_routine(code, *row), MODULE_IS_SHOWN);
		if (!site->line && module->kind == MODULE_FILE)
			lineless += tallies[*row].exclusive.weight;
	}
	if (lineless > selection->total.weight / 100)
		table_add_note(
			table,
			"No source lines for %s of samples. Build with -g, or add debug files with profctl symbolize.",
			human_percent(100.0 * lineless / selection->total.weight).text);
	return 0;
}

const struct view lines_view = {
	.name = "lines",
	.help = "The hottest lines of source",
	COLUMNS(columns),
	.fill = fill,
	.limit = USUAL_LIMIT,
	.ignores_times = true,
};
