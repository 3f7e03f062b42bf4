/* Reads the worker's answers, trusting nothing in them. Each function fails with -EBADMSG. */
#pragma once

#include "daemon/protocol/rule.h"
#include "lib/base/cursor.h"
#include "lib/profile/model.h"

/* Called once for each offset, in order. The rule is valid, and lasts only for the call. */
typedef void symbols_rule_fn(void *context, size_t index, const struct rule *rule, struct rule_reach reach);

/* The answer about one file. It owns all its strings. */
struct symbol_names {
	struct module_symbols module;
	size_t count;
	struct frame_name *frames; /* one for each offset, in order */
};

void symbol_names_free(struct symbol_names *names);
DEFINE_AUTO(struct symbol_names *, symbol_names_free)

/* Calls `found` only if all `count` rules are valid. */
int answer_read_rules(struct cursor answer, size_t count, symbols_rule_fn *found, void *context);
int answer_read_names(struct cursor answer, size_t count, struct symbol_names **ret);

/* Whether `text` is empty, or the lower-case digits of a build id. */
bool build_id_is_valid(const char *text);
