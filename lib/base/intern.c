#include "lib/base/intern.h"

void intern_done(struct intern *table)
{
	VEC_EACH(item, &table->items)
		free(item->data);
	vec_done(&table->items);
	map_done(&table->by_hash);
}

uint32_t intern_add(struct intern *table, const void *data, size_t size)
{
	uint64_t key = hash_bytes(data, size);

	/* Two strings with one hash take consecutive keys. */
	for (uint64_t found; (found = map_get(&table->by_hash, key)); key++) {
		const struct interned *item = &table->items.at[found - 1];

		if (item->size == size && (!size || memcmp(item->data, data, size) == 0))
			return found - 1;
	}

	char *copy = mem_resize(NULL, size + 1, 1);

	if (size)
		memcpy(copy, data, size);
	copy[size] = '\0';
	vec_push(&table->items, (struct interned){ copy, size });
	map_put(&table->by_hash, key, table->items.len);
	return table->items.len - 1;
}
