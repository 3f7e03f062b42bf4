#include "daemon/worker/arch/rule_builder.h"

void rule_builder_begin(struct rule_builder *draft, enum rule_kind kind)
{
	memset(draft, 0, offsetof(struct rule_builder, saves));
	draft->kind = kind;
}

void rule_builder_add_save(struct rule_builder *draft, unsigned target, struct rule_value value)
{
	value.target = target;
	if (draft->save_count < RULE_MAX_SAVES)
		draft->saves[draft->save_count] = value;
	draft->save_count++;
}

void rule_builder_add_op(struct rule_builder *draft, uint32_t code, uint32_t reg, int64_t number)
{
	if (draft->op_count < RULE_MAX_OPS)
		draft->ops[draft->op_count] = (struct rule_op){ code, reg, number };
	draft->op_count++;
}

struct rule_value rule_builder_value(enum value_kind kind, uint64_t base, int64_t offset)
{
	if (base >= RULE_MAX_REGISTERS || offset != (int32_t)offset)
		return (struct rule_value){ .kind = VALUE_KIND_COUNT };
	return (struct rule_value){ .kind = kind, .base = base, .offset = offset };
}

struct rule_value rule_builder_expression(const struct rule_builder *draft, enum value_kind kind,
					  size_t first)
{
	return (struct rule_value){ .kind = kind, .op_count = draft->op_count - first, .offset = first };
}

static bool rule_builder_pack(const struct rule_builder *draft, struct rule *rule)
{
	if (draft->save_count > RULE_MAX_SAVES || draft->op_count > RULE_MAX_OPS)
		return false;
	*rule = (struct rule){
		.kind = draft->kind,
		.return_register = draft->return_register,
		.save_count = draft->save_count,
		.op_count = draft->op_count,
		.runtime = draft->runtime,
		.cfa = draft->cfa,
	};
	memcpy(rule->saves, draft->saves, draft->save_count * sizeof(*draft->saves));
	memcpy(rule->saves + draft->save_count, draft->ops, draft->op_count * sizeof(*draft->ops));
	return rule_is_valid(rule, rule_size(rule));
}

void rule_builder_write(const struct rule_builder *draft, struct buf *out)
{
	union rule_space space;

	if (!rule_builder_pack(draft, &space.rule))
		space.rule = (struct rule){ .kind = RULE_NONE };
	buf_add_varint(out, draft->reach.before);
	buf_add_varint(out, draft->reach.after);
	buf_add_varint(out, rule_size(&space.rule));
	buf_add(out, &space, rule_size(&space.rule));
}
