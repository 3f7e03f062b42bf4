#include "daemon/worker/runtime/hotspot/jvm.h"

#include "lib/base/clock.h"

#define CACHE_BYTES (6 * MIB)
#define MAX_CACHE_BYTES (32 * MIB)
#define ALLOCATION_OVERHEAD 48
/* Longer than any sample waits to be walked. */
#define RECENT (5 * SECOND)
/* How long something that has since been replaced is taken to have stayed after it was last seen. */
#define LINGERING SECOND
#define NEW_LOADERS 16
#define MAX_LOADERS 5000
#define MAX_COUNTERS_BYTES (64 * KIB)
#define CHURN_MEMORY (30 * SECOND)

void *jvm_allocate(struct jvm *jvm, size_t size)
{
	jvm->owned_bytes += size + ALLOCATION_OVERHEAD;
	return *vec_push(&jvm->owned, mem_zalloc(1, size));
}

const char *jvm_keep_text(struct jvm *jvm, const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(jvm_allocate(jvm, size), text, size);
}

void jvm_empty_caches(struct jvm *jvm)
{
	map_done(&jvm->methods);
	map_done(&jvm->blobs);
	map_done(&jvm->sites);
	map_done(&jvm->old_loaders);
	VEC_EACH(block, &jvm->owned)
		free(*block);
	vec_done(&jvm->owned);
	jvm->owned_bytes = 0;
}

bool jvm_is_full(const struct jvm *jvm)
{
	return jvm->owned_bytes > MAX_CACHE_BYTES;
}

/* The address of one of the counters that jstat shows, or 0. An entry has its name just after its header. */
static uint64_t find_counter(struct jvm *jvm, const char *name)
{
	const size_t header_size = 20, data_offset_at = 16;
	uint64_t start = field_read(jvm->memory, 0, jvm->layout.counters_start);
	size_t size = MIN(field_read(jvm->memory, 0, jvm->layout.counters_end) - start, MAX_COUNTERS_BYTES);
	AUTO(free) char *bytes = mem_zalloc(size + 1, 1);
	const char *found = target_read(jvm->memory, start, bytes, size)
				    ? memmem(bytes, size, name, strlen(name) + 1)
				    : NULL;

	if (!found || (size_t)(found - bytes) < header_size)
		return 0;

	uint64_t entry = start + (found - bytes) - header_size;

	return entry + target_uint(jvm->memory, entry + data_offset_at, sizeof(int32_t));
}

void jvm_find_unloading_counter(struct jvm *jvm)
{
	jvm->unloading_counter = find_counter(jvm, "java.cls.unloadedClasses");
}

/* With -XX:-UsePerfData, every collection of garbage has to count as one. */
static void count_unloadings(struct jvm *jvm)
{
	uint64_t count = jvm->unloading_counter
				 ? target_word(jvm->memory, jvm->unloading_counter)
				 : field_read(jvm->memory, field_read(jvm->memory, 0, jvm->layout.java_heap),
					      jvm->layout.collections);

	if (count != jvm->unloadings && !jvm->memory->is_gone) {
		jvm->last_unloading = clock_now();
		map_done(&jvm->old_loaders);
	}
	jvm->unloadings = count;
}

/* The list has the newest first. A loader that is not in it has been unloaded. */
bool jvm_is_new_loader(struct jvm *jvm, uint64_t loader)
{
	/* In JDK 8, the loader of extensions is listed only once it has a class. */
	size_t built_in = jvm->layout.release == 8 ? 2 : 3, place = 0, older = 0;

	count_unloadings(jvm);
	if (map_get(&jvm->old_loaders, loader))
		return false;

	uint64_t each = field_read(jvm->memory, 0, jvm->layout.newest_loader);

	for (; each && each != loader && place < MAX_LOADERS; place++)
		each = field_read(jvm->memory, each, jvm->layout.loader_next);
	if (!each)
		return true;
	while (older < built_in && (each = field_read(jvm->memory, each, jvm->layout.loader_next)))
		older++;
	if (place < NEW_LOADERS && older == built_in)
		return true;
	map_put(&jvm->old_loaders, loader, true);
	return false;
}

void jvm_begin_request(struct jvm *jvm)
{
	jvm->now = clock_now();
	count_unloadings(jvm);
	if (jvm->owned_bytes > CACHE_BYTES)
		jvm_empty_caches(jvm);
}

struct sighting sighting_new(struct jvm *jvm, bool has_new_loader, bool has_serial)
{
	if (has_new_loader)
		count_unloadings(jvm);

	uint64_t now = clock_now();

	return (struct sighting){ now,
				  jvm->now,
				  now,
				  jvm->unloadings,
				  .is_present = true,
				  .has_new_loader = has_new_loader,
				  .has_serial = has_serial };
}

/* A time of 0 is never. */
static bool is_remembered(const struct jvm *jvm, uint64_t time)
{
	return time && time + CHURN_MEMORY > jvm->now;
}

static bool is_churning(const struct jvm *jvm)
{
	return is_remembered(jvm, jvm->last_churn);
}

bool sighting_is_due(const struct jvm *jvm, const struct sighting *seen)
{
	return seen->is_present && seen->last != jvm->now;
}

void sighting_update(struct jvm *jvm, struct sighting *seen, bool is_present)
{
	/* Once the process has ended, what was last seen is all that there is to go by. */
	seen->is_present = is_present || (jvm->memory->is_gone && seen->last + RECENT > jvm->now);
	if (!is_present)
		return;
	if (seen->first + RECENT < jvm->now && !is_churning(jvm))
		seen->has_new_loader = false;
	/* A class may have been unloaded, and loaded again at the same address, with another in between. */
	if (seen->has_new_loader && !seen->has_serial) {
		count_unloadings(jvm);
		if (jvm->unloadings != seen->unloadings)
			seen->certain_from = clock_now();
	}
	seen->last = jvm->now;
	seen->unloadings = jvm->unloadings;
}

void sighting_replace(struct jvm *jvm, struct sighting *seen, const struct sighting *old, bool is_alike)
{
	seen->contested_until = MAX(seen->contested_until, old->last + LINGERING);
	/* With no class unloaded, it is only chance that the room of recompiled code went to its like. */
	if (is_alike && is_remembered(jvm, jvm->last_unloading) && old->last + RECENT >= jvm->now)
		jvm->last_churn = jvm->now;
}

bool sighting_covers(const struct jvm *jvm, const struct sighting *seen, uint64_t time)
{
	bool may_be_newer = seen->has_new_loader && jvm->last_unloading > time;

	return seen->is_present && (seen->certain_from <= time ||
				    !(time < seen->contested_until || is_churning(jvm) || may_be_newer));
}

uint32_t jvm_read_number(const struct jvm *jvm, struct cursor *stream)
{
	const unsigned most_bytes = 5, first_high_byte = 192, bits_per_byte = 6;
	/* From JDK 20, no byte is zero. */
	uint32_t excluded = jvm->layout.release >= 20, sum = 0;

	for (unsigned i = 0; i < most_bytes; i++) {
		uint32_t byte = cursor_uint(stream, 1);

		sum += (byte - excluded) << (bits_per_byte * i);
		if (byte < first_high_byte)
			break;
	}
	return sum;
}
