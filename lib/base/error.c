#include "lib/base/error.h"

#include "lib/base/text.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, const char *format, ...)
{
	struct error formatted; /* the old text may be an argument */
	va_list args;

	va_start(args, format);
	vsnprintf(formatted.text, sizeof(formatted.text), format, args);
	va_end(args);
	*error = formatted;
}

void log_line(const char *format, ...)
{
	AUTO_DONE(buf_done) struct buf line = { 0 };
	va_list args;

	va_start(args, format);
	text_vprintf(&line, format, args);
	va_end(args);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, buf_str(&line));
}
