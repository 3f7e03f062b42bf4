#include "daemon/worker/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* A short symbol can stand for a name of any length. */
#define LONGEST_NAME (4 * KIB)

struct output {
	struct buf *text;
	jmp_buf full;
};

typedef int demangler_fn(const char *symbol, int options, demangle_callbackref add, void *context);

static void output_add(const char *text, size_t len, void *context)
{
	struct output *output = context;

	buf_add(output->text, text, len);
	if (output->text->len > LONGEST_NAME)
		longjmp(output->full, 1);
}

static bool demangle_with(demangler_fn *demangler, int options, const char *symbol, struct buf *out)
{
	struct output output = { .text = out };

	buf_truncate(out, 0);
	if (setjmp(output.full))
		return true;
	return demangler(symbol, DMGL_ANSI | options, output_add, &output);
}

/*
 * Rust goes first, because its older mangling is also valid C++. It needs the limit on recursion, since a
 * symbol can refer to itself. For C++ that limit refuses any symbol over 1,024 bytes, and the length alone
 * keeps the stack in bounds.
 */
static bool demangle(const char *symbol, struct buf *out)
{
	return demangle_with(rust_demangle_callback, 0, symbol, out) ||
	       demangle_with(cplus_demangle_v3_callback,
			     strlen(symbol) < 4 * LONGEST_NAME ? DMGL_NO_RECURSE_LIMIT : 0, symbol, out);
}

/* Whether the text after a dot is "cold", "isra.0" or the like. */
static bool is_copy_suffix(const char *text)
{
	static const char *const words[] = { "cold",	   "part", "isra",   "constprop",  "lto_priv",
					     "localalias", "llvm", "__uniq", "specialized" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (str_starts(text, words[i]) && strchr(".", text[strlen(words[i])]))
			return true;
	}
	return false;
}

static void drop_suffixes(char *symbol)
{
	*strchrnul(symbol + 1, '@') = '\0';
	for (char *dot = symbol; (dot = strchr(dot + 1, '.'));) {
		/* In Rust's older mangling, two dots separate the parts of a path. */
		if (dot[-1] != '.' && is_copy_suffix(dot + 1)) {
			*dot = '\0';
			return;
		}
	}
}

const char *symbol_demangle(const char *symbol, struct buf *out)
{
	AUTO(free) char *bare = str_dup(symbol);

	if (*bare)
		drop_suffixes(bare);
	if (*bare != '_' || !demangle(bare, out)) {
		buf_truncate(out, 0);
		buf_add_str(out, bare);
	}
	if (out->len > LONGEST_NAME) {
		buf_truncate(out, LONGEST_NAME - strlen("..."));
		buf_add_str(out, "...");
	}
	return buf_str(out);
}
