#include "lib/history/segment.h"

#include <stdio.h>

struct segment_name segment_name(const struct segment_row *segment, const char *suffix)
{
	struct segment_name name;

	snprintf(name.text, sizeof(name.text), "%08" PRIu64 "-%" PRIu64 "-%08" PRIx32 "-%" PRIu64 "%s",
		 segment->number, segment->wall_ns, segment->boot, segment->boot_ns, suffix);
	return name;
}

static uint64_t take_field(const char **at, int base)
{
	char *end;
	uint64_t value = strtoull(*at, &end, base);

	*at = end + (*end == '-');
	return MIN(value, (uint64_t)INT64_MAX);
}

bool segment_read_name(const char *name, const char *suffix, struct segment_row *ret)
{
	const char *at = name;

	*ret = (struct segment_row){ .number = take_field(&at, 10) };
	ret->wall_ns = take_field(&at, 10);
	ret->boot = take_field(&at, 16);
	ret->boot_ns = take_field(&at, 10);
	return str_equal(segment_name(ret, suffix).text, name);
}
