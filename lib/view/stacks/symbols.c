#include "lib/view/stacks/naming.h"

static const struct column columns[] = {
	{ "unnamed_pct", "UNNAMED", TYPE_PERCENT, 0 },
	{ "unnamed_inclusive_pct", "ON STACK", TYPE_PERCENT, 0 },
	{ "module", "MODULE", TYPE_TEXT, 0 },
	{ "symbols", "SYMBOLS", TYPE_TEXT, 0 },
	{ "build_id", "BUILD ID", TYPE_TEXT, COLUMN_OPTIONAL },
	{ "path", "PATH", TYPE_PATH, COLUMN_OPTIONAL },
	{ "problem", "PROBLEM", TYPE_TEXT, COLUMN_DETAIL },
};

static const char *find_problem(const struct module *module, const struct tally *unnamed)
{
	if (*module->symbols.problem)
		return module->symbols.problem;
	if (module->kind == MODULE_ANONYMOUS && unnamed->inclusive.samples)
		return module->symbols.level == SYMBOLS_NONE
			       ? "code without a backing file, such as a JIT compiler's, has no symbols"
			       : "its perf map or jitdump was read, but does not cover all of its code";
	return module->kind == MODULE_UNKNOWN ? "the addresses are outside all known mappings" : "";
}

static uint32_t module_of(const void *code, const struct tree_node *node)
{
	return code_routine(code, node->key)->module;
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	const struct code *code = &selection->code;
	AUTO(free) struct tally *unnamed = naming_tally_unnamed(selection);
	AUTO(free) struct tally *all = tree_tally(&selection->stacks, code->modules.len, module_of, code);
	AUTO_DONE(vec_done) ranking rows = view_rank(all, code->modules.len);

	view_describe_weights(table, selection, query);
	VEC_EACH(row, &rows) {
		const struct module *module = &code->modules.at[*row];
		const char *problem = find_problem(module, &unnamed[*row]);

		if (*row == NO_MODULE)
			continue;
		table_add(table, cell_percent(unnamed[*row].exclusive.weight, selection->total.weight),
			  cell_percent(unnamed[*row].inclusive.weight, selection->total.weight),
			  cell_text(module->name), cell_text(symbol_level_names[module->symbols.level]),
			  cell_text(module->symbols.build_id), cell_text(module->path), cell_text(problem));
		if (*problem)
			table_add_note(table, "%s: %s", module->name, problem);
	}
	naming_add_note(table, selection, query);
	return table_sort(table, "unnamed_pct,unnamed_inclusive_pct", error);
}

const struct view symbols_view = {
	.name = "symbols",
	.help = "Which modules lack symbols, and how many samples that affects",
	COLUMNS(columns),
	.fill = fill,
	.limit = USUAL_LIMIT,
	.ignores_times = true,
};
