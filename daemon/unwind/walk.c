#include "daemon/unwind/walk.h"

#include "daemon/unwind/arch.h"

static struct window window_from(const struct sample_record *record)
{
	return record ? (struct window){ record->stack_base, record->stack_size, record->stack }
		      : (struct window){ 0 };
}

static void add_kernel_places(struct walk *walk, const struct sample_record *record, struct files *files)
{
	struct file *kernel = files_special(files, MODULE_KERNEL);
	uint64_t base = files_kernel_base(files);

	/* Where the kernel hides its addresses, a profile must not give them away. */
	if (!base && walk->in_kernel)
		vec_push(&walk->places, (struct place){ kernel, 0 });
	for (size_t i = 0; base && i < MIN(record->kernel_depth, MAX_KERNEL_FRAMES); i++)
		vec_push(&walk->places, (struct place){ kernel, record->kernel[i] - base - (i > 0) });
}

/* Adds the current frame's place. Returns false if its address is in no known code. */
static bool add_place(struct walk *walk)
{
	uint64_t address = cpu_frame_address(&walk->frame);
	const struct mapping *mapping = space_find(walk->space, address, walk->time);

	if (!mapping) {
		walk->end = WALK_NO_MAPPING;
		return false;
	}
	vec_push(&walk->places, (struct place){ mapping->file, address - mapping->start + mapping->offset });
	return true;
}

bool walk_start(struct walk *walk, const struct sample_record *record, const struct sample_record *window,
		struct files *files)
{
	uint32_t flags = record->header.flags;

	walk->time = record->header.time;
	walk->in_kernel = flags & SAMPLE_IN_KERNEL;
	walk->places.len = 0;
	add_kernel_places(walk, record, files);
	walk->end = WALK_NO_USER_STACK;
	if (!(flags & SAMPLE_HAS_USER))
		return false;

	walk->max_places = walk->places.len + MAX_USER_FRAMES;
	walk->stack = (struct snapshot){ { window_from(record), window_from(window) },
					 record->first_sp,
					 record->resume_sp,
					 record->resume_pc };
	walk->frame.pc = record->pc;
	walk->frame.known = (UINT64_C(1) << arch.register_count) - 1;
	walk->frame.interrupted = true;
	memcpy(walk->frame.registers, record->registers, sizeof(record->registers));

	/* A return address that leads nowhere may be any bytes, but the program really was at this one. */
	if (!add_place(walk)) {
		vec_push(&walk->places, (struct place){ files_special(files, MODULE_UNKNOWN), 0 });
		return false;
	}
	walk->end = flags & SAMPLE_FOREIGN_ABI ? WALK_FOREIGN_ABI : WALK_NOT_COPIED;
	return record->stack_size > 0;
}

bool walk_continue(struct walk *walk)
{
	do {
		const struct place *place = &walk->places.at[walk->places.len - 1];
		const struct rule *rule = map_get_ptr(&place->file->rules, place->offset);

		if (!rule)
			return true;
		if (!step_to_caller(rule, &walk->stack, &walk->frame, &walk->end))
			return false;
		if (walk->places.len == walk->max_places) {
			walk->end = WALK_TOO_DEEP;
			return false;
		}
	} while (add_place(walk));
	return false;
}

size_t walk_size(const struct walk *walk)
{
	return sizeof(*walk) + walk->stack.windows[0].size + walk->stack.windows[1].size;
}

struct walk *walk_keep(const struct walk *walk)
{
	struct walk *kept = mem_resize(NULL, walk_size(walk), 1);
	uint8_t *bytes = (uint8_t *)(kept + 1);

	*kept = *walk;
	kept->places.cap = walk->places.len;
	kept->places.at = mem_dup(walk->places.at, walk->places.len * sizeof(struct place));
	labels_ref(kept->labels);
	space_ref(kept->space);
	for (size_t i = 0; i < ARRAY_LEN(kept->stack.windows); i++) {
		struct window *window = &kept->stack.windows[i];

		if (window->size)
			window->bytes = memcpy(bytes, window->bytes, window->size);
		bytes += window->size;
	}
	return kept;
}

void walk_free(struct walk *walk)
{
	labels_unref(walk->labels);
	space_unref(walk->space);
	vec_done(&walk->places);
	free(walk);
}
