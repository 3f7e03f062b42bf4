#include "lib/base/moment.h"

#include "lib/base/clock.h"
#include "lib/base/parse.h"

#include <ctype.h>
#include <strings.h>

uint64_t moment_shift(uint64_t time, int64_t by_ns)
{
	return by_ns < 0 ? time - MIN(time, -(uint64_t)by_ns) : MIN(time + by_ns, (uint64_t)INT64_MAX);
}

static bool take_word(const char **at, const char *word)
{
	bool found = strncasecmp(*at, word, strlen(word)) == 0;

	*at += found ? strlen(word) : 0;
	return found;
}

static bool take_number(const char **at, size_t most_digits, int max, int *ret)
{
	const char *start = *at;

	for (*ret = 0; isdigit((unsigned char)**at) && *at < start + most_digits; ++*at)
		*ret = *ret * 10 + (**at - '0');
	return *at > start && *ret <= max;
}

static uint64_t take_fraction(const char **at)
{
	uint64_t ns = 0;

	if ((**at != '.' && **at != ',') || !isdigit((unsigned char)(*at)[1]))
		return 0;
	++*at;
	for (uint64_t place = SECOND / 10; isdigit((unsigned char)**at); ++*at, place /= 10)
		ns += (**at - '0') * place;
	return ns;
}

static void set_day(struct tm *day, uint64_t wall_ns, int days_on)
{
	localtime_r(&(time_t){ wall_ns / SECOND }, day);
	*day = (struct tm){ .tm_year = day->tm_year,
			    .tm_mon = day->tm_mon,
			    .tm_mday = day->tm_mday + days_on };
}

/* Leaves everything as it was if there is none. */
static bool take_day(const char **text, uint64_t now, struct tm *day)
{
	static const char *const words[] = { "yesterday", "today", "tomorrow" };
	const char *at = *text;
	int year, month, date;

	for (int i = 0; i < (int)ARRAY_LEN(words); i++) {
		if (take_word(text, words[i])) {
			set_day(day, now, i - 1);
			return true;
		}
	}
	if (!take_number(&at, 4, 2261, &year) || year < 1970 || !take_word(&at, "-") ||
	    !take_number(&at, 2, 12, &month) || !month || !take_word(&at, "-") ||
	    !take_number(&at, 2, 31, &date))
		return false;

	struct tm checked = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = date };

	/* This turns the 30th of February into a day of March. */
	timegm(&checked);
	if (checked.tm_mday != date)
		return false;
	*day = checked;
	*text = at;
	return true;
}

static bool take_time_of_day(const char **at, struct tm *day, uint64_t *ret_fraction)
{
	if (!take_number(at, 2, 23, &day->tm_hour) || !take_word(at, ":") ||
	    !take_number(at, 2, 59, &day->tm_min))
		return false;
	if (!take_word(at, ":"))
		return true;
	if (!take_number(at, 2, 60, &day->tm_sec))
		return false;
	*ret_fraction = take_fraction(at);
	return true;
}

static bool take_zone(const char **at, int *ret_seconds_east)
{
	int sign = **at == '-' ? -1 : 1, hours = 0, minutes = 0;

	if (!take_word(at, "UTC") && !take_word(at, "Z")) {
		if ((!take_word(at, "+") && !take_word(at, "-")) || !take_number(at, 2, 14, &hours))
			return false;
		take_word(at, ":");
		if (**at && !take_number(at, 2, 59, &minutes))
			return false;
	}
	*ret_seconds_east = sign * (hours * 60 + minutes) * 60;
	return true;
}

static int parse_calendar(const char *at, struct reckoning reckoning, uint64_t *ret_ns)
{
	struct tm day;
	uint64_t fraction = 0;
	int east = 0;

	set_day(&day, reckoning.end, 0);

	bool has_day = take_day(&at, reckoning.now, &day);

	at += has_day && toupper((unsigned char)*at) == 'T' ? 1 : strspn(at, " ");
	if ((!has_day || isdigit((unsigned char)*at)) && !take_time_of_day(&at, &day, &fraction))
		return -EINVAL;
	at += strspn(at, " ");

	bool has_zone = *at;

	if (has_zone && (!take_zone(&at, &east) || *at))
		return -EINVAL;
	day.tm_isdst = -1;

	time_t seconds = has_zone ? timegm(&day) - east : mktime(&day);

	*ret_ns = MAX(seconds, 0) * SECOND + fraction;
	return 0;
}

static int parse_epoch(const char *at, uint64_t *ret_ns)
{
	char *end;
	uint64_t seconds = strtoull(at, &end, 10);

	if (!isdigit((unsigned char)*at) || seconds >= INT64_MAX / SECOND)
		return -EINVAL;
	at = end;
	*ret_ns = seconds * SECOND + take_fraction(&at);
	return *at ? -EINVAL : 0;
}

static int parse_relative(char *text, uint64_t end, uint64_t *ret_ns)
{
	size_t len = strlen(text);
	uint64_t length = 0;

	if (len > strlen(" ago") && strcasecmp(text + len - strlen(" ago"), " ago") == 0)
		text[len - strlen(" ago")] = '\0';
	if (strcasecmp(text, "now") != 0 && parse_duration(text + (*text == '-' || *text == '+'), &length))
		return -EINVAL;
	*ret_ns = moment_shift(end, *text == '+' ? (int64_t)length : -(int64_t)length);
	return 0;
}

int moment_parse(const char *text, struct reckoning reckoning, uint64_t *ret_ns)
{
	AUTO(free) char *copy = str_dup(text);
	char *trimmed = str_trim(copy);

	if (*trimmed == '@')
		return parse_epoch(trimmed + 1, ret_ns);
	return parse_calendar(trimmed, reckoning, ret_ns) ? parse_relative(trimmed, reckoning.end, ret_ns)
							  : 0;
}

bool moment_is_calendar(const char *text)
{
	AUTO(free) char *copy = str_dup(text);
	uint64_t ignored;

	return parse_calendar(str_trim(copy), (struct reckoning){ 0 }, &ignored) == 0;
}

char *moment_spell(uint64_t wall_ns)
{
	return str_format("@%" PRIu64 ".%09" PRIu64, wall_ns / SECOND, wall_ns % SECOND);
}
