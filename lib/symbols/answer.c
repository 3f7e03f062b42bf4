#include "lib/symbols/answer.h"

#include "daemon/protocol/worker.h"
#include "lib/base/vec.h"

struct owned_names {
	struct symbol_names names;
	void *bytes; /* a copy of the answer, which the strings point into */
	VEC(struct source_line) lines;
	VEC(const char *) strings;
	VEC(struct definition *) definitions;
};

static int each_rule(struct cursor answer, size_t count, symbols_rule_fn *found, void *context)
{
	union rule_space aligned;

	for (size_t i = 0; i < count; i++) {
		uint16_t before = cursor_below(&answer, RULE_PAGE), after = cursor_below(&answer, RULE_PAGE);
		size_t size = cursor_below(&answer, sizeof(aligned) + 1);
		const void *bytes = cursor_bytes(&answer, size);

		if (!bytes || !rule_is_valid(memcpy(&aligned, bytes, size), size))
			return -EBADMSG;
		if (found)
			found(context, i, &aligned.rule, (struct rule_reach){ before, after });
	}
	return cursor_left(&answer) ? -EBADMSG : 0;
}

int answer_read_rules(struct cursor answer, size_t count, symbols_rule_fn *found, void *context)
{
	return each_rule(answer, count, NULL, NULL) ?: each_rule(answer, count, found, context);
}

bool build_id_is_valid(const char *text)
{
	size_t len = strspn(text, "0123456789abcdef");

	return !text[len] && len % 2 == 0 && len <= 2 * WIRE_MAX_BUILD_ID;
}

void symbol_names_free(struct symbol_names *names)
{
	struct owned_names *owned = (struct owned_names *)names;

	if (!names)
		return;
	free(names->frames);
	free(owned->bytes);
	vec_done(&owned->lines);
	vec_done(&owned->strings);
	VEC_EACH(definition, &owned->definitions)
		free(*definition);
	vec_done(&owned->definitions);
	free(owned);
}

static const char *read_string(struct owned_names *owned, struct cursor *answer)
{
	size_t number = cursor_below(answer, owned->strings.len + 1);

	if (number == owned->strings.len)
		vec_push(&owned->strings, cursor_cstr(answer));
	return owned->strings.at[number];
}

static uint32_t read_number(struct cursor *answer)
{
	return cursor_below(answer, UINT32_MAX + 1ULL);
}

/* Definitions are numbered from 1, and like strings, each is spelt out at its first use. */
static const struct definition *read_definition(struct owned_names *owned, struct cursor *answer)
{
	size_t number = cursor_below(answer, owned->definitions.len + 2);

	if (number > owned->definitions.len) {
		struct definition *definition = *vec_push(&owned->definitions, NEW(struct definition));

		definition->signature = read_string(owned, answer);
		definition->file = read_string(owned, answer);
		definition->line = read_number(answer);
		definition->column = read_number(answer);
		definition->tag = read_number(answer);
		definition->is_local = cursor_below(answer, 2);
		definition->has_namesake = cursor_below(answer, 2);
	}
	return number ? owned->definitions.at[number - 1] : NULL;
}

static void read_frame(struct owned_names *owned, struct cursor *answer, struct frame_name *frame)
{
	frame->address = cursor_varint(answer);
	frame->entry = cursor_varint(answer);
	frame->depth = cursor_below(answer, MAX_INLINE_DEPTH + 1);
	for (uint32_t i = 0; i < frame->depth; i++) {
		const char *function = read_string(owned, answer);
		const char *file = read_string(owned, answer);
		uint32_t line = read_number(answer);

		vec_push(&owned->lines,
			 (struct source_line){ function, file, line, read_definition(owned, answer) });
	}
}

int answer_read_names(struct cursor answer, size_t count, struct symbol_names **ret)
{
	struct owned_names *owned = NEW(struct owned_names);
	AUTO(symbol_names_free) struct symbol_names *names = &owned->names;

	answer.data = owned->bytes = mem_dup(answer.data, answer.size);
	names->count = count;
	names->frames = mem_zalloc(count, sizeof(*names->frames));
	for (size_t i = 0; i < count; i++)
		read_frame(owned, &answer, &names->frames[i]);
	names->module.build_id = cursor_cstr(&answer);
	names->module.level = cursor_below(&answer, SYMBOL_LEVEL_COUNT);
	names->module.problem = cursor_cstr(&answer);
	if (answer.failed || cursor_left(&answer) || !build_id_is_valid(names->module.build_id))
		return -EBADMSG;

	/* The vector of lines has stopped growing, so pointers into it are safe now. */
	for (size_t i = 0, first = 0; i < count; first += names->frames[i++].depth)
		names->frames[i].lines = names->frames[i].depth ? owned->lines.at + first : NULL;
	*ret = take(names);
	return 0;
}
