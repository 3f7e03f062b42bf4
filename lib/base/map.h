/*
 * A hash map from 64-bit keys to non-zero 64-bit values or pointers. All zeroes is an empty one.
 *
 * Targets and clients choose many of the keys, so hashes depend on a secret that each program draws at its
 * start. No output may depend on them, or on the order of a map's entries.
 */
#pragma once

#include "lib/base/base.h"

struct map_entry {
	uint64_t key;
	union {
		uint64_t value; /* 0 marks a free slot */
		void *pointer;
	};
};

struct map {
	struct map_entry *slots;
	size_t len, cap;
};

void map_done(struct map *map);
/* Adds or replaces. */
void map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);

extern uint64_t hash_secret[2];

/* Both halves of the product, so that every bit of each factor reaches every bit of the result. */
static inline uint64_t hash_multiply(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The second round evens out what an unlucky secret leaves of a pattern in the keys. */
static inline uint64_t hash_word(uint64_t word)
{
	return hash_multiply(hash_multiply(word ^ hash_secret[0], hash_secret[1]), 0x9e3779b97f4a7c15);
}

static inline size_t map_home(const struct map *map, uint64_t key)
{
	return hash_word(key) & (map->cap - 1);
}

/* The slot that holds `key`, or the free one where it would go. The map must have slots. */
static inline struct map_entry *map_slot(const struct map *map, uint64_t key)
{
	size_t i = map_home(map, key);

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->cap - 1);
	return &map->slots[i];
}

/* Starts to fetch the slot where a search for `key` will begin. GCC would drop a call, as having no effect.
 */
__attribute__((always_inline)) static inline void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->len)
		__builtin_prefetch(&map->slots[map_home(map, key)]);
}

/* 0 if absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
	return map->len ? map_slot(map, key)->value : 0;
}

static inline void *map_get_ptr(const struct map *map, uint64_t key)
{
	return map->len ? map_slot(map, key)->pointer : NULL;
}

static inline void map_put_ptr(struct map *map, uint64_t key, void *pointer)
{
	map_put(map, key, (uintptr_t)pointer);
}

/* One key from two 32-bit numbers. */
static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* For keys. It differs from one run of a program to the next, so it must not be stored, sent or shown. */
uint64_t hash_bytes(const void *data, size_t size);
/* The same in every run. Anyone can make inputs that collide, so it is not for keys. */
uint64_t hash_stable(const void *data, size_t size);

/* `entry` points at each one in turn, in no order. Nothing may be added or removed meanwhile. */
#define MAP_EACH(entry, map)                                                                              \
	for (struct map_entry *entry = (map)->slots; entry && entry < (map)->slots + (map)->cap; entry++) \
		if (entry->value)

/* Removes each entry for which `drop` returns true. It may be asked twice about one that stays. */
void map_remove_if(struct map *map, bool (*drop)(void *pointer, void *context), void *context);
