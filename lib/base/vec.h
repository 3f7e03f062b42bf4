/* A growable array of any type. All zeroes is an empty one. */
#pragma once

#include "lib/base/base.h"

#define VEC(type)                \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}

static inline void *vec_grow(void *items, size_t *cap, size_t needed, size_t item_size)
{
	if (items && needed <= *cap)
		return items;
	*cap = MAX(needed, *cap + *cap / 2 + 4);
	return mem_resize(items, *cap, item_size);
}

/* Makes room for `count` items in all. */
#define vec_reserve(vec, count) ((vec)->at = vec_grow((vec)->at, &(vec)->cap, (count), sizeof(*(vec)->at)))

/* Appends a value, and returns its address, which holds until the vector next grows. */
#define vec_push(vec, ...)                                \
	({                                                \
		typeof(*(vec)->at) pushed_ = __VA_ARGS__; \
		vec_reserve(vec, (vec)->len + 1);         \
		(vec)->at[(vec)->len] = pushed_;          \
		&(vec)->at[(vec)->len++];                 \
	})

/* Removes `count` items from `index` on, and keeps the order of the rest. */
#define vec_remove(vec, index, count)                                            \
	do {                                                                     \
		size_t index_ = (index), count_ = (count);                       \
		(vec)->len -= count_;                                            \
		if (count_)                                                      \
			memmove((vec)->at + index_, (vec)->at + index_ + count_, \
				((vec)->len - index_) * sizeof(*(vec)->at));     \
	} while (0)

/* Inserts `count` items at the start. */
#define vec_prepend(vec, items, count)                                                   \
	do {                                                                             \
		size_t count_ = (count);                                                 \
		if (!count_)                                                             \
			break;                                                           \
		vec_reserve(vec, (vec)->len + count_);                                   \
		memmove((vec)->at + count_, (vec)->at, (vec)->len * sizeof(*(vec)->at)); \
		memcpy((vec)->at, items, count_ * sizeof(*(vec)->at));                   \
		(vec)->len += count_;                                                    \
	} while (0)

#define vec_sort(vec, compare)                                                     \
	do {                                                                       \
		if ((vec)->len > 1)                                                \
			qsort((vec)->at, (vec)->len, sizeof(*(vec)->at), compare); \
	} while (0)

/* In a vector that is sorted by `field`, how many items have at most `value` there. */
#define vec_count_up_to(vec, field, value)                          \
	({                                                          \
		size_t low_ = 0;                                    \
		for (size_t high_ = (vec)->len; low_ < high_;) {    \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->at[middle_].field <= (value))    \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_;                                               \
	})

/* `item` points at each element in turn. The vector must not grow meanwhile. */
#define VEC_EACH(item, vec) \
	for (typeof(*(vec)->at) *item = (vec)->at; item && item < (vec)->at + (vec)->len; item++)

/* Frees the array and leaves the vector empty. Takes any VEC, also through AUTO_DONE. */
static inline void vec_done(void *vec)
{
	VEC(void) any;

	memcpy(&any, vec, sizeof(any));
	free(any.at);
	memset(vec, 0, sizeof(any));
}
