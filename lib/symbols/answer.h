/* Reads the worker's answers, trusting nothing in them. Each function fails with -EBADMSG. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/symbols/symbols.h"

/* Calls `found` only if all `count` rules are valid. */
int answer_read_rules(struct cursor answer, size_t count, symbols_rule_fn *found, void *context);
int answer_read_names(struct cursor answer, size_t count, struct symbol_names **ret);

/* Whether `text` is empty, or the lower-case digits of a build id. */
bool build_id_is_valid(const char *text);
