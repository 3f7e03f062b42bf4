/* Values for programs, and any bytes as text in each syntax. */
#pragma once

#include "lib/render/table.h"

/* A JSON string with its quotes. A stray byte becomes U+FFFD. */
void escape_json(struct buf *out, const char *text);
/* For XML content or a quoted attribute. What XML cannot hold is spelt \xNN. */
void escape_xml(struct buf *out, const char *text);
/* One word of a shell command, quoted if need be. */
void escape_shell(struct buf *out, const char *text);

/* A cell that is not text, unrounded and with no unit: 12, 0.5, true, or an RFC 3339 time. */
void raw_add_cell(struct buf *out, enum column_type type, const struct cell *cell);
