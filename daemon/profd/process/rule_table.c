#include "daemon/profd/process/rule_table.h"

/* For its entry in the map, and the allocator's header. */
#define PAGE_OVERHEAD (2 * sizeof(struct map_entry) + 16)

struct rule_range {
	const struct rule *rule;
	uint16_t first, last; /* within the page */
};

struct rule_page {
	size_t count;
	struct rule_range ranges[]; /* in order, and apart */
};

/* The index of the first range that ends at or after `within`. */
static size_t search(const struct rule_page *page, unsigned within)
{
	const struct rule_range *low = page->ranges;

	/* Without a branch on the comparison, which nothing could predict. */
	for (size_t count = page->count; count > 1; count -= count / 2)
		low += low[count / 2 - 1].last < within ? count / 2 : 0;
	return low - page->ranges + (low->last < within);
}

const struct rule *rule_table_find(const struct rule_table *table, uint64_t offset)
{
	const struct rule_page *page = map_get_ptr(&table->pages, offset / RULE_PAGE);
	size_t index = page ? search(page, offset % RULE_PAGE) : 0;

	if (!page || index == page->count || page->ranges[index].first > offset % RULE_PAGE)
		return NULL;
	return page->ranges[index].rule;
}

size_t rule_table_add(struct rule_table *table, uint64_t offset, struct rule_reach reach,
		      const struct rule *rule)
{
	if (rule_table_find(table, offset))
		return 0;

	struct rule_page *page = map_get_ptr(&table->pages, offset / RULE_PAGE);
	unsigned within = offset % RULE_PAGE;
	size_t count = page ? page->count : 0, index = page ? search(page, within) : 0;
	unsigned least = index ? page->ranges[index - 1].last + 1U : 0;
	unsigned most = index < count ? page->ranges[index].first - 1U : RULE_PAGE - 1;

	page = mem_resize(page, sizeof(*page) + (count + 1) * sizeof(*page->ranges), 1);
	page->count = count + 1;
	memmove(page->ranges + index + 1, page->ranges + index, (count - index) * sizeof(*page->ranges));
	page->ranges[index] = (struct rule_range){ rule, within - MIN(reach.before, within - least),
						   within + MIN(reach.after, most - within) };
	map_put_ptr(&table->pages, offset / RULE_PAGE, page);
	return sizeof(*page->ranges) + (count ? 0 : PAGE_OVERHEAD);
}

void rule_table_done(struct rule_table *table)
{
	MAP_EACH(entry, &table->pages)
		free(entry->pointer);
	map_done(&table->pages);
}
