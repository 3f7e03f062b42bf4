#include "daemon/worker/elf/demangle.h"

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Fedora has it */
#endif
#include <setjmp.h>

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
static bool demangle_c_plus_plus(const char *symbol, int options, struct buf *out)
{
	options |= strlen(symbol) < 4 * LONGEST_NAME ? DMGL_NO_RECURSE_LIMIT : 0;
	return demangle_with(cplus_demangle_v3_callback, options, symbol, out);
}

static bool demangle(const char *symbol, struct buf *out)
{
	return demangle_with(rust_demangle_callback, 0, symbol, out) || demangle_c_plus_plus(symbol, 0, out);
}

/* Whether the text after a dot is "cold", "isra.0" or the like. */
static bool is_copy_suffix(const char *text)
{
	static const char *const words[] = { "cold",	   "part", "isra",   "constprop",  "lto_priv",
					     "localalias", "llvm", "__uniq", "specialized" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (str_starts(text, words[i]) && strchr(".@", text[strlen(words[i])]))
			return true;
	}
	return false;
}

size_t symbol_stem_length(const char *symbol)
{
	for (const char *at = symbol; *at && (at = strpbrk(at + 1, ".@"));) {
		/* In Rust's older mangling, two dots separate the parts of a path. */
		if (*at == '@' || (at[-1] != '.' && is_copy_suffix(at + 1)))
			return at - symbol;
	}
	return strlen(symbol);
}

static char *copy_stem(const char *symbol)
{
	char *stem = str_dup(symbol);

	stem[symbol_stem_length(symbol)] = '\0';
	return stem;
}

void name_cut(struct buf *name)
{
	if (name->len > LONGEST_NAME) {
		buf_truncate(name, LONGEST_NAME - strlen("..."));
		buf_add_str(name, "...");
	}
}

const char *symbol_demangle(const char *symbol, struct buf *out)
{
	AUTO(free) char *stem = copy_stem(symbol);

	if (*stem != '_' || !demangle(stem, out)) {
		buf_truncate(out, 0);
		buf_add_str(out, stem);
	}
	name_cut(out);
	return buf_str(out);
}

/* Where the last pair of round brackets begins, or NULL. */
static const char *find_parameters(const char *text)
{
	const char *at = strrchr(text, ')');

	for (int depth = 0; at && at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return at;
	}
	return NULL;
}

enum symbol_kind symbol_signature(const char *symbol, struct buf *out)
{
	AUTO(free) char *stem = copy_stem(symbol);
	AUTO_DONE(buf_done) struct buf whole = { 0 };

	buf_truncate(out, 0);
	if (*stem == '_' && demangle_with(rust_demangle_callback, 0, stem, &whole))
		return strstr(buf_str(&whole), "{{closure}}") ? SYMBOL_AMBIGUOUS : SYMBOL_RUST;
	if (*stem != '_' || !demangle_c_plus_plus(stem, DMGL_PARAMS | DMGL_RET_DROP, &whole))
		return SYMBOL_OF_C;
	if (whole.len > LONGEST_NAME)
		return SYMBOL_AMBIGUOUS;
	buf_add_str(out, find_parameters(buf_str(&whole)) ?: "");
	return SYMBOL_OF_C;
}
