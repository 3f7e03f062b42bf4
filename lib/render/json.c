/* {"view": NAME, FACTS..., "rows": [...], PARTS..., "notes": [...]}, with a row to a line. */
#include "lib/render/escape.h"
#include "lib/render/render.h"

static void add_member(struct buf *out, const struct column *column, const struct cell *cell)
{
	const char *quote = column->type == TYPE_TIME ? "\"" : "";

	buf_printf(out, "\"%s\": ", column->key);
	if (cell->kind == CELL_NONE) {
		buf_add_str(out, "null");
	} else if (cell->kind == CELL_TEXT) {
		escape_json(out, cell->text);
	} else {
		buf_add_str(out, quote);
		raw_add_cell(out, column->type, cell);
		buf_add_str(out, quote);
	}
}

static void add_rows(struct buf *out, const char *key, const struct table *table)
{
	buf_printf(out, ",\n \"%s\": [", key);
	for (size_t row = 0; row < table_rows(table); row++) {
		const char *comma = "";

		buf_add_str(out, row ? ",\n  {" : "\n  {");
		for (size_t i = 0; i < table->columns.len; i++) {
			if (table->columns.at[i].type == TYPE_BAR)
				continue;
			buf_add_str(out, comma);
			add_member(out, &table->columns.at[i], table_cell(table, row, i));
			comma = ", ";
		}
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

void render_json(const struct table *table, const struct render_options *options, struct buf *out)
{
	(void)options;
	buf_printf(out, "{\"view\": \"%s\"", table->name);
	VEC_EACH(fact, &table->facts) {
		buf_add_str(out, ",\n ");
		add_member(out, &fact->column, &fact->cell);
	}
	add_rows(out, "rows", table);
	VEC_EACH(part, &table->parts)
		add_rows(out, (*part)->name, *part);
	for (size_t i = 0; i < table->notes.len; i++) {
		buf_add_str(out, i ? ",\n  " : ",\n \"notes\": [\n  ");
		escape_json(out, table->notes.at[i]);
	}
	buf_add_str(out, table->notes.len ? "]}\n" : "}\n");
}
