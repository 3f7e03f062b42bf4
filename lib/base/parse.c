#include "lib/base/parse.h"

#include "lib/base/clock.h"

#include <ctype.h>
#include <strings.h>

#define SPACES " \t\r\n"

struct unit {
	const char *names; /* each between spaces */
	uint64_t scale;
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, SPACES);
}

/* Takes the word at *text, and finds it among the units. The end of the text is the name "-". */
static int parse_unit(const char **text, const struct unit *units, uint64_t *ret_scale)
{
	const char *word = skip_spaces(*text);
	size_t len = 0;

	while (isalnum((unsigned char)word[len]) && (!len || isalpha((unsigned char)word[len])))
		len++;
	if (!len && *word)
		return -EINVAL;
	*text = skip_spaces(word + len);

	AUTO(free) char *spaced = len ? str_format(" %.*s ", (int)len, word) : str_dup(" - ");

	for (; units->names; units++) {
		if (strcasestr(units->names, spaced)) {
			*ret_scale = units->scale;
			return 0;
		}
	}
	return -EINVAL;
}

static int parse_digits(const char **text, uint64_t *ret)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return -EINVAL;
	errno = 0;
	*ret = strtoull(*text, &end, 10);
	*text = end;
	return errno ? -ERANGE : 0;
}

/* Takes a decimal number and its unit, and adds their product to *total. */
static int parse_quantity(const char **text, const struct unit *units, uint64_t *total)
{
	uint64_t whole = 0, scale;
	double fraction = 0, place = 1;
	int err = **text == '.' ? 0 : parse_digits(text, &whole);

	if (err)
		return err;
	if (**text == '.' && !isdigit((unsigned char)*++*text))
		return -EINVAL;
	for (; isdigit((unsigned char)**text); ++*text) {
		place /= 10;
		fraction += (**text - '0') * place;
	}
	if (parse_unit(text, units, &scale))
		return -EINVAL;
	if (__builtin_mul_overflow(whole, scale, &whole) || __builtin_add_overflow(*total, whole, total) ||
	    __builtin_add_overflow(*total, (uint64_t)(fraction * scale + 0.4999), total) ||
	    *total > INT64_MAX)
		return -ERANGE;
	return 0;
}

int parse_uint(const char *text, uint64_t min, uint64_t max, uint64_t *ret)
{
	uint64_t value;

	text = skip_spaces(text);

	int err = parse_digits(&text, &value);

	if (err || *skip_spaces(text))
		return err ?: -EINVAL;
	if (value < min || value > max)
		return -ERANGE;
	*ret = value;
	return 0;
}

int parse_duration(const char *text, uint64_t *ret_ns)
{
	static const struct unit units[] = {
		{ " ns ", 1 },
		{ " us usec ", MICROSECOND },
		{ " ms msec ", MILLISECOND },
		{ " - s sec second seconds ", SECOND },
		{ " m min minute minutes ", MINUTE },
		{ " h hr hour hours ", HOUR },
		{ " d day days ", 24 * HOUR },
		{ " w week weeks ", 7 * (24 * HOUR) },
		{ 0 },
	};
	const char *start = text = skip_spaces(text);
	uint64_t total = 0;

	do {
		/* The end of "1h30" could be minutes or seconds. */
		if (text != start && !text[strspn(text, "0123456789." SPACES)])
			return -EINVAL;

		int err = parse_quantity(&text, units, &total);

		if (err)
			return err;
	} while (*text);
	*ret_ns = total;
	return 0;
}

int parse_size(const char *text, uint64_t *ret_bytes)
{
	static const struct unit units[] = {
		{ " - b ", 1 },
		{ " k kb kib ", KIB },
		{ " m mb mib ", MIB },
		{ " g gb gib ", KIB * MIB },
		{ " t tb tib ", MIB * MIB },
		{ 0 },
	};
	uint64_t total = 0;

	text = skip_spaces(text);

	int err = parse_quantity(&text, units, &total);

	if (err || *text)
		return err ?: -EINVAL;
	*ret_bytes = total;
	return 0;
}

int parse_bool(const char *text, bool *ret)
{
	static const struct unit words[] = { { " yes true on 1 ", true },
					     { " no false off 0 ", false },
					     { 0 } };
	uint64_t value;

	if (parse_unit(&text, words, &value) || *text)
		return -EINVAL;
	*ret = value;
	return 0;
}
