#pragma once

#include "lib/diff/comparison.h"

/* Appends an SVG flame graph of both sides' stacks, coloured by how each changed. */
void diff_draw_flame(const struct comparison *comparison, const char *subtitle, struct buf *out);
