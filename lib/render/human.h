/* Values as people read them. */
#pragma once

#include "lib/render/table.h"

/* Returned by value, so that printf("%s", human_bytes(size).text) needs no buffer. */
struct human {
	char text[48];
};

struct human human_count(double count);
struct human human_duration(double ns);
struct human human_bytes(double bytes);
struct human human_percent(double percent);
/* Any type that holds a number. */
struct human human_value(enum column_type type, double value);
/* RFC 3339 in UTC, to the millisecond. */
struct human human_timestamp(uint64_t wall_ns);
/* "" for a count of 1, and otherwise "s". */
const char *human_plural(uint64_t count);

/* Appends a cell in full, safe for a terminal. */
void human_add_cell(struct buf *out, enum column_type type, unsigned flags, const struct cell *cell);
/* Whether people see this column as one of its own. */
bool human_shows_column(const struct table *table, size_t column);
/* Appends the COLUMN_SUFFIX cells that follow a cell. */
void human_add_suffixes(struct buf *out, const struct table *table, size_t row, size_t column);
