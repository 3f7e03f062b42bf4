/* The walk of one sample's stack. It can stop for a rule that is not known yet, and carry on later. */
#pragma once

#include "bpf/records.h"
#include "daemon/collect/labels.h"
#include "daemon/collect/space.h"
#include "daemon/unwind/step.h"

struct place {
	struct file *file;
	uint64_t offset;
};

struct walk {
	/* The sample */
	uint64_t time, consumers;
	struct labels *labels;
	struct note note;
	bool in_kernel;
	VEC(struct place) places; /* innermost first, so the kernel's come before the program's */
	enum walk_end end;

	/* Until it ends */
	struct space *space;
	struct snapshot stack;
	struct cpu_frame frame;
	size_t max_places;
};

/*
 * Starts a walk that borrows the records' bytes, the space and the labels. It reuses the memory of `places`.
 * `window` may be NULL. Returns false if it has ended already.
 */
bool walk_start(struct walk *walk, const struct sample_record *record, const struct sample_record *window,
		struct files *files);
/* Goes as far as the known rules allow. Returns true if it now needs the rule for its last place. */
bool walk_continue(struct walk *walk);

/* A copy that owns all it refers to, and the bytes that it takes. */
struct walk *walk_keep(const struct walk *walk);
size_t walk_size(const struct walk *walk);
/* For a kept walk. */
void walk_free(struct walk *walk);
