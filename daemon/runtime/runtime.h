/*
 * A runtime gives a language's own frames to samples. There are two ways. An interpreter keeps frames in its
 * own memory: BPF reads them, and the runtime adds them to the walk. A JIT makes code that no file backs: the
 * runtime claims it, and says where its names are. A new runtime is one file, and a row in runtimes.c.
 */
#pragma once

#include "daemon/collect/probes.h"
#include "daemon/collect/tasks.h"
#include "daemon/loop.h"
#include "daemon/pool.h"
#include "daemon/unwind/walk.h"

/* What the collector lends to runtimes. */
struct runtime_host {
	struct tasks *tasks;
	struct files *files;
	struct probes *probes;
	loop_fn *drain; /* reads what the kernel has sent; only for a timer to call */
	void *context;
	struct pool *workers; /* with symbol workers, and quick to answer */
};

/* All run on the loop. Any but the first two may be NULL. */
struct runtime {
	void *(*start)(const struct runtime_host *host);
	/* By then all of its jobs are done. */
	void (*stop)(void *self);

	/* A process has mapped code from a file, which may not be open yet. */
	void (*see_mapping)(void *self, const struct mapped *mapped, struct file *file);
	/* A record from BPF, which may be another runtime's. */
	void (*see_record)(void *self, const struct record_header *record);
	/* The walk has its first user place. Call walk_add_interpreted for each of the sample's frames. */
	void (*add_frames)(void *self, struct walk *walk, const struct record_header *sample);
	/* The walk has reached code that no file backs. Returns a file from files_make for it, or NULL. */
	struct file *(*claim_code)(void *self, const struct walk *walk);

	/* After each batch of records, and each job. */
	void (*advance)(void *self);
	/* About once a second. */
	void (*expire)(void *self, uint64_t now);
};

extern const struct runtime python_runtime, jit_runtime;
