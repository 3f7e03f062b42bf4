/* A tree of three levels: modules, their functions, and those functions' lines. */
#include "lib/view/stacks/calls.h"

enum level {
	LEVEL_MODULE,
	LEVEL_FUNCTION,
	LEVEL_LINE,
	LEVEL_COUNT
};

static const struct column columns[] = {
	{ "depth", "DEPTH", TYPE_DEPTH, 0 },
	COST_COLUMNS,
	{ "hot", "HOT", TYPE_BOOL, COLUMN_HIGHLIGHT },
	{ "name", "MODULE, FUNCTION, LINE", TYPE_NAME, 0 },
	{ "module", "MODULE", TYPE_TEXT, COLUMN_DETAIL },
	{ "function", "FUNCTION", TYPE_NAME, COLUMN_DETAIL },
	{ "file", "FILE", TYPE_PATH, COLUMN_DETAIL },
	{ "line", "LINE", TYPE_ID, COLUMN_DETAIL },
	NAMESAKE_COLUMNS,
};

struct outline {
	const struct selection *selection;
	struct tree tree;		    /* a key is the first site of that module, function or line */
	uint32_t *nodes[LEVEL_COUNT];	    /* of each site */
	struct tally *tallies[LEVEL_COUNT]; /* of each node */
	bool *hot;			    /* of each node */
};

static void outline_done(struct outline *outline)
{
	tree_done(&outline->tree);
	for (size_t i = 0; i < LEVEL_COUNT; i++) {
		free(outline->nodes[i]);
		free(outline->tallies[i]);
	}
	free(outline->hot);
}

static void build(struct outline *outline)
{
	const struct code *code = &outline->selection->code;
	AUTO(free) uint32_t *lines = code_number_lines(code);

	tree_init(&outline->tree);
	for (size_t level = 0; level < LEVEL_COUNT; level++) {
		outline->nodes[level] = mem_zalloc(code->sites.len, sizeof(uint32_t));
		for (size_t i = 0; i < code->sites.len; i++) {
			const uint32_t keys[] = { code_routine(code, i)->module, code->sites.at[i].routine,
						  lines[i] };
			uint32_t parent = level ? outline->nodes[level - 1][i] : TREE_ROOT;
			size_t count = outline->tree.nodes.len;

			outline->nodes[level][i] = tree_child(&outline->tree, parent, keys[level]);
			if (outline->tree.nodes.len > count)
				outline->tree.nodes.at[count].key = i;
		}
		outline->tallies[level] = tree_tally_keys(&outline->selection->stacks,
							  outline->tree.nodes.len, outline->nodes[level]);
	}
	outline->hot = mem_zalloc(outline->tree.nodes.len, sizeof(*outline->hot));
}

static const struct tally *tally_of(const struct outline *outline, const struct tree_node *node)
{
	size_t level = node->parent == TREE_ROOT				  ? LEVEL_MODULE
		       : outline->tree.nodes.at[node->parent].parent == TREE_ROOT ? LEVEL_FUNCTION
										  : LEVEL_LINE;

	return &outline->tallies[level][node - outline->tree.nodes.at];
}

static int compare_rows(const void *outline, const struct tree_node *left, const struct tree_node *right)
{
	const struct tally *a = tally_of(outline, left), *b = tally_of(outline, right);

	return COMPARE(b->exclusive.weight, a->exclusive.weight)
		       ?: COMPARE(b->inclusive.weight, a->inclusive.weight);
}

static int mark_hot_path(struct outline *outline, const struct query *query, struct error *error)
{
	const struct code *code = &outline->selection->code;
	AUTO(free) bool *hot = mem_zalloc(code->routines.len, sizeof(*hot));
	AUTO_DONE(tree_done) struct tree calls;
	int err = calls_top_down(&calls, outline->selection, query, error);
	AUTO_DONE(vec_done) ranking path = calls_hot_path(&calls);

	VEC_EACH(node, &path)
		hot[calls.nodes.at[*node].key / 2] = true;
	for (size_t i = 0; i < code->sites.len; i++)
		for (size_t level = 0; level < LEVEL_LINE; level++)
			outline->hot[outline->nodes[level][i]] |= hot[code->sites.at[i].routine];
	return err;
}

static void add_row(struct table *table, const struct outline *outline, const struct tree_visit *visit)
{
	const struct code *code = &outline->selection->code;
	const struct tree_node *node = &outline->tree.nodes.at[visit->node];
	const struct site *site = &code->sites.at[node->key];
	AUTO(free) char *line = str_format("%s:%u", path_base(site->file), site->line);
	const char *module = code_module(code, node->key)->name,
		   *function = code_routine(code, node->key)->name;
	const char *names[] = { *module ? module : "(none)", function, line };
	bool is_line = visit->depth == LEVEL_LINE;

	table_add(table, cell_uint(visit->depth));
	view_add_cost(table, outline->selection, tally_of(outline, node));
	table_add(table, cell_bool(outline->hot[visit->node]), cell_text(names[visit->depth]),
		  cell_text(module), cell_text(visit->depth ? function : NULL),
		  cell_text(is_line ? site->file : NULL), is_line ? cell_uint(site->line) : cell_none());
	view_add_namesake(table, visit->depth ? code_routine(code, node->key) : NULL, MODULE_IS_SHOWN);
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	AUTO_DONE(outline_done) struct outline outline = { .selection = selection };

	build(&outline);

	int err = mark_hot_path(&outline, query, error);
	AUTO_DONE(vec_done) tree_visits visits = tree_list(&outline.tree, 0, compare_rows, &outline);
	uint64_t least = calls_least_weight(selection, query);
	bool trimmed = false;

	view_describe_weights(table, selection, query);
	VEC_EACH(visit, &visits) {
		const struct tree_node *node = &outline.tree.nodes.at[visit->node];
		const struct tally *tally = tally_of(&outline, node);

		if (!tally->inclusive.samples ||
		    (visit->depth == LEVEL_LINE && !selection->code.sites.at[node->key].line))
			continue;
		if (visit->depth == LEVEL_MODULE || tally->exclusive.weight >= least ||
		    outline.hot[visit->node])
			add_row(table, &outline, visit);
		else
			trimmed = true;
	}
	if (table_rows(table))
		table_add_intro(table, "* marks the hot path.");
	if (trimmed)
		table_add_note(table,
			       "Functions and lines under %.3g%% exclusive are trimmed. --full shows all.",
			       100.0 * least / selection->total.weight);
	return err;
}

const struct view modules_view = {
	.name = "modules",
	.help = "Each program and library, with its functions and lines",
	COLUMNS(columns),
	.fill = fill,
	.ignores_times = true,
};
