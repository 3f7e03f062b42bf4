/* An unwind rule while it is being made. */
#pragma once

#include "daemon/protocol/rule.h"
#include "lib/base/buf.h"

struct rule_builder {
	enum rule_kind kind;
	uint8_t return_register;
	uint8_t runtime;
	struct rule_reach reach;
	size_t save_count, op_count; /* beyond the limits if the rule did not fit */
	struct rule_value cfa;
	struct rule_value saves[RULE_MAX_SAVES];
	struct rule_op ops[RULE_MAX_OPS];
};

/* Begins a rule with no CFA and no saves. */
void rule_builder_begin(struct rule_builder *draft, enum rule_kind kind);
void rule_builder_add_save(struct rule_builder *draft, unsigned target, struct rule_value value);
void rule_builder_add_op(struct rule_builder *draft, uint32_t code, uint32_t reg, int64_t number);

/* These make a value, or one that no valid rule has if the numbers do not fit. */
struct rule_value rule_builder_value(enum value_kind kind, uint64_t base, int64_t offset);
/* The operations from `first` to the last one added. */
struct rule_value rule_builder_expression(const struct rule_builder *draft, enum value_kind kind,
					  size_t first);

/* Appends the rule's reach, size and bytes. One that is not valid becomes RULE_NONE. */
void rule_builder_write(const struct rule_builder *draft, struct buf *out);
