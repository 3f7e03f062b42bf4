#include "lib/base/text.h"

#include <stdio.h>

size_t text_decode(const char *text, uint32_t *ret_code)
{
	static const uint32_t least[] = { 0, 1, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	size_t len = bytes[0] < 0x80   ? 1
		     : bytes[0] < 0xc0 ? 0
		     : bytes[0] < 0xe0 ? 2
		     : bytes[0] < 0xf0 ? 3
				       : 4;

	if (!len || bytes[0] > 0xf4)
		return 0;

	uint32_t code = len == 1 ? bytes[0] : bytes[0] & (0x7f >> len);

	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < least[len] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	*ret_code = code;
	return len;
}

void text_add_utf8(struct buf *out, const char *text)
{
	while (*text) {
		uint32_t code;
		size_t len = text_decode(text, &code);

		if (len)
			buf_add(out, text, len);
		else
			buf_add_str(out, "\xef\xbf\xbd");
		text += MAX(len, 1);
	}
}

bool text_steers_terminal(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

void text_add_printable(struct buf *out, const char *text)
{
	while (*text) {
		uint32_t code;
		size_t len = text_decode(text, &code);

		if (len && !text_steers_terminal(code)) {
			buf_add(out, text, len);
			text += len;
		} else {
			buf_printf(out, "\\x%02x", (uint8_t)*text++);
		}
	}
}

void text_vprintf(struct buf *out, const char *format, va_list args)
{
	char text[4 * KIB];

	vsnprintf(text, sizeof(text), format, args);
	text_add_printable(out, text);
}
