/* Making text fit. All of it must be valid UTF-8, as text_add_printable leaves it. */
#pragma once

#include "lib/render/table.h"

/* How many cells of a terminal the text takes. */
size_t text_width(const char *text);
/* How many bytes of the text fit in `width` cells. */
size_t text_fitting(const char *text, size_t width);
/* Cuts text down to `width` cells in place, in the way that suits its type. */
void shorten(struct buf *text, enum column_type type, size_t width);
