/*
 * Which instructions of each file a uprobe manager probes. A worker is asked once about a file, however many
 * processes map it. Each manager owns one cache.
 */
#pragma once

#include "daemon/profd/uprobe/links.h"
#include "daemon/profd/uprobe/uprobe_options.h"

enum point_set {
	FOR_OWNER,
	FOR_COMPANIONS, /* the owner's specs that have `is_companion` */
	FOR_LOADER,	/* where the exec gate holds the dynamic loader */
	POINT_SET_COUNT,
};

struct file_sites {
	uint64_t inode; /* the same for every path to it */
	bool is_done;
	point_list points[POINT_SET_COUNT];
};

struct site_cache;

/* `options` must outlive it. */
struct site_cache *site_cache_new(struct method *owner, const struct uprobe_manager_options *options,
				  bool with_loader);
/* Queries that are under way are dropped. */
void site_cache_free(struct site_cache *cache);

/*
 * The file must be open. The result lasts as long as the cache, and `is_done` at some later turn of the loop.
 */
const struct file_sites *site_cache_file(struct site_cache *cache, struct file *file);
/* Tells the user and the owner that the file could not be searched. */
void site_cache_report_unread(const struct site_cache *cache, const struct file *file, const char *cause);
/* Whether it is the dynamic loader, by its name. */
bool file_is_loader(const struct file *file);
