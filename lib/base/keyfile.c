#include "lib/base/keyfile.h"

#include <ctype.h>
#include <ini.h>

#define MAX_LINE 8192

struct parse {
	const struct keyfile *file;
	char *rest;
	int line;
	bool failed;
	struct error cause;
};

/* A comment begins with # or ; after a space. Unlike inih, this looks for it only outside quotes. */
static char *drop_comment(char *value)
{
	for (char *at = value; *at; at++) {
		char *closing = strchr("\"'", *at) ? strchr(at + 1, *at) : NULL;

		if (*at == '\\' && at[1]) {
			at++;
		} else if (closing) {
			at = closing;
		} else if (strchr("#;", *at) && (at == value || isspace((unsigned char)at[-1]))) {
			*at = '\0';
			break;
		}
	}
	return str_trim(value);
}

/* inih's reader. Lines lose their indentation here, or inih would take them for continuations. */
static char *next_line(char *line, int size, void *context)
{
	struct parse *p = context;

	if (!*p->rest || p->failed)
		return NULL;

	char *text = p->rest, *end = text + strcspn(text, "\r\n");

	p->rest = end + (str_starts(end, "\r\n") ? 2 : *end != '\0');
	*end = '\0';
	p->line++;
	text = str_trim(text);

	/* inih would silently drop what follows a heading. */
	char *bracket = *text == '[' ? strchr(text, ']') : NULL;

	if (bracket && *drop_comment(bracket + 1))
		error_format(&p->cause, "text follows the heading; put it on a line of its own");
	else if (!str_copy(line, size, text))
		error_format(&p->cause, "it is longer than %d bytes; shorten it", size - 1);
	else
		return line;
	p->failed = true;
	return NULL;
}

char *keyfile_unquote(char *value)
{
	size_t len = strlen(value);

	if (len < 2 || !strchr("\"'", value[0]) || value[len - 1] != value[0])
		return value;
	value[len - 1] = '\0';
	return value + 1;
}

static int take_line(struct parse *p, const char *section, const char *key, const char *typed)
{
	AUTO(free) char *spelt = str_dup(key), *value = str_dup(typed), *heading = str_dup(section);
	char *name = str_trim(spelt);

	for (char *c = name; *c; c++)
		*c = *c == '_' || *c == ' ' ? '-' : tolower((unsigned char)*c);
	return p->file->apply(str_trim(heading), name, drop_comment(value), p->file->context, &p->cause);
}

static int on_key(void *context, const char *section, const char *key, const char *value)
{
	struct parse *p = context;

	p->failed = take_line(p, section, key, value) != 0;
	return !p->failed;
}

int keyfile_parse(const struct keyfile *file, char *text, size_t size, struct error *error)
{
	struct parse p = { .file = file, .rest = text + str_bom_len(text) };

	if (strlen(text) != size)
		return error_set(error, -EINVAL, "'%s' is not plain text; save it as UTF-8", file->path);

	/* Debian's inih takes its options from these variables. */
	ini_max_line = MAX_LINE;
	ini_allow_inline_comments = false;
	ini_allow_multiline = false;
	ini_stop_on_first_error = true;

	int bad_line = ini_parse_stream(next_line, &p, on_key, &p);

	if (p.failed)
		return error_set(error, -EINVAL, "%s line %d: %s", file->path, p.line, p.cause.text);
	if (bad_line)
		return error_set(error, -EINVAL,
				 "%s line %d cannot be read; write it as 'key = value', or start it with #",
				 file->path, bad_line);
	return 0;
}
