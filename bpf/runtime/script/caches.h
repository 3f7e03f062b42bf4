/*
 * The caches of the readers of interpreters' frames. Each slot is one word and is found by a hash, so all
 * CPUs share them without a lock. A collision costs only time.
 */
#pragma once

#include "bpf/runtime/capture_env.h"

#ifdef __bpf__

#define SCRIPT_SENT_BITS 14
#define SCRIPT_THREAD_BITS 10

struct script_caches {
	__u64 sent[1 << SCRIPT_SENT_BITS];	/* a code id, plus the period in which its record was sent */
	__u64 threads[1 << SCRIPT_THREAD_BITS]; /* where the interpreter's state of a thread last was */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct script_caches);
} script_caches SEC(".maps");

static __always_inline struct script_caches *script_caches_get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&script_caches, &zero);
}

/*
 * Each ring gets its own copy of a code record: only within a ring is it sure to be read before the sample.
 */
static __always_inline __u64 *script_sent_slot(__u64 hash)
{
	struct script_caches *caches = script_caches_get();
	__u64 slot = (hash >> (64 - SCRIPT_SENT_BITS)) + ring_number();

	if (!caches)
		return NULL;
	barrier_var(caches);
	barrier_var(slot);
	return &caches->sent[slot % (1 << SCRIPT_SENT_BITS)];
}

static __always_inline __u64 *script_thread_slot(__u64 hash)
{
	struct script_caches *caches = script_caches_get();

	if (!caches)
		return NULL;
	/* Otherwise clang 19 adds to the pointer before it tests it, which the verifier refuses. */
	barrier_var(caches);
	return &caches->threads[hash >> (64 - SCRIPT_THREAD_BITS)];
}

#else

/* The worker reads one thread for each request, and clears this before it does. */
static struct script_caches {
	__u64 sent[256];
	__u64 thread;
} script_caches;

static inline __u64 *script_sent_slot(__u64 hash)
{
	return &script_caches.sent[hash >> 56];
}

static inline __u64 *script_thread_slot(__u64 hash)
{
	(void)hash;
	return &script_caches.thread;
}

#endif
