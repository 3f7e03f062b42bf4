#include "lib/diff/sides.h"

static const char *const names[SIDE_COUNT][3] = {
	{ "before", "before-since", "before-until" },
	{ "after", "after-since", "after-until" },
};

static const char *after_prefix(const char *text, const char *prefix)
{
	return str_starts(text, prefix) && text[strlen(prefix)] && !strchr(text, '/') ? text + strlen(prefix)
										      : NULL;
}

int sides_take(struct call *call, struct side_source sides[SIDE_COUNT], struct error *error)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const char *source = call_take_parameter(call, names[side][0]);

		sides[side] =
			(struct side_source){ after_prefix(source, "session:"), after_prefix(source, "file:"),
					      call_take_parameter(call, names[side][1]),
					      call_take_parameter(call, names[side][2]) };
		if (!sides[side].session && !sides[side].file && !str_equal(source, "history"))
			return error_set(error, -EINVAL,
					 "bad %s='%.64s'; give session:ID, or history with %s and %s",
					 names[side][0], source, names[side][1], names[side][2]);
	}
	return 0;
}

bool sides_are_same(const struct side_source sides[SIDE_COUNT])
{
	const struct side_source *a = &sides[BEFORE], *b = &sides[AFTER];

	return str_equal(a->session ?: "", b->session ?: "") && str_equal(a->file ?: "", b->file ?: "") &&
	       str_equal(a->since, b->since) && str_equal(a->until, b->until);
}
