/*
 * <view name="NAME" FACTS...><row><KEY>VALUE</KEY>...</row>...</view>, which spreadsheets import as a list.
 */
#include "lib/render/escape.h"
#include "lib/render/render.h"

static void add_value(struct buf *out, const struct column *column, const struct cell *cell)
{
	if (cell->kind == CELL_TEXT)
		escape_xml(out, cell->text);
	else
		raw_add_cell(out, column->type, cell);
}

static void add_rows(struct buf *out, const struct table *table)
{
	for (size_t row = 0; row < table_rows(table); row++) {
		buf_add_str(out, " <row>");
		for (size_t i = 0; i < table->columns.len; i++) {
			const struct column *column = &table->columns.at[i];

			if (column->type == TYPE_BAR)
				continue;
			buf_printf(out, "<%s>", column->key);
			add_value(out, column, table_cell(table, row, i));
			buf_printf(out, "</%s>", column->key);
		}
		buf_add_str(out, "</row>\n");
	}
}

void render_xml(const struct table *table, const struct render_options *options, struct buf *out)
{
	(void)options;
	buf_printf(out, "<view name=\"%s\"", table->name);
	VEC_EACH(fact, &table->facts) {
		buf_printf(out, " %s=\"", fact->column.key);
		add_value(out, &fact->column, &fact->cell);
		buf_add_char(out, '"');
	}
	buf_add_str(out, ">\n");
	add_rows(out, table);
	VEC_EACH(part, &table->parts) {
		buf_printf(out, "<part name=\"%s\">\n", (*part)->name);
		add_rows(out, *part);
		buf_add_str(out, "</part>\n");
	}
	VEC_EACH(note, &table->notes) {
		buf_add_str(out, " <note>");
		escape_xml(out, *note);
		buf_add_str(out, "</note>\n");
	}
	buf_add_str(out, "</view>\n");
}
