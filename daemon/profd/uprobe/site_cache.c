#include "daemon/profd/uprobe/site_cache.h"

#include "bpf/method/uprobe.h"
#include "daemon/profd/collector/method.h"
#include "lib/base/clock.h"
#include "lib/symbols/find_probe_sites.h"

#include <fcntl.h>
#include <fnmatch.h>

static const struct probe_spec loader_spec = { SPEC_NAME, "_dl_debug_state", .module = "ld-*" };

struct site_cache {
	struct method *owner;
	const struct uprobe_manager_options *options;
	bool with_loader;
	struct pool *own_workers; /* at high priority, because held threads wait for them */
	struct map files;	  /* by identity */
	LIST_HEAD(, query) queries;
};

struct query {
	struct job job;
	struct site_cache *cache; /* NULL once it has gone */
	struct file_sites *file_sites;
	struct file *file;
	struct probe_spec specs[MAX_PROBE_SPECS]; /* those that are for this file, with texts of its own */
	uint8_t numbers[MAX_PROBE_SPECS];	  /* the index of each among the manager's specs */
	size_t count;
	uint64_t loader_bit;
	int err;
	struct error error;
	struct probe_sites sites;
	LIST_ENTRY(query) link;
};

struct site_cache *site_cache_new(struct method *owner, const struct uprobe_manager_options *options,
				  bool with_loader)
{
	struct site_cache *cache = NEW(struct site_cache);

	*cache = (struct site_cache){ .owner = owner, .options = options, .with_loader = with_loader };
	for (size_t i = 0; i < options->spec_count && !cache->own_workers; i++)
		if (with_loader || options->specs[i].kind != SPEC_USDT)
			cache->own_workers = pool_new(&(struct pool_options){
				.max_threads = 3,
				.patience_ns = 500 * MILLISECOND,
				.with_symbols = true,
				.symbols = { .search_path = method_symbol_path(owner) },
				.nice = URGENT_NICE });
	return cache;
}

void site_cache_free(struct site_cache *cache)
{
	struct query *query;

	if (!cache)
		return;
	LIST_FOREACH(query, &cache->queries, link)
		query->cache = NULL;
	pool_free(cache->own_workers);
	MAP_EACH(entry, &cache->files) {
		struct file_sites *file_sites = entry->pointer;

		for (size_t set = 0; set < POINT_SET_COUNT; set++)
			vec_done(&file_sites->points[set]);
		free(file_sites);
	}
	map_done(&cache->files);
	free(cache);
}

/* A path, a file's name, a glob, or a library's name without the end of its version. */
static bool is_for_file(const struct probe_spec *spec, const struct file *file)
{
	const char *module = spec->module, *name = path_base(file->source.path);

	if (!module || fnmatch(module, strchr(module, '/') ? file->source.path : name, 0) == 0)
		return true;
	return str_starts(name, module) && strchr(".-", name[strlen(module)]);
}

bool file_is_loader(const struct file *file)
{
	return is_for_file(&loader_spec, file);
}

static uint64_t usual_cookie(const struct query *query, const struct probe_site *sites, size_t count)
{
	uint64_t specs = query->sites.probe_targets.at[sites->probe_target].specs;
	unsigned roles = 0;

	for (size_t i = 0; i < count; i++)
		roles |= sites[i].roles;
	return COOKIE(query->cache->options->specs[__builtin_ctzll(specs)].cookie, roles);
}

/* Moves the loader's site to its own set, and renumbers each target's specs as the manager has them. */
static void separate_loader(struct query *query)
{
	struct probe_sites *found = &query->sites;
	size_t kept = 0;

	VEC_EACH(site, &found->places) {
		uint64_t specs = found->probe_targets.at[site->probe_target].specs;

		if (specs & query->loader_bit && site->roles & PLACE_ENTRY)
			vec_push(&query->file_sites->points[FOR_LOADER],
				 (struct probe_point){ .offset = site->offset });
		if (specs & ~query->loader_bit)
			found->places.at[kept++] = *site;
	}
	found->places.len = kept;
	VEC_EACH(probe_target, &found->probe_targets) {
		uint64_t asked = probe_target->specs & ~query->loader_bit;

		probe_target->specs = 0;
		BITS_EACH(i, asked)
			probe_target->specs |= UINT64_C(1) << query->numbers[i];
	}
}

static enum point_set set_of(const struct query *query, const struct probe_site *sites, size_t count)
{
	for (size_t i = 0; i < count; i++)
		BITS_EACH(spec, query->sites.probe_targets.at[sites[i].probe_target].specs)
			if (!query->cache->options->specs[spec].is_companion)
				return FOR_OWNER;
	return FOR_COMPANIONS;
}

static void take_answer(struct query *query)
{
	struct method *owner = query->cache->owner;
	const struct uprobe_manager_options *options = query->cache->options;
	const struct probe_sites *found = &query->sites;

	separate_loader(query);
	if (found->probe_targets.len && options->found)
		options->found(owner, query->file, found);
	for (size_t i = 0, count; i < found->places.len; i += count) {
		const struct probe_site *first = &found->places.at[i];

		for (count = 1; i + count < found->places.len && first[count].offset == first->offset;)
			count++;
		vec_push(&query->file_sites->points[set_of(query, first, count)],
			 (struct probe_point){ first->offset, first->semaphore,
					       options->cookie ? options->cookie(owner, first, count)
							       : usual_cookie(query, first, count) });
	}
}

static void query_run(struct job *job, struct symbols *symbols)
{
	struct query *query = (struct query *)job;

	query->err = symbols_find_probe_sites(symbols, &query->file->source, query->specs, query->count,
					      &query->sites, &query->error)
			     ?: file_check_unchanged(query->file, &query->error);
}

void site_cache_report_unread(const struct site_cache *cache, const struct file *file, const char *cause)
{
	if (cache->options->is_exact)
		recorder_add_notice(cache->owner->recorder, "%s covers nothing in '%s': %s",
				    cache->options->what, file->source.path, cause);
	if (cache->options->unread)
		cache->options->unread(cache->owner, file, cause);
}

static void query_done(struct job *job)
{
	AUTO(free) struct query *query = (struct query *)job;
	struct site_cache *cache = query->cache;

	if (cache) {
		LIST_REMOVE(query, link);
		query->file_sites->is_done = true;
		if (query->err)
			site_cache_report_unread(cache, query->file, query->error.text);
		else
			take_answer(query);
	}
	for (size_t i = 0; i < query->count; i++)
		free((char *)query->specs[i].text);
	probe_sites_done(&query->sites);
	file_unref(query->file);
}

static void add_spec(struct query *query, const struct probe_spec *spec, size_t number)
{
	query->specs[query->count] = *spec;
	query->specs[query->count].text = str_dup(spec->text);
	query->numbers[query->count++] = number;
}

static void ask(struct site_cache *cache, struct file *file, struct file_sites *file_sites)
{
	AUTO(free) struct query *query = NEW(struct query);

	*query = (struct query){ { query_run, query_done, NULL }, cache, file_sites, .file = file };
	for (size_t i = 0; i < cache->options->spec_count; i++)
		if (is_for_file(&cache->options->specs[i], file))
			add_spec(query, &cache->options->specs[i], i);
	if (cache->with_loader && file_is_loader(file)) {
		query->loader_bit = UINT64_C(1) << query->count;
		add_spec(query, &loader_spec, 0);
	}
	file_sites->is_done = !query->count;
	if (file_sites->is_done)
		return;
	file_ref(file);
	LIST_INSERT_HEAD(&cache->queries, query, link);
	pool_submit(cache->own_workers ?: method_pool(cache->owner), &take(query)->job);
}

const struct file_sites *site_cache_file(struct site_cache *cache, struct file *file)
{
	struct file_sites *file_sites = map_get_ptr(&cache->files, file->identity);
	struct statx st = { 0 };

	if (file_sites)
		return file_sites;
	file_sites = NEW(struct file_sites);
	statx(file->source.fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &st);

	uint64_t inode[] = { st.stx_dev_major, st.stx_dev_minor, st.stx_ino, file->size, file->modified };

	file_sites->inode = hash_bytes(inode, sizeof(inode));
	map_put_ptr(&cache->files, file->identity, file_sites);
	ask(cache, file, file_sites);
	return file_sites;
}
