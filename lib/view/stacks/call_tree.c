/* The call tree, and the hot path, which is one branch of it. */
#include "lib/view/stacks/calls.h"

static const struct column columns[] = {
	{ "depth", "DEPTH", TYPE_DEPTH, 0 },
	TREE_COST_COLUMNS,
	{ "hot", "HOT", TYPE_BOOL, COLUMN_HIGHLIGHT },
	{ "function", "FUNCTION", TYPE_NAME, 0 },
	{ "inlined", "inlined", TYPE_BOOL, COLUMN_SUFFIX },
	{ "folded", "folded", TYPE_COUNT, COLUMN_SUFFIX },
	{ "module", "MODULE", TYPE_TEXT, COLUMN_OPTIONAL },
	NAMESAKE_COLUMNS,
};

struct shown_node {
	uint32_t children; /* that are not trimmed */
	uint32_t last_child;
	uint32_t folded; /* how many nodes were taken out just above it */
	bool hot;
};

struct drawing {
	const struct selection *selection;
	const struct query *query;
	struct table *table;
	struct tree tree;
	uint64_t least;
	struct shown_node *shown;
	struct tally *own_costs; /* of each routine, for an inverted tree with a root */
};

static void drawing_done(struct drawing *drawing)
{
	tree_done(&drawing->tree);
	free(drawing->shown);
	free(drawing->own_costs);
}

static int prepare(struct drawing *drawing, struct error *error)
{
	const struct selection *selection = drawing->selection;
	const struct query *query = drawing->query;

	drawing->least = calls_least_weight(selection, query);

	int err = query->inverted ? calls_bottom_up(&drawing->tree, selection, query, drawing->least, error)
				  : calls_top_down(&drawing->tree, selection, query, error);

	drawing->shown = mem_zalloc(drawing->tree.nodes.len, sizeof(*drawing->shown));
	if (query->inverted && query->root)
		drawing->own_costs = selection_tally_routines(selection);
	view_describe_weights(drawing->table, selection, query);
	if (query->root && drawing->tree.nodes.len == 1)
		table_add_note(drawing->table,
			       "No sampled function matches --root %s; -v functions lists them.",
			       query->root);
	return err;
}

/* In an inverted tree only the top rows have a cost of their own. */
static struct cost own_cost(const struct drawing *drawing, const struct tree_node *node)
{
	if (!drawing->query->inverted)
		return node->self;
	if (node->parent != TREE_ROOT)
		return (struct cost){ 0 };
	return drawing->own_costs ? drawing->own_costs[node->key / 2].exclusive : node->total;
}

static void add_row(struct drawing *drawing, uint32_t index, uint32_t depth)
{
	const struct code *code = &drawing->selection->code;
	const struct tree_node *node = &drawing->tree.nodes.at[index];
	const struct routine *routine = call_routine(code, node->key);

	table_add(drawing->table, cell_uint(depth));
	view_add_tree_cost(drawing->table, drawing->selection,
			   &(struct tally){ own_cost(drawing, node), node->total });
	table_add(drawing->table, cell_bool(drawing->shown[index].hot), cell_text(routine->name),
		  cell_bool(call_is_inlined(node->key)), cell_uint(drawing->shown[index].folded),
		  cell_text(code->modules.at[routine->module].name));
	view_add_namesake(drawing->table, routine, MODULE_IS_SHOWN);
}

static bool is_system(const struct drawing *drawing, uint32_t node)
{
	return node != TREE_ROOT &&
	       call_routine(&drawing->selection->code, drawing->tree.nodes.at[node].key)->system;
}

static bool is_named(const struct drawing *drawing, uint32_t node)
{
	return call_routine(&drawing->selection->code, drawing->tree.nodes.at[node].key)->named;
}

/* System code that only passes a call along within system code. The last name before unnamed code stays. */
static bool is_noise(const struct drawing *drawing, uint32_t index)
{
	const struct tree_node *nodes = drawing->tree.nodes.at;
	const struct shown_node *shown = &drawing->shown[index];

	return !drawing->query->full && shown->children == 1 && is_system(drawing, nodes[index].parent) &&
	       is_system(drawing, index) && is_system(drawing, shown->last_child) &&
	       is_named(drawing, index) <= is_named(drawing, shown->last_child) &&
	       nodes[index].total.weight - nodes[shown->last_child].total.weight < drawing->least;
}

/*
 * Takes out what is trimmed, and the noise. That comes before the order and the hot path, which must go by
 * the weights that are shown. Returns how many nodes were noise.
 */
static size_t fold(struct drawing *drawing)
{
	const struct tree *whole = &drawing->tree;
	AUTO(free) uint32_t *moved = mem_zalloc(whole->nodes.len, sizeof(*moved));
	AUTO(free)
	uint32_t *run = mem_zalloc(whole->nodes.len, sizeof(*run)); /* of noise, ending with each node */
	struct shown_node *shown = mem_zalloc(whole->nodes.len, sizeof(*shown));
	struct tree kept;
	size_t count = 0;

	for (size_t i = 1; i < whole->nodes.len; i++) {
		if (whole->nodes.at[i].total.weight < drawing->least)
			continue;
		drawing->shown[whole->nodes.at[i].parent].children++;
		drawing->shown[whole->nodes.at[i].parent].last_child = i;
	}
	tree_init(&kept);
	kept.nodes.at[TREE_ROOT].total = whole->nodes.at[TREE_ROOT].total;
	for (size_t i = 1; i < whole->nodes.len; i++) {
		const struct tree_node *node = &whole->nodes.at[i];

		if (node->total.weight < drawing->least)
			continue;
		if (is_noise(drawing, i)) {
			moved[i] = moved[node->parent];
			run[i] = run[node->parent] + 1;
			count++;
			continue;
		}
		moved[i] = tree_append(&kept, moved[node->parent], node->key);
		kept.nodes.at[moved[i]].self = node->self;
		kept.nodes.at[moved[i]].total = node->total;
		shown[moved[i]].folded = run[node->parent];
	}
	tree_done(&drawing->tree);
	free(drawing->shown);
	drawing->tree = kept;
	drawing->shown = shown;
	return count;
}

static size_t count_recursion(const struct selection *selection)
{
	const struct tree_node *nodes = selection->stacks.nodes.at;
	size_t count = 0;

	for (size_t i = 1; i < selection->stacks.nodes.len; i++)
		count += nodes[i].parent != TREE_ROOT &&
			 code_routine(&selection->code, nodes[i].key) ==
				 code_routine(&selection->code, nodes[nodes[i].parent].key);
	return count;
}

static void note_omissions(const struct drawing *drawing, bool trimmed, size_t folded)
{
	AUTO_DONE(buf_done) struct buf note = { 0 };

	if (trimmed)
		buf_printf(&note, "Branches under %.3g%% are trimmed. ",
			   100.0 * drawing->least / drawing->selection->total.weight);
	if (folded)
		buf_add_str(&note, "[folded N] follows N frames of system code that only pass the call on. ");
	if (!drawing->query->full && count_recursion(drawing->selection))
		buf_add_str(&note, "A function that calls itself is folded into one row. ");
	if (note.len)
		table_add_note(drawing->table, "%s--full shows all.", note.data);
}

static int fill_tree(const struct selection *selection, const struct query *query, struct table *table,
		     struct error *error)
{
	AUTO_DONE(drawing_done)
	struct drawing drawing = { .selection = selection, .query = query, .table = table };
	int err = prepare(&drawing, error);

	if (err)
		return err;

	size_t node_count = drawing.tree.nodes.len, folded = fold(&drawing);
	AUTO_DONE(vec_done) tree_visits visits = tree_list(&drawing.tree, 0, NULL, NULL);
	AUTO_DONE(vec_done) ranking hot_path = calls_hot_path(&drawing.tree);

	VEC_EACH(node, &hot_path)
		drawing.shown[*node].hot = true;
	VEC_EACH(visit, &visits)
		add_row(&drawing, visit->node, visit->depth);
	if (visits.len)
		table_add_intro(table, "%s* marks the hot path.",
				query->inverted ? "Each function is followed by its callers. " : "");
	note_omissions(&drawing, visits.len + 1 + folded < node_count, folded);
	return 0;
}

static int fill_path(const struct selection *selection, const struct query *query, struct table *table,
		     struct error *error)
{
	AUTO_DONE(drawing_done)
	struct drawing drawing = { .selection = selection, .query = query, .table = table };
	int err = prepare(&drawing, error);

	if (err)
		return err;

	AUTO_DONE(vec_done) ranking path = calls_hot_path(&drawing.tree);

	for (size_t depth = 0; depth < path.len; depth++) {
		drawing.shown[path.at[depth]].hot = true;
		add_row(&drawing, path.at[depth], depth);
	}
	return 0;
}

const struct view call_tree_view = {
	.name = "call-tree",
	.help = "Who calls what, from the top down or --inverted",
	COLUMNS(columns),
	.fill = fill_tree,
	.ignores_times = true,
};

const struct view hot_path_view = {
	.name = "hot-path",
	.help = "The heaviest chain of calls",
	COLUMNS(columns),
	.fill = fill_path,
	.ignores_times = true,
};
