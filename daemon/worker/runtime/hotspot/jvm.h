/*
 * What the worker knows about one JVM. methods.h and code_cache.h read into it, and frames.h walks with them.
 *
 * The JVM frees methods and code, and reuses their addresses. So whatever is cached is compared with memory
 * once in each request that uses it. If it was first read before a sample and is still there afterwards, it
 * is what the sample saw. If it was first read after the sample, it is believed unless there are signs of
 * reuse.
 */
#pragma once

#include "daemon/worker/runtime/hotspot/layout.h"

#define MAX_CODE_HEAPS 8

struct code_heap {
	uint64_t start, end, map;
	unsigned shift; /* of the size of the segments that `map` has a byte for */
};

/* One piece of the interpreter. */
struct codelet {
	uint64_t start, end;
	bool enters_method, leaves_method;
	uint64_t frame_made; /* if it enters a method, where the frame pointer becomes the method's; or 0 */
};

/* When something was seen in memory. */
struct sighting {
	uint64_t first, last;
	uint64_t certain_from;	  /* it has been there ever since */
	uint64_t contested_until; /* what was there before it may have stayed that long */
	uint64_t unloadings;	  /* at `last` */
	bool is_present;	  /* at `last` */
	bool has_new_loader;	  /* its class may have been loaded only just now */
	bool has_serial;	  /* so nothing that takes its place can be mistaken for it */
};

struct jvm {
	struct target_memory *memory;
	struct layout layout;
	struct code_heap heaps[MAX_CODE_HEAPS];
	size_t heap_count;
	VEC(struct codelet) codelets; /* in order */
	uint64_t call_stub_return;

	uint64_t now;	     /* when this request began */
	uint64_t last_churn; /* when something was last replaced by its like, as generated classes are */
	uint64_t unloading_counter;	     /* the address of the count of unloaded classes, or 0 */
	uint64_t unloadings, last_unloading; /* the count, and when that was seen to change */
	struct map old_loaders;		     /* those found not to be new, since then */
	struct map methods, blobs, sites;    /* by address */
	VEC(void *) owned;		     /* all that those point to */
	size_t owned_bytes;
};

/* Call it once the layout has been read. */
void jvm_find_unloading_counter(struct jvm *jvm);

/* Zeroed memory that lasts until the caches are emptied. */
void *jvm_allocate(struct jvm *jvm, size_t size);
const char *jvm_keep_text(struct jvm *jvm, const char *text);
void jvm_empty_caches(struct jvm *jvm);
/* Whether nothing more may be read into the caches during this request. */
bool jvm_is_full(const struct jvm *jvm);
/* Empties the caches if they have grown large. */
void jvm_begin_request(struct jvm *jvm);

/*
 * Whether a class loader is among the newest, and is not one of the JVM's own. A class that took the place of
 * an unloaded one has such a loader, and came after an unloading.
 */
bool jvm_is_new_loader(struct jvm *jvm, uint64_t loader);

/* For something that has just been read. */
struct sighting sighting_new(struct jvm *jvm, bool has_new_loader, bool has_serial);
/* Whether it has yet to be compared with memory in this request. */
bool sighting_is_due(const struct jvm *jvm, const struct sighting *seen);
void sighting_update(struct jvm *jvm, struct sighting *seen, bool is_present);
/* Notes that `seen` lies where `old` was. */
void sighting_replace(struct jvm *jvm, struct sighting *seen, const struct sighting *old, bool is_alike);
/* Whether it can be taken to have been there at the time of a sample. */
bool sighting_covers(const struct jvm *jvm, const struct sighting *seen, uint64_t time);

/* A number in the UNSIGNED5 coding of line tables and scopes. */
uint32_t jvm_read_number(const struct jvm *jvm, struct cursor *stream);
