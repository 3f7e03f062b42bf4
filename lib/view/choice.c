#include "lib/view/choice.h"

#include "lib/base/buf.h"

#include <strings.h>

int choice_find(const char *text, const char *what, const void *rows, size_t count, size_t size,
		struct error *error)
{
	AUTO_DONE(buf_done) struct buf choices = { 0 };
	AUTO(free) char *copy = str_dup(text);
	const char *wanted = str_trim(copy);

	for (size_t i = 0; i < count; i++) {
		const char *name = *(const char *const *)((const char *)rows + i * size);

		if (!name)
			break;
		if (strcasecmp(name, wanted) == 0)
			return i;
		buf_printf(&choices, "%s%s", i ? ", " : "", name);
	}
	return error_set(error, -EINVAL, "no %s '%.60s'; choose from %s", what, wanted, buf_str(&choices));
}

bool choice_has_extension(const char *path, const char *extensions)
{
	size_t path_len = strlen(path);

	for (size_t len; (len = strcspn(extensions, " ")); extensions += len + 1)
		if (path_len >= len && strncasecmp(path + path_len - len, extensions, len) == 0)
			return true;
	return false;
}

int choice_check_extension(const char *path, struct error *error)
{
	if (!path || !choice_has_extension(path, ".html .htm .svg .png .pdf .xlsx .gz .csv .xml "))
		return 0;
	return error_set(
		error, -EINVAL,
		"this command has no format for '%s'; see its help for the extensions, or name a format with -f",
		path);
}
