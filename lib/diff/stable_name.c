#include "lib/diff/stable_name.h"

#include <ctype.h>

#define HEX "0123456789abcdef"
#define DIGITS "0123456789"
#define RUST_HASH_LEN 16
#define LEAST_CRATE_HASH_LEN 12

/* The length of one suffix that a compiler gives to a copy or a part of a function, or 0. */
static size_t clone_suffix_length(const char *text)
{
	static const char *const words[] = { ".constprop",   ".isra",	    ".part",   ".cold",
					     ".lto_priv",    ".localalias", ".llvm",   ".__uniq",
					     ".specialized", ".argprom",    ".argelim" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		size_t len = strlen(words[i]);

		if (!str_starts(text, words[i]))
			continue;
		while (text[len] == '.' && isdigit((unsigned char)text[len + 1]))
			len += 1 + strspn(text + len + 1, DIGITS "ABCDEF");
		if (!text[len] || text[len] == '.')
			return len;
	}
	return 0;
}

/* The length of what should go at this place in a name, or 0. */
static size_t noise_length(const char *at)
{
	size_t len = 0;

	if (*at == '.') {
		for (size_t more; (more = clone_suffix_length(at + len));)
			len += more;
		return at[len] ? 0 : len;
	}
	if (str_starts(at, " [clone ."))
		return strcspn(at, "]") + !!strchr(at, ']');
	if (str_starts(at, "::h") && strspn(at + 3, HEX) == RUST_HASH_LEN &&
	    !isalnum((unsigned char)at[3 + RUST_HASH_LEN]))
		return 3 + RUST_HASH_LEN;
	len = *at == '[' ? strspn(at + 1, HEX) : 0;
	return len >= LEAST_CRATE_HASH_LEN && len <= RUST_HASH_LEN && at[1 + len] == ']' ? len + 2 : 0;
}

void stable_function_name(struct buf *out, const char *name)
{
	/* Looking ahead from every dot of an endless name would take quadratic time. */
	bool sane = strnlen(name, 16 * KIB) < 16 * KIB;

	for (const char *at = name; *at;) {
		size_t noise = at > name && sane ? noise_length(at) : 0;

		if (noise)
			at += noise;
		else
			buf_add_char(out, *at++);
	}
}

void stable_module_name(struct buf *out, const char *name)
{
	const char *library = strstr(name, ".so."), *end = library
								   ?: str_ends(name, ".so")
								      ? strrchr(name, '.')
								      : NULL;
	size_t len = end ? (size_t)(end - name) : strlen(name);
	const char *dash = memrchr(name, '-', len);

	if (dash && dash > name && strspn(dash + 1, HEX) == RUST_HASH_LEN &&
	    dash + 1 + RUST_HASH_LEN == name + len)
		len = dash - name;
	buf_add(out, name, len);
	buf_add_str(out, end ? ".so" : "");
}
