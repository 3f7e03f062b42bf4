#include "daemon/profd/unwind/walk.h"

#define GUESSING_REACH (4 * KIB)
#define PREFETCHED KIB
#define CACHE_LINE 64

static struct window window_from(const struct sample_record *record)
{
	return record ? (struct window){ record->stack_base, record->stack_size, record->stack }
		      : (struct window){ 0 };
}

static void add_kernel_locations(struct walk *walk, const struct sample_record *record, struct files *files)
{
	struct file *kernel = files_special(files, MODULE_KERNEL);
	uint64_t base = files_kernel_base(files);

	/* Where the kernel hides its addresses, a profile must not give them away. */
	if (!base && walk->in_kernel)
		vec_push(&walk->places, (struct code_location){ kernel, 0 });
	walk->kernel_depth = base ? MIN(record->kernel_depth, MAX_KERNEL_FRAMES) : 0;
	walk->is_kernel_stack_of_task = record->header.flags & SAMPLE_OF_TASK;
	walk->is_kernel_stack_cut = record->header.flags & SAMPLE_KERNEL_CUT;
	for (size_t i = 0; i < walk->kernel_depth; i++)
		vec_push(&walk->places, (struct code_location){ kernel, record->kernel[i] - base - (i > 0) });
}

struct file *walk_generated_code(struct walk *walk)
{
	if (walk->generated)
		return walk->generated;
	walk->needs_loop = walk->is_off_loop;
	if (walk->needs_loop)
		return NULL;
	walk->generated = walk->hooks->claim_code(walk->hooks->context, walk);
	if (walk->generated && walk->is_kept)
		file_ref(walk->generated);
	return walk->generated;
}

/* Adds the current frame's location. Returns false if its address is in no known code. */
static bool add_location(struct walk *walk)
{
	uint64_t address = cpu_frame_address(&walk->frame);
	const struct mapping *mapping = address_space_find(walk->space, address, walk->time);

	if (!mapping) {
		walk->end = WALK_NO_MAPPING;
		return false;
	}

	struct file *file = mapping->file;

	if (file->source.kind == MODULE_ANONYMOUS)
		file = walk_generated_code(walk) ?: file;
	vec_push(&walk->places, (struct code_location){ file, address - mapping->start + mapping->offset });
	if (walk->interpreted.len)
		vec_push(&walk->stack_pointers, walk->frame.registers[arch.sp]);
	return true;
}

void walk_add_interpreted(struct walk *walk, struct code_location location)
{
	vec_push(&walk->interpreted, (struct interpreted){ .location = location });
}

/* A call that is just beginning or ending has no frame. */
void walk_end_interpreter_call(struct walk *walk, uint64_t anchor)
{
	struct interpreted *last =
		walk->interpreted.len ? &walk->interpreted.at[walk->interpreted.len - 1] : NULL;

	if (last && !last->ends_call)
		*last = (struct interpreted){ last->location, true, anchor };
}

static void take_registers(struct cpu_frame *frame, const struct sample_record *record)
{
	frame->pc = record->pc;
	frame->known = (UINT64_C(1) << arch.register_count) - 1;
	frame->interrupted = frame->is_sampled = true;
	frame->sp_is_least = false;
	memcpy(frame->registers, record->registers, sizeof(record->registers));
}

bool walk_start(struct walk *walk, const struct sample_record *record, const struct sample_record *window,
		struct files *files)
{
	uint32_t flags = record->header.flags;

	walk->time = record->header.time;
	walk->in_kernel = flags & SAMPLE_IN_KERNEL;
	walk->places.len = walk->interpreted.len = walk->stack_pointers.len = walk->captured.len = 0;
	walk->generated = walk->unread.file = NULL;
	add_kernel_locations(walk, record, files);
	walk->end = WALK_NO_USER_STACK;
	if (!(flags & SAMPLE_HAS_USER))
		return false;

	walk->first_user = walk->places.len;
	walk->stack = (struct snapshot){ { window_from(record), window_from(window) },
					 record->first_sp,
					 record->resume_sp,
					 record->resume_pc,
					 record->code };
	take_registers(&walk->frame, record);

	/* An unmapped return address may be garbage, but an unmapped pc is where the program really was. */
	bool is_mapped = add_location(walk);

	if (!is_mapped)
		vec_push(&walk->places, (struct code_location){ files_special(files, MODULE_UNKNOWN), 0 });
	walk->hooks->add_frames(walk->hooks->context, walk, &record->header);
	vec_push(&walk->stack_pointers, walk->frame.registers[arch.sp]);
	if (!is_mapped)
		return false;
	walk->end = flags & SAMPLE_FOREIGN_ABI ? WALK_FOREIGN_ABI : WALK_NOT_COPIED;
	return record->stack_size > 0;
}

static enum step_result step_by_rule(struct walk *walk, const struct rule *rule)
{
	return step_to_caller(rule, &walk->stack, &walk->frame, &walk->end) ? STEP_TAKEN : STEP_ENDED;
}

enum step_result walk_step_without_rule(struct walk *walk)
{
	static const struct rule none = { .kind = RULE_NONE };

	return step_by_rule(walk, &none);
}

enum step_result walk_step_by_frame_pointer(struct walk *walk, int pushed)
{
	walk->end = step_by_frame_pointer(&walk->stack, &walk->frame, pushed);
	return walk->end == WALK_WHOLE ? STEP_TAKEN : STEP_ENDED;
}

static enum step_result step_current_frame(struct walk *walk)
{
	const struct walk_hooks *hooks = walk->hooks;
	const struct code_location *location = walk_last_location(walk);
	const struct file *file = location->file;

	if (file->source.kind == MODULE_ANONYMOUS) {
		if (file->state == FILE_OPENING)
			return STEP_WAITS;
		return hooks->step(hooks->context, file->source.runtime, walk, NULL);
	}

	const struct rule *rule = rule_table_find(&file->rules, location->offset);

	if (!rule)
		return STEP_WAITS;
	if (rule->kind == RULE_RUNTIME)
		return hooks->step(hooks->context, rule->runtime, walk, rule);
	return step_by_rule(walk, rule);
}

/* After a step. Returns false if the walk ends here. */
static bool enter_caller(struct walk *walk)
{
	if (walk->places.len - walk->first_user < MAX_USER_FRAMES)
		return add_location(walk);
	walk->end = WALK_TOO_DEEP;
	return false;
}

/*
 * Another CPU wrote the copy, and each frame's address is known only once the last has been read. So the
 * bytes ahead are fetched before they are needed. Returns the offset up to which they have been.
 */
static uint64_t prefetch_stack(const struct walk *walk, uint64_t fetched)
{
	const struct window *stack = &walk->stack.windows[0];
	uint64_t from = walk->frame.registers[arch.sp] - stack->base;

	for (fetched = MAX(fetched, from); fetched < stack->size && fetched - from < PREFETCHED;
	     fetched += CACHE_LINE)
		__builtin_prefetch(stack->bytes + fetched);
	return fetched;
}

bool walk_continue(struct walk *walk)
{
	uint64_t fetched = 0;

	do {
		fetched = prefetch_stack(walk, fetched);

		enum step_result result = step_current_frame(walk);

		if (result != STEP_TAKEN)
			return result == STEP_WAITS;
	} while (enter_caller(walk));
	return false;
}

bool walk_continue_from_caller(struct walk *walk)
{
	return enter_caller(walk) && walk_continue(walk);
}

enum walk_end walk_take_frames(struct walk *walk, const location_list *frames)
{
	walk->places.len--;
	VEC_EACH(frame, frames) {
		if (walk->places.len - walk->first_user == MAX_USER_FRAMES)
			return WALK_TOO_DEEP;
		vec_push(&walk->places, *frame);
		if (walk->interpreted.len && frame != frames->at)
			vec_push(&walk->stack_pointers, walk->frame.registers[arch.sp]);
		if (!walk->held.len || walk->held.at[walk->held.len - 1] != frame->file)
			vec_push(&walk->held, file_ref(frame->file));
	}
	return WALK_WHOLE;
}

bool walk_continue_off_loop(struct walk *walk)
{
	walk->is_off_loop = true;
	walk->needs_loop = false;

	bool needs_rule = walk_continue(walk);

	walk->is_off_loop = false;
	return needs_rule;
}

bool walk_again(struct walk *walk, const struct sample_record *record)
{
	walk->places.len = walk->first_user + 1;
	walk->stack_pointers.len = 1;
	take_registers(&walk->frame, record);
	return walk_continue(walk);
}

void walk_guess_callers(const struct walk *walk, offset_list *out)
{
	const struct mapping *code =
		address_space_find(walk->space, cpu_frame_address(&walk->frame), walk->time);
	const struct window *stack = &walk->stack.windows[0];
	uint64_t from = walk->frame.registers[arch.sp] - stack->base, word;

	if (!code || from > stack->size)
		return;
	for (uint64_t at = from; at + sizeof(word) <= MIN(stack->size, from + GUESSING_REACH);
	     at += sizeof(word)) {
		memcpy(&word, stack->bytes + at, sizeof(word));

		uint64_t within = word - 1 - code->start;

		if (within < code->end - code->start &&
		    !rule_table_find(&code->file->rules, code->offset + within))
			vec_push(out, code->offset + within);
	}
}

#define vec_own(vec)                                                                          \
	((vec)->at = (vec)->len ? mem_dup((vec)->at, (vec)->len * sizeof(*(vec)->at)) : NULL, \
	 (vec)->cap = (vec)->len)

struct walk *walk_keep(const struct walk *walk, struct stack_store *store)
{
	struct walk *kept = mem_dup(walk, sizeof(*walk));
	size_t before = store->bytes;

	kept->is_kept = true;
	kept->stored = stack_store_add(store, &walk->stack);
	kept->size = sizeof(*walk) + kept->stored.cap * sizeof(*kept->stored.at) + store->bytes - before;
	kept->size += walk->captured.len * sizeof(*walk->captured.at);
	vec_own(&kept->places);
	vec_own(&kept->captured);
	vec_own(&kept->own_labels.list);
	kept->size += kept->own_labels.list.len * sizeof(struct walk_label);
	vec_own(&kept->interpreted);
	vec_own(&kept->stack_pointers);
	VEC_EACH(frame, &kept->interpreted)
		file_ref(frame->location.file);
	if (kept->generated)
		file_ref(kept->generated);
	task_info_ref(kept->labels);
	address_space_ref(kept->space);
	return kept;
}

void walk_done(struct walk *walk)
{
	vec_done(&walk->places);
	vec_done(&walk->captured);
	walk_labels_done(&walk->own_labels);
	vec_done(&walk->interpreted);
	vec_done(&walk->stack_pointers);
}

void walk_free(struct walk *walk, struct stack_store *store)
{
	stack_store_remove(store, &walk->stored);
	VEC_EACH(frame, &walk->interpreted)
		file_unref(frame->location.file);
	VEC_EACH(file, &walk->held)
		file_unref(*file);
	vec_done(&walk->held);
	file_unref(walk->generated);
	task_info_unref(walk->labels);
	address_space_unref(walk->space);
	walk_done(walk);
	free(walk);
}
