#include "lib/render/shorten.h"

#include "lib/base/text.h"

#include <ctype.h>

#define ELLIPSIS ".."
#define ELLIPSIS_WIDTH (sizeof(ELLIPSIS) - 1)

/* wcwidth would make the layout depend on the locale of whoever renders it. */
static size_t code_width(uint32_t code)
{
	static const struct {
		uint32_t first, last, width;
	} ranges[] = {
		{ 0x300, 0x36f, 0 },	 { 0x1100, 0x115f, 2 }, { 0x200b, 0x200f, 0 },
		{ 0x2e80, 0xa4cf, 2 },	 { 0xac00, 0xd7a3, 2 }, { 0xf900, 0xfaff, 2 },
		{ 0xfe00, 0xfe0f, 0 },	 { 0xff00, 0xff60, 2 }, { 0x1f300, 0x1faff, 2 },
		{ 0x20000, 0x3fffd, 2 },
	};

	for (size_t i = 0; i < ARRAY_LEN(ranges) && code >= ranges[i].first; i++)
		if (code <= ranges[i].last)
			return ranges[i].width;
	return 1;
}

/* Moves past one character, and returns its width. */
static inline size_t step(const char **text)
{
	if ((uint8_t) * *text < 0x80) {
		++*text;
		return 1;
	}

	uint32_t code = 0;
	size_t len = text_decode(*text, &code);

	*text += MAX(len, 1);
	return code_width(code);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += step(&text);
	return width;
}

size_t text_fitting(const char *text, size_t width)
{
	const char *end = text;

	for (size_t used = 0; *end;) {
		const char *next = end;

		used += step(&next);
		if (used > width)
			break;
		end = next;
	}
	return end - text;
}

static void replace(struct buf *text, struct buf *by)
{
	buf_done(text);
	*text = *by;
}

/* Keeps `head` cells of the start and as much as fits of the end. */
static void cut_middle(struct buf *text, size_t head, size_t width)
{
	struct buf cut = { 0 };
	const char *tail = buf_str(text);

	for (size_t left = text_width(tail); *tail && head + ELLIPSIS_WIDTH + left > width;)
		left -= step(&tail);
	/* A path is cut at a slash if it can be. */
	tail = head ? tail : strchr(tail, '/') ?: tail;
	buf_add(&cut, text->data, text_fitting(buf_str(text), head));
	buf_printf(&cut, ELLIPSIS "%s", tail);
	replace(text, &cut);
}

/* The length of "operator<<" or one of its relatives, whose brackets come in no pairs. Otherwise 0. */
static size_t operator_length(const char *text)
{
	size_t len = strlen("operator");

	if (*text != 'o' || !str_starts(text, "operator"))
		return 0;
	return len + (str_starts(text + len, "()") ? 2 : strspn(text + len, "<>=-"));
}

/*
 * Empties each pair of brackets that lies within `keep` others. A pair that follows no name stays, as in
 * "<T as Trait>::f", "main.(*T).f" and "(anonymous namespace)::f".
 */
static void elide(struct buf *text, const char brackets[2], size_t keep)
{
	struct buf short_text = { 0 };
	const char stops[] = { brackets[0], brackets[1], 'o', '-', '\0' };
	size_t depth = 0;

	for (const char *at = buf_str(text); *at;) {
		size_t len = strcspn(at, stops) ?: operator_length(at) ?: str_starts(at, "->") ? 2 : 1;
		bool follows_name =
			at > text->data && (isalnum((unsigned char)at[-1]) || strchr("_>)] =<", at[-1]));
		bool opens = *at == brackets[0] && (depth || follows_name);

		depth -= *at == brackets[1] && depth;
		if (depth <= keep)
			buf_add(&short_text, at, len);
		if (opens && depth++ == keep && at[1] != brackets[1])
			buf_add_str(&short_text, ELLIPSIS);
		at += len;
	}
	if (depth)
		buf_done(&short_text);
	else
		replace(text, &short_text);
}

/* Drops outer namespaces and classes, as few as it takes, or else all of them. */
static void drop_scopes(struct buf *text, size_t width)
{
	const char *rest = NULL;
	size_t left = text_width(buf_str(text));
	int depth = 0;

	for (const char *at = buf_str(text); *at && !operator_length(at); left -= step(&at)) {
		depth += !!strchr("<({[", *at) - !!strchr(">)}]", *at);
		if (depth || !str_starts(at, "::") || strchr("{", at[2]))
			continue;
		rest = at + strlen("::");
		if (left - strlen("::") + ELLIPSIS_WIDTH <= width)
			break;
	}
	if (!rest)
		return;

	struct buf short_text = { 0 };

	buf_printf(&short_text, ELLIPSIS "%s", rest);
	replace(text, &short_text);
}

static void shorten_name(struct buf *text, size_t width)
{
	static const struct {
		const char *brackets;
		size_t keep;
	} steps[] = { { "<>", 1 }, { "()", 0 }, { "<>", 0 } };

	for (size_t i = 0; i < ARRAY_LEN(steps) && text_width(buf_str(text)) > width; i++)
		elide(text, steps[i].brackets, steps[i].keep);
	if (text_width(buf_str(text)) > width)
		drop_scopes(text, width);
}

void shorten(struct buf *text, enum column_type type, size_t width)
{
	size_t room = MAX(width, ELLIPSIS_WIDTH + 1) - ELLIPSIS_WIDTH;

	if (type == TYPE_NAME)
		shorten_name(text, width);
	if (text_width(buf_str(text)) <= room + ELLIPSIS_WIDTH)
		return;

	/*
	 * What has lost its scopes keeps its start. Other names, such as libc.so.6+0x27190, need both ends.
	 */
	bool keeps_both_ends = type == TYPE_NAME && !str_starts(buf_str(text), ELLIPSIS);

	cut_middle(text, type == TYPE_PATH ? 0 : keeps_both_ends ? room / 2 : room, room + ELLIPSIS_WIDTH);
}
