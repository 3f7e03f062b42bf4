/* What people type for a time, a length of time, a size or a number. */
#include "lib/base/clock.h"
#include "lib/base/moment.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = str_format("%.*s", (int)size, size ? (const char *)data : "");
	AUTO_DONE(buf_done) struct buf printable = { 0 };
	const uint64_t now = 1800000000 * SECOND;
	uint64_t value = 0;
	bool flag;

	moment_parse(text, (struct reckoning){ now, now - HOUR }, &value);
	moment_is_calendar(text);
	parse_duration(text, &value);
	parse_size(text, &value);
	parse_bool(text, &flag);
	REQUIRE(parse_uint(text, 5, 500, &value) || (value >= 5 && value <= 500));
	text_add_printable(&printable, text);
	REQUIRE(!strpbrk(buf_str(&printable), "\033\n\r"));
	return 0;
}
