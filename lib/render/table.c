#include "lib/render/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

struct table *table_new(const char *name, const struct column *columns, size_t count)
{
	struct table *table = NEW(struct table);

	table->name = name;
	table->value_type = TYPE_COUNT;
	for (size_t i = 0; i < count; i++)
		vec_push(&table->columns, columns[i]);
	return table;
}

void table_free(struct table *table)
{
	if (!table)
		return;
	VEC_EACH(part, &table->parts)
		table_free(*part);
	vec_done(&table->parts);
	vec_done(&table->columns);
	vec_done(&table->cells);
	vec_done(&table->facts);
	vec_done(&table->intro);
	vec_done(&table->notes);
	intern_done(&table->strings);
	free(table);
}

double cell_number(const struct cell *cell)
{
	return cell->kind == CELL_INT ? (double)cell->integer : cell->kind == CELL_REAL ? cell->real : 0;
}

bool cell_is_set(const struct cell *cell)
{
	return cell->kind == CELL_TEXT ? *cell->text : cell_number(cell) != 0;
}

static struct cell own_cell(struct table *table, struct cell cell)
{
	if (cell.kind == CELL_TEXT)
		cell.text = intern_str(&table->strings, cell.text);
	return cell;
}

void table_add_cells(struct table *table, const struct cell *cells, size_t count)
{
	for (size_t i = 0; i < count; i++)
		vec_push(&table->cells, own_cell(table, cells[i]));
}

void table_add_fact(struct table *table, const char *key, const char *title, enum column_type type,
		    struct cell cell)
{
	struct column column = { intern_str(&table->strings, key), title, type, 0 };

	vec_push(&table->facts, (struct fact){ column, own_cell(table, cell) });
}

PRINTF(2, 0) static const char *own_sentence(struct table *table, const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		return format;

	const char *kept = intern_str(&table->strings, text);

	free(text);
	return kept;
}

void table_add_intro(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vec_push(&table->intro, own_sentence(table, format, args));
	va_end(args);
}

void table_add_note(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vec_push(&table->notes, own_sentence(table, format, args));
	va_end(args);
}

size_t table_depth(const struct table *table, size_t row)
{
	for (size_t i = 0; i < table->columns.len; i++)
		if (table->columns.at[i].type == TYPE_DEPTH)
			return table_cell(table, row, i)->integer;
	return 0;
}

int table_find_column(const struct table *table, const char *name, struct error *error)
{
	AUTO_DONE(buf_done) struct buf choices = { 0 };

	VEC_EACH(column, &table->columns)
		if (strcasecmp(column->key, name) == 0)
			return column - table->columns.at;
	VEC_EACH(column, &table->columns) {
		if (*name && strcasecmp(column->title, name) == 0)
			return column - table->columns.at;
		if (column->type != TYPE_BAR)
			buf_printf(&choices, "%s%s", choices.len ? ", " : "", column->key);
	}
	return error_set(error, -EINVAL, "no column '%.40s' in %s; choose from %s", name, table->name,
			 buf_str(&choices));
}
