/* The formats that a table can take. Each is one file, and one row in render.c. */
#pragma once

#include "lib/render/table.h"

struct render_options {
	unsigned width; /* of the terminal; 0 shortens nothing */
	bool color;
	bool headings; /* show each table's title */
};

typedef void render_fn(const struct table *table, const struct render_options *options, struct buf *out);

/* Each appends one table, and ends with a newline. */
render_fn render_text, render_json, render_csv, render_tsv, render_markdown, render_xml, render_typed;

struct format {
	const char *name;
	const char *extensions; /* each followed by a space */
	const char *media_type;
	render_fn *render; /* NULL for html, which lib/web writes from many tables */
	enum {
		FOR_PEOPLE,	  /* shows the first rows by default */
		FOR_PROGRAMS,	  /* has all rows, and the notes */
		FOR_SPREADSHEETS, /* has only rows, so notes must go elsewhere */
	} audience;
	const char *prologue;		      /* before one table or several */
	const char *open, *separator, *close; /* around and between several */
};

/* Ended by a row without a name. The first is the default. */
extern const struct format formats[];

void render_tables(const struct format *format, struct table *const *tables, size_t count,
		   const struct render_options *options, struct buf *out);
