#include "lib/base/url.h"

#include <ctype.h>

void url_add_escaped(struct buf *url, const char *text)
{
	for (; *text; text++) {
		if (isalnum((unsigned char)*text))
			buf_add_char(url, *text);
		else
			buf_printf(url, "%%%02X", (unsigned char)*text);
	}
}
