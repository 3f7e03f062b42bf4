/*
 * Reads bytes that came from outside. A read past the end returns zero or "" and fails the cursor for good,
 * so a parser may read a whole record and check once.
 */
#pragma once

#include "lib/base/base.h"

#include <endian.h>

struct cursor {
	const uint8_t *data;
	size_t size;
	size_t offset; /* after a failure, where it happened */
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .data = data, .size = size };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->failed ? 0 : c->size - c->offset;
}

/* The next `size` bytes, or NULL. */
static inline const void *cursor_bytes(struct cursor *c, size_t size)
{
	if (c->failed || size > cursor_left(c) || !c->data) {
		c->failed = true;
		return NULL;
	}
	c->offset += size;
	return c->data + c->offset - size;
}

/* A little-endian number of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *c, size_t size)
{
	const uint8_t *bytes = cursor_bytes(c, size);
	uint64_t value = 0;

	for (size_t i = 0; bytes && i < size; i++)
		value |= (uint64_t)bytes[i] << (8 * i);
	return value;
}

static inline uint64_t cursor_varint(struct cursor *c)
{
	uint64_t value = 0;
	uint32_t word = UINT32_MAX;

	if (cursor_left(c) >= sizeof(word))
		memcpy(&word, c->data + c->offset, sizeof(word));

	/* Most are short, but of a length that no branch could predict. */
	uint32_t last_bytes = ~le32toh(word) & 0x80808080;

	if (last_bytes) {
		word = le32toh(word) & (last_bytes ^ (last_bytes - 1));
		c->offset += __builtin_ctz(last_bytes) / 8 + 1;
		return (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000) |
		       (word >> 3 & 0xfe00000);
	}
	for (unsigned shift = 0; shift < 64 && cursor_left(c); shift += 7) {
		uint8_t byte = c->data[c->offset++];

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	c->failed = true;
	return 0;
}

/* A varint that must be less than `limit`, such as an index. */
static inline uint64_t cursor_below(struct cursor *c, uint64_t limit)
{
	uint64_t value = cursor_varint(c);

	c->failed |= value >= limit;
	return c->failed ? 0 : value;
}

static inline int64_t cursor_signed(struct cursor *c)
{
	uint64_t value = cursor_varint(c);

	return (int64_t)((value >> 1) ^ -(value & 1));
}

/* Text up to its NUL, in place. */
static inline const char *cursor_cstr(struct cursor *c)
{
	size_t left = cursor_left(c);
	const char *text = cursor_bytes(c, left ? strnlen((const char *)c->data + c->offset, left) + 1 : 1);

	return text ? text : "";
}
