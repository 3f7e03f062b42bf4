/* Names come from other people's programs, and may hold any bytes. These keep them text. */
#pragma once

#include "lib/base/buf.h"

#include <stdarg.h>

/* Decodes one UTF-8 character, and returns its length: 0 at the end of the string or if it is invalid. */
size_t text_decode(const char *text, uint32_t *ret_code);
/* Whether it is a control character, a direction override, or one that XML forbids. */
bool text_steers_terminal(uint32_t code);
/* Appends `text` as valid UTF-8, with U+FFFD for each stray byte. */
void text_add_utf8(struct buf *out, const char *text);
/* Appends `text` with stray bytes, control characters and direction overrides spelt as \xNN. */
void text_add_printable(struct buf *out, const char *text);
/* The same for a formatted line, of which it takes the first 4 KiB. */
void text_vprintf(struct buf *out, const char *format, va_list args) PRINTF(2, 0);
