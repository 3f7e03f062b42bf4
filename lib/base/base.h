/* What every file uses: small macros, allocation, and release at the end of a scope. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define PROFD_VERSION "0.1.0"

/* clang and GCC each have their own way to say so. */
#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier) */
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) || \
	__has_feature(thread_sanitizer)
#define IS_SANITIZED
#endif

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_index, first_arg) __attribute__((format(printf, format_index, first_arg)))

#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Visits the index of each set bit, lowest first. */
#define BITS_EACH(index, mask)                                              \
	for (uint64_t index##_left = (mask), index = 0;                     \
	     index##_left && (index = __builtin_ctzll(index##_left), true); \
	     index##_left &= index##_left - 1)

/*
 * AUTO(thing_free) struct thing *thing = ...; frees it when the scope ends, given a DEFINE_AUTO beside the
 * destructor. AUTO_DONE(thing_done) does the same for a struct that is held by value.
 */
#define AUTO(destructor) __attribute__((cleanup(destructor##_auto), unused))
#define AUTO_DONE(destructor) __attribute__((cleanup(destructor)))
#define AUTO_FD __attribute__((cleanup(fd_close)))
#define DEFINE_AUTO(type, destructor)                      \
	static inline void destructor##_auto(type *object) \
	{                                                  \
		if (*object)                               \
			destructor(*object);               \
	}

/* Moves ownership out of a variable. */
#define take(pointer)                               \
	({                                          \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL;                   \
		taken_;                             \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void free_auto(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd unless it is negative, sets it to -1, and keeps errno. */
void fd_close(int *fd);

static inline bool str_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool str_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool str_ends(const char *text, const char *suffix);
/* Copies what fits, and always terminates. Returns false if it had to cut. */
bool str_copy(char *to, size_t size, const char *from);
/* Drops white space at both ends, in place. */
char *str_trim(char *text);
/* The length of the UTF-8 byte order mark that begins it, or 0. */
size_t str_bom_len(const char *text);
/* What follows the last slash. */
const char *path_base(const char *path);

/* These never return NULL: a program that is out of memory says so and exits with status 1. */
void *mem_zalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_dup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *str_dup(const char *text) __attribute__((returns_nonnull));
char *str_format(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));

#define NEW(type) ((type *)mem_zalloc(1, sizeof(type)))
