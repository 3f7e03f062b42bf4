#include "lib/render/escape.h"

#include "lib/base/text.h"
#include "lib/render/human.h"

void escape_json(struct buf *out, const char *text)
{
	buf_add_char(out, '"');
	while (*text) {
		uint32_t code = 0xfffd;
		size_t len = text_decode(text, &code);

		if (code == '"' || code == '\\')
			buf_printf(out, "\\%c", *text);
		else if (!len || text_steers_terminal(code))
			buf_printf(out, "\\u%04x", code);
		else
			buf_add(out, text, len);
		text += MAX(len, 1);
	}
	buf_add_char(out, '"');
}

void escape_xml(struct buf *out, const char *text)
{
	static const char special[] = "&<>\"'";
	static const char *const entities[] = { "&amp;", "&lt;", "&gt;", "&quot;", "&#39;" };
	AUTO_DONE(buf_done) struct buf printable = { 0 };

	text_add_printable(&printable, text);
	for (const char *at = buf_str(&printable); *at; at++) {
		const char *found = strchr(special, *at);

		if (found)
			buf_add_str(out, entities[found - special]);
		else
			buf_add_char(out, *at);
	}
}

void escape_shell(struct buf *out, const char *text)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,=@%";

	if (*text && !text[strspn(text, plain)]) {
		buf_add_str(out, text);
		return;
	}
	buf_add_char(out, '\'');
	for (; *text; text++) {
		if (*text == '\'')
			buf_add_str(out, "'\\'");
		buf_add_char(out, *text);
	}
	buf_add_char(out, '\'');
}

void raw_add_cell(struct buf *out, enum column_type type, const struct cell *cell)
{
	if (cell->kind == CELL_REAL)
		buf_printf(out, "%.12g", cell->real);
	else if (cell->kind != CELL_INT)
		return;
	else if (type == TYPE_BOOL)
		buf_add_str(out, cell->integer ? "true" : "false");
	else if (type == TYPE_TIME)
		buf_add_str(out, human_timestamp(cell->integer).text);
	else
		buf_printf(out, "%" PRId64, cell->integer);
}
