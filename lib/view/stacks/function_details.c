/* One function's source, with the cost of each line, and then its callers and callees. */
#include "lib/view/stacks/function_details.h"

#include "lib/view/stacks/focus.h"
#include "lib/view/stacks/relatives.h"
#include "lib/view/stacks/source_file.h"
#include "lib/view/summed.h"

#define CONTEXT_LINES 3

static const struct column columns[] = {
	{ "exclusive_pct", "EXCL%", TYPE_PERCENT, 0 },
	{ "exclusive", "EXCL", TYPE_VALUE, COLUMN_DETAIL },
	{ "inclusive_pct", "INCL%", TYPE_PERCENT, 0 },
	{ "inclusive", "INCL", TYPE_VALUE, COLUMN_DETAIL },
	SAMPLE_COLUMNS,
	{ "hot", "HOT", TYPE_BOOL, COLUMN_HIGHLIGHT },
	{ "file", "FILE", TYPE_PATH, COLUMN_DETAIL },
	{ "line", "LINE", TYPE_ID, 0 },
	{ "source", "SOURCE", TYPE_TEXT, COLUMN_OPTIONAL },
};

struct sampled_line {
	uint32_t routine, line;
	const char *file;
	struct tally tally;
};

struct function_index {
	const struct selection *selection;
	const struct query *query;
	VEC(struct sampled_line) lines; /* by routine, file and line */
	relatives calls;
	struct intern paths;		 /* of the files that were looked for */
	VEC(struct source_file) sources; /* in that order */
};

/* One function's part of the index, on its way into a table. */
struct listing {
	struct function_index *index;
	struct table *table;
	const struct sampled_line *end;
	uint64_t most; /* the highest inclusive weight of a line */
};

static int compare_lines(const void *left, const void *right)
{
	const struct sampled_line *a = left, *b = right;

	return COMPARE(a->routine, b->routine) ?: strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

struct function_index *function_index_new(const struct selection *selection, const struct query *query,
					  uint32_t only)
{
	const struct code *code = &selection->code;
	struct function_index *index = NEW(struct function_index);
	AUTO(free) uint32_t *lines = code_number_lines(code);
	AUTO(free) struct tally *tallies = tree_tally_keys(&selection->stacks, code->sites.len, lines);

	index->selection = selection;
	index->query = query;
	index->calls = relatives_find(selection, only);
	for (size_t i = 0; i < code->sites.len; i++) {
		const struct site *site = &code->sites.at[i];

		if (tallies[i].inclusive.samples && (only == NO_KEY || site->routine == only))
			vec_push(&index->lines,
				 (struct sampled_line){ site->routine, site->line, site->file, tallies[i] });
	}
	vec_sort(&index->lines, compare_lines);
	return index;
}

void function_index_free(struct function_index *index)
{
	if (!index)
		return;
	VEC_EACH(source, &index->sources)
		source_file_done(source);
	vec_done(&index->sources);
	intern_done(&index->paths);
	vec_done(&index->calls);
	vec_done(&index->lines);
	free(index);
}

static void add_place(struct table *table, const char *path, const struct source_file *source, uint64_t line)
{
	table_add(table, cell_text(path), cell_uint(line),
		  cell_text(line && line <= source->lines.len ? source->lines.at[line - 1] : NULL));
}

/* Lines without samples, up to but without `end`. */
static void add_context(struct table *table, const char *path, const struct source_file *source,
			uint64_t line, uint64_t end)
{
	for (; line < MIN(end, source->lines.len + 1); line++) {
		for (size_t i = 0; table->columns.at[i].type != TYPE_BOOL; i++)
			table_add(table, cell_none());
		table_add(table, cell_bool(false));
		add_place(table, path, source, line);
	}
}

/* One that was not found has no path. It is valid until the next call. */
static const struct source_file *find_source(struct function_index *index, const char *path)
{
	uint32_t number = intern_add_str(&index->paths, path);

	if (number < index->sources.len)
		return &index->sources.at[number];

	struct source_file *source = vec_push(&index->sources, (struct source_file){ 0 });

	if (*path && index->query->source_dir)
		source_file_read(source, index->query->source_dir, path);
	return source;
}

static void describe_source(const struct listing *listing, const char *path, const struct source_file *source)
{
	const char *folder = listing->index->query->source_dir;

	if (!*path)
		table_add_note(
			listing->table,
			"It has code without source lines (line 0). Build with -g, or add debug files with profctl symbolize.");
	else if (!folder)
		table_add_intro(listing->table, "Lines of %s", path);
	else if (!source->path)
		table_add_note(
			listing->table,
			"Cannot find '%s' under '%s'; name the directory of its source with --source-dir.",
			path, folder);
	else
		table_add_intro(listing->table, "Source: %s", source->path);
	if (source->modified_wall_ns > listing->index->selection->profile->recording.start_wall_ns)
		table_add_note(listing->table,
			       "'%s' changed after the recording began, so its lines may have moved.",
			       source->path);
}

/* Lists the file of `first`, and returns the first line of the next. */
static const struct sampled_line *add_file(const struct listing *listing, const struct sampled_line *first)
{
	const struct sampled_line *at = first;
	const struct source_file *source = find_source(listing->index, first->file);
	uint64_t next = 1;

	describe_source(listing, first->file, source);
	for (; at < listing->end && str_equal(at->file, first->file); at++) {
		bool more = at + 1 < listing->end && str_equal(at[1].file, at->file);
		uint64_t after = at->line + UINT64_C(1);

		add_context(listing->table, at->file, source,
			    MAX(next, at->line - MIN(at->line, CONTEXT_LINES)), at->line);
		view_add_cost(listing->table, listing->index->selection, &at->tally);
		table_add(listing->table, cell_bool(at->tally.inclusive.weight == listing->most));
		add_place(listing->table, at->file, source, at->line);
		next = MIN(after + (at->line ? CONTEXT_LINES : 0), more ? at[1].line : UINT64_MAX);
		add_context(listing->table, at->file, source, after, next);
	}
	return at;
}

static void add_lines(struct function_index *index, uint32_t routine, struct table *table)
{
	size_t before = routine ? vec_count_up_to(&index->lines, routine, routine - 1) : 0;
	const struct sampled_line *first = index->lines.at + before;
	struct listing listing = { index, table,
				   index->lines.at + vec_count_up_to(&index->lines, routine, routine), 0 };

	for (const struct sampled_line *at = first; at < listing.end; at++)
		listing.most = MAX(listing.most, at->tally.inclusive.weight);
	for (const struct sampled_line *at = first; at < listing.end; at = add_file(&listing, at))
		if (at > first)
			table->columns.at[table_find_column(table, "file", &(struct error){ "" })].flags = 0;
}

/* Keeps the first `most` of each relation, so that callers cannot crowd out callees. */
static void limit_relatives(struct table *table, size_t most)
{
	size_t rows = table_rows(table), kept = 0, rank = 0;
	const char *relation = NULL;

	for (size_t row = 0; row < rows; row++) {
		rank = table_cell(table, row, 0)->text == relation ? rank + 1 : 0;
		relation = table_cell(table, row, 0)->text;
		if (rank < most)
			memmove(table_cell(table, kept++, 0), table_cell(table, row, 0),
				table->columns.len * sizeof(struct cell));
	}
	/* This drops what is left over at the end, and says so. */
	table_limit(table, kept);
}

static struct table *list_calls(const struct function_index *index, uint32_t routine)
{
	struct table *table = table_new("calls", caller_callee_view.columns, caller_callee_view.column_count);

	table->value_type = view_value_type(index->selection);
	view_describe_weights(table, index->selection, index->query);
	table->intro.len = 0;
	relatives_add_rows(table, index->selection, &index->calls, routine);
	limit_relatives(table, index->query->limit ?: SIZE_MAX);
	return table;
}

void function_index_fill(struct function_index *index, uint32_t routine, struct table *table)
{
	const struct code *code = &index->selection->code;
	const struct routine *subject = &code->routines.at[routine];
	const char *module = code->modules.at[subject->module].name;

	view_describe_weights(table, index->selection, index->query);
	table_add_fact(table, "function", NULL, TYPE_NAME, cell_text(subject->name));
	table_add_fact(table, "module", NULL, TYPE_TEXT, cell_text(module));
	table_add_fact(table, "file", NULL, TYPE_PATH, cell_text(subject->file));
	table_add_fact(table, "unique_name", NULL, TYPE_NAME, cell_text(subject->unique_name));
	table_add_intro(table, "%s%s%s", routine_label(subject), *module ? " in " : "", module);
	if (!summed_lacks_lines(table, index->selection))
		add_lines(index, routine, table);
	vec_push(&table->parts, list_calls(index, routine));
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	uint32_t routine;
	int err = focus_choose_or_root(selection, query, table, &routine, error);

	if (err || routine == NO_KEY) {
		view_describe_weights(table, selection, query);
		return err;
	}

	AUTO(function_index_free)
	struct function_index *index = function_index_new(selection, query, routine);

	function_index_fill(index, routine, table);
	return 0;
}

const struct view function_details_view = {
	.name = "function-details",
	.help = "The source of the function of --focus, with each line's cost",
	COLUMNS(columns),
	.fill = fill,
	.ignores_times = true,
};
