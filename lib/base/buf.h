/* A growable string of bytes. All zeroes is an empty one. A NUL follows whatever has been added. */
#pragma once

#include "lib/base/base.h"

struct buf {
	char *data;
	size_t len, cap;
};

void buf_done(struct buf *buf);
/* Shortens it to `len` bytes, and keeps the memory. */
void buf_truncate(struct buf *buf, size_t len);
/* Appends `size` bytes for the caller to fill. */
void *buf_extend(struct buf *buf, size_t size);

void buf_add(struct buf *buf, const void *data, size_t size);
void buf_add_char(struct buf *buf, char c);
void buf_add_str(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);

/* The encodings that a cursor reads: LEB128, zigzag LEB128, and text with its NUL. */
void buf_add_varint(struct buf *buf, uint64_t value);
void buf_add_signed(struct buf *buf, int64_t value);
void buf_add_cstr(struct buf *buf, const char *text);

/* The contents as a string, never NULL. */
static inline const char *buf_str(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}
