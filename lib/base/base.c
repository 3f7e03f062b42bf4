#include "lib/base/base.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

bool str_ends(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && str_equal(text + len - suffix_len, suffix);
}

bool str_copy(char *to, size_t size, const char *from)
{
	size_t len = strnlen(from, size), kept = MIN(len, size - 1);

	memcpy(to, from, kept);
	to[kept] = '\0';
	return kept == len;
}

char *str_trim(char *text)
{
	/* Text that was pasted from a web page has no-break spaces. */
	static const char no_break[] = "\xc2\xa0";

	while (isspace((unsigned char)*text) || str_starts(text, no_break))
		text += str_starts(text, no_break) ? 2 : 1;
	for (size_t len = strlen(text); len; text[len] = '\0') {
		if (len >= 2 && str_equal(text + len - 2, no_break))
			len -= 2;
		else if (isspace((unsigned char)text[len - 1]))
			len--;
		else
			break;
	}
	return text;
}

size_t str_bom_len(const char *text)
{
	return str_starts(text, "\xef\xbb\xbf") ? 3 : 0;
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static void *allocated(void *memory)
{
	if (!memory) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		_exit(1);
	}
	return memory;
}

void *mem_zalloc(size_t count, size_t size)
{
	return allocated(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *memory, size_t count, size_t size)
{
	return allocated(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *mem_dup(const void *memory, size_t size)
{
	void *copy = mem_resize(NULL, size, 1);

	return size ? memcpy(copy, memory, size) : copy;
}

char *str_dup(const char *text)
{
	return allocated(strdup(text));
}

char *str_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int len = vasprintf(&text, format, args);
	va_end(args);
	return allocated(len < 0 ? NULL : text);
}
