/* What save and merge share: from sources to one file that holds what a filter picks of them. */
#pragma once

#include "cli/args.h"

/* --since, --until, and the filters that pick processes. */
void merge_add_options(option_vec *options);
/* Whether any of those was given. */
bool merge_is_filtered(const struct args *args);
/* Writes -o from the operands. No operand is the source NULL. */
int merge_sources(const struct args *args, struct error *error);
