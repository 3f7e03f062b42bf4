/*
 * The unwind rules that are known for one file, by ranges of offsets. It does not own the rules. All zeroes
 * is an empty one.
 */
#pragma once

#include "daemon/protocol/rule.h"
#include "lib/base/map.h"

struct rule_table {
	struct map pages; /* by offset / RULE_PAGE */
};

/* NULL if it is not known. Several threads may look up at once. */
const struct rule *rule_table_find(const struct rule_table *table, uint64_t offset);
/* Offsets that have a rule keep it. Returns about how many more bytes the table takes. */
size_t rule_table_add(struct rule_table *table, uint64_t offset, struct rule_reach reach,
		      const struct rule *rule);
void rule_table_done(struct rule_table *table);
