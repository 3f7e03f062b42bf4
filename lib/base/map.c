#include "lib/base/map.h"

uint64_t hash_secret[2];

/* Before main, and so before any thread or sandbox. */
__attribute__((constructor)) static void draw_secret(void)
{
	arc4random_buf(hash_secret, sizeof(hash_secret));
	hash_secret[1] |= 1;
}

void map_done(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

static void map_grow(struct map *map)
{
	struct map bigger = { .len = map->len, .cap = map->cap ? map->cap * 2 : 8 };

	bigger.slots = mem_zalloc(bigger.cap, sizeof(*bigger.slots));
	MAP_EACH(entry, map)
		*map_slot(&bigger, entry->key) = *entry;
	free(map->slots);
	*map = bigger;
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
	if (map->len >= map->cap - map->cap / 4)
		map_grow(map);

	struct map_entry *slot = map_slot(map, key);

	map->len += !slot->value;
	*slot = (struct map_entry){ .key = key, .value = value };
}

/* Later entries move back into the gap, so that no probe sequence is broken. */
static void map_vacate(struct map *map, size_t gap)
{
	size_t mask = map->cap - 1;

	for (size_t i = (gap + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - gap) & mask)) {
			map->slots[gap] = map->slots[i];
			gap = i;
		}
	}
	map->slots[gap].value = 0;
	map->len--;
}

void map_remove(struct map *map, uint64_t key)
{
	if (map_get(map, key))
		map_vacate(map, map_slot(map, key) - map->slots);
}

void map_remove_if(struct map *map, bool (*drop)(void *pointer, void *context), void *context)
{
	for (size_t i = 0; i < map->cap; i++)
		while (map->slots[i].value && drop(map->slots[i].pointer, context))
			map_vacate(map, i);
}

static uint64_t word_at(const void *data, size_t size, size_t offset)
{
	uint64_t word = 0;

	memcpy(&word, (const char *)data + offset, MIN(size - offset, sizeof(word)));
	return word;
}

uint64_t hash_bytes(const void *data, size_t size)
{
	uint64_t hash = hash_word(size), words[2];
	size_t i = 0;

	/* Copied stacks are hashed by the page, so a long input takes one multiplication for two words. */
	for (; size - i >= sizeof(words); i += sizeof(words)) {
		memcpy(words, (const char *)data + i, sizeof(words));
		hash = hash_multiply(words[0] ^ hash_secret[1], words[1] ^ hash_secret[0] ^ hash);
	}
	for (; i < size; i += sizeof(hash))
		hash = hash_word(hash ^ word_at(data, size, i));
	return hash;
}

uint64_t hash_stable(const void *data, size_t size)
{
	uint64_t hash = size;

	for (size_t i = 0; i < size; i += sizeof(hash)) {
		hash = (hash ^ word_at(data, size, i)) * 0xff51afd7ed558ccd;
		hash ^= hash >> 29;
	}
	return hash;
}
