#include "lib/render/render.h"

const struct format formats[] = {
	{ "text", ".txt ", "text/plain; charset=utf-8", render_text, FOR_PEOPLE, "", "", "\n", "" },
	{ "json", ".json ", "application/json", render_json, FOR_PROGRAMS, "", "[\n", ",\n", "]\n" },
	{ "csv", ".csv ", "text/csv; charset=utf-8", render_csv, FOR_SPREADSHEETS, "", "", "\n", "" },
	{ "tsv", ".tsv ", "text/tab-separated-values; charset=utf-8", render_tsv, FOR_SPREADSHEETS, "", "",
	  "\n", "" },
	{ "markdown", ".md .markdown ", "text/markdown; charset=utf-8", render_markdown, FOR_PEOPLE, "", "",
	  "\n", "" },
	{ "xml", ".xml ", "application/xml", render_xml, FOR_PROGRAMS,
	  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", "<report>\n", "", "</report>\n" },
	{ "html", ".html .htm ", "text/html; charset=utf-8", NULL, FOR_PROGRAMS, "", "", "", "" },
	{ "typed", "", "application/json", render_typed, FOR_PROGRAMS, "", "[\n", ",\n", "]\n" },
	{ 0 },
};

void render_tables(const struct format *format, struct table *const *tables, size_t count,
		   const struct render_options *options, struct buf *out)
{
	struct render_options each = *options;

	each.headings |= count > 1;
	buf_printf(out, "%s%s", format->prologue, count > 1 ? format->open : "");
	for (size_t i = 0; i < count; i++) {
		buf_add_str(out, i ? format->separator : "");
		format->render(tables[i], &each, out);
	}
	buf_add_str(out, count > 1 ? format->close : "");
}
