/* What the libFuzzer targets share. Each fuzz_NAME.c is one program, which seeds.py seeds. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/profile/model.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                         \
	do {                                                       \
		if (!(condition)) {                                \
			fputs("not so: " #condition "\n", stderr); \
			abort();                                   \
		}                                                  \
	} while (0)

/* Up to `most` bytes of what is left, in memory of just that size, so that ASan sees a read past them. */
static inline struct cursor fuzz_take(struct cursor *input, size_t most)
{
	size_t size = MIN(most, cursor_left(input));

	return cursor_over(mem_dup(cursor_bytes(input, size) ?: "", size), size);
}

static inline void fuzz_release(struct cursor *taken)
{
	free((void *)taken->data);
}

/* Reads each string to its end. */
static inline void fuzz_check_lines(const struct source_line *lines, uint32_t depth)
{
	REQUIRE(depth <= MAX_INLINE_DEPTH);
	for (uint32_t i = 0; i < depth; i++)
		REQUIRE(strlen(lines[i].function) + strlen(lines[i].file) < SIZE_MAX / 2);
}
