/* CSV and TSV: the keys, then the raw rows. Control characters are spelt out, so a row is always one line. */
#include "lib/base/text.h"
#include "lib/render/escape.h"
#include "lib/render/render.h"

static bool starts_formula(const char *text)
{
	text += strspn(text, " \"");
	return *text && strchr("=+-@", *text);
}

/*
 * An apostrophe makes a spreadsheet take a cell as text. One also follows each semicolon that needs it,
 * because in many countries spreadsheets split a CSV line there, whatever the quotes say.
 */
static void add_text(struct buf *out, const char *text, char delimiter)
{
	AUTO_DONE(buf_done) struct buf printable = { 0 };

	text_add_printable(&printable, text);
	text = buf_str(&printable);

	const char *quote = strpbrk(text, delimiter == ',' ? ",;\"" : "\"") ? "\"" : "";

	buf_add_str(out, quote);
	for (const char *at = text; *at; at++) {
		if ((at == text || at[-1] == ';') && starts_formula(at))
			buf_add_char(out, '\'');
		if (*at == '"')
			buf_add_char(out, '"');
		buf_add_char(out, *at);
	}
	buf_add_str(out, quote);
}

/* The header, if `cells` is NULL. */
static void add_line(struct buf *out, const struct table *table, const struct cell *cells, char delimiter)
{
	for (size_t i = 0, shown = 0; i < table->columns.len; i++) {
		const struct column *column = &table->columns.at[i];

		if (column->type == TYPE_BAR)
			continue;
		if (shown++)
			buf_add_char(out, delimiter);
		if (!cells)
			buf_add_str(out, column->key);
		else if (cells[i].kind == CELL_TEXT)
			add_text(out, cells[i].text, delimiter);
		else
			raw_add_cell(out, column->type, &cells[i]);
	}
	buf_add_char(out, '\n');
}

static void add_table(struct buf *out, const struct table *table, char delimiter)
{
	add_line(out, table, NULL, delimiter);
	for (size_t row = 0; row < table_rows(table); row++)
		add_line(out, table, table_cell(table, row, 0), delimiter);
}

void render_csv(const struct table *table, const struct render_options *options, struct buf *out)
{
	(void)options;
	add_table(out, table, ',');
}

void render_tsv(const struct table *table, const struct render_options *options, struct buf *out)
{
	(void)options;
	add_table(out, table, '\t');
}
