/* Sorting a table, and choosing its rows and columns. */
#include "lib/render/human.h"

#include <strings.h>

struct sort_key {
	size_t column;
	int direction;
};

struct sorting {
	const struct table *table;
	VEC(struct sort_key) keys;
	size_t *parents; /* for each row, its parent's number plus 1, or 0 at the top */
};

static void sorting_done(struct sorting *sorting)
{
	vec_done(&sorting->keys);
	free(sorting->parents);
}

static int add_sort_key(struct sorting *sorting, char *name, struct error *error)
{
	const char *key = str_trim(strsep(&name, ":")), *order = name ? str_trim(name) : NULL;
	int column = table_find_column(sorting->table, key, error);

	if (column < 0)
		return column;
	if (order && strcasecmp(order, "asc") != 0 && strcasecmp(order, "desc") != 0)
		return error_set(error, -EINVAL, "no order '%.40s'; choose from %s:asc, %s:desc", order, key,
				 key);

	enum column_type type = sorting->table->columns.at[column].type;
	bool rising = order ? strcasecmp(order, "asc") == 0
			    : type <= TYPE_PATH || type == TYPE_ID || type == TYPE_TIME;

	vec_push(&sorting->keys, (struct sort_key){ column, rising ? 1 : -1 });
	return 0;
}

/* Blanks go last in either direction. */
static int compare_cells(const struct cell *a, const struct cell *b, int direction)
{
	if (a->kind != b->kind && (a->kind <= CELL_TEXT || b->kind <= CELL_TEXT))
		return COMPARE(b->kind, a->kind);
	if (a->kind == CELL_TEXT)
		return direction * COMPARE(strcmp(a->text, b->text), 0);
	return direction * COMPARE(cell_number(a), cell_number(b));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	int order = COMPARE(sorting->parents[a], sorting->parents[b]);

	for (size_t i = 0; !order && i < sorting->keys.len; i++) {
		const struct sort_key *key = &sorting->keys.at[i];

		order = compare_cells(table_cell(sorting->table, a, key->column),
				      table_cell(sorting->table, b, key->column), key->direction);
	}
	return order ?: COMPARE(a, b);
}

static size_t *find_parents(const struct table *table)
{
	size_t *parents = mem_zalloc(table_rows(table), sizeof(*parents));

	for (size_t row = 1; row < table_rows(table); row++) {
		size_t parent = row;

		while (parent && table_depth(table, parent - 1) >= table_depth(table, row))
			parent = parents[parent - 1];
		parents[row] = parent;
	}
	return parents;
}

/* `order` lists parents before their children, and siblings in their new order. */
static void move_rows(struct table *table, const size_t *order, const size_t *parents)
{
	size_t rows = table_rows(table), width = table->columns.len;
	AUTO(free) size_t *spans = mem_zalloc(rows + 1, sizeof(*spans));
	AUTO(free) size_t *next = mem_zalloc(rows + 1, sizeof(*next));
	AUTO(free) struct cell *old = mem_dup(table->cells.at, table->cells.len * sizeof(*old));

	for (size_t row = rows; row--;)
		spans[parents[row]] += ++spans[row + 1];
	for (size_t i = 0; i < rows; i++) {
		size_t row = order[i], place = next[parents[row]];

		memcpy(table_cell(table, place, 0), &old[row * width], width * sizeof(*old));
		next[parents[row]] += spans[row + 1];
		next[row + 1] = place + 1;
	}
}

int table_sort(struct table *table, const char *names, struct error *error)
{
	AUTO_DONE(sorting_done) struct sorting sorting = { .table = table, .parents = find_parents(table) };
	AUTO(free) size_t *order = mem_resize(NULL, table_rows(table), sizeof(*order));
	AUTO(free) char *copy = str_dup(names);

	for (char *rest = copy; rest;) {
		int err = add_sort_key(&sorting, strsep(&rest, ","), error);

		if (err)
			return err;
	}
	for (size_t row = 0; row < table_rows(table); row++)
		order[row] = row;
	qsort_r(order, table_rows(table), sizeof(*order), compare_rows, &sorting);
	move_rows(table, order, sorting.parents);
	return 0;
}

static void keep_columns(struct table *table, const size_t *picked, size_t count)
{
	typeof(table->columns) columns = { 0 };
	typeof(table->cells) cells = { 0 };

	for (size_t i = 0; i < count; i++)
		vec_push(&columns, table->columns.at[picked[i]])->flags &= COLUMN_SIGNED;
	for (size_t row = 0; row < table_rows(table); row++)
		for (size_t i = 0; i < count; i++)
			vec_push(&cells, *table_cell(table, row, picked[i]));
	vec_done(&table->columns);
	vec_done(&table->cells);
	table->columns = columns;
	table->cells = cells;
}

int table_pick_columns(struct table *table, const char *names, struct error *error)
{
	AUTO_DONE(vec_done) VEC(size_t) picked = { 0 };
	AUTO(free) bool *taken = mem_zalloc(table->columns.len, sizeof(*taken));
	AUTO(free) char *copy = str_dup(names);

	for (char *rest = copy; rest;) {
		int column = table_find_column(table, str_trim(strsep(&rest, ",")), error);

		if (column < 0)
			return column;
		if (!taken[column])
			vec_push(&picked, column);
		taken[column] = true;
	}
	/* Without its depths a tree would mean nothing. */
	for (size_t i = 0; i < table->columns.len; i++)
		if (table->columns.at[i].type == TYPE_DEPTH && !taken[i])
			vec_push(&picked, i);
	keep_columns(table, picked.at, picked.len);
	return 0;
}

void table_limit(struct table *table, size_t rows)
{
	if (!rows || rows >= table_rows(table))
		return;
	table_add_note(table, "Showing %s of %s rows; --limit 0 shows all.", human_count(rows).text,
		       human_count(table_rows(table)).text);
	table->cells.len = rows * table->columns.len;

	/* It belongs right under the rows. */
	const char *note = table->notes.at[table->notes.len - 1];

	memmove(table->notes.at + 1, table->notes.at, (table->notes.len - 1) * sizeof(note));
	table->notes.at[0] = note;
}
