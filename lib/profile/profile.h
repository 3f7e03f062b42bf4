/*
 * A profile in memory, as views read it. Records refer to each other by index, and the reader has checked
 * every index. All strings are interned, so equal strings are equal pointers. The profile owns them, and
 * profile_free ends them.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/intern.h"
#include "lib/profile/call_times.h"
#include "lib/profile/model.h"
#include "lib/profile/requests.h"
#include "lib/profile/span.h"

struct module {
	const char *path; /* in the process's own root, or "[kernel]", "[vdso]", "[anonymous]", "[unknown]" */
	const char *name; /* its last part */
	enum module_kind kind;
	struct module_symbols symbols;
};

/* One for each name and definition in a module, inlined or not, and each unnamed unwind entry. */
struct function {
	const char *name;		     /* "libc.so.6+0x27190" when it has none of its own */
	const struct definition *definition; /* or NULL */
	uint32_t module;
	bool named;
};

struct location {
	uint32_t function;
	uint32_t line;	  /* 0 if unknown */
	const char *file; /* "" if unknown */
};

/* An address in a module's code. For a caller it lies inside the call instruction. */
struct frame {
	uint32_t module;
	uint32_t first_location; /* the real function; those inlined into it follow, the innermost last */
	uint32_t depth;		 /* how many locations: at least 1 */
	uint64_t offset;	 /* in the module's file */
	uint64_t address, entry; /* as in struct frame_name */
};

/*
 * Stacks form a tree, with kernel frames below the user frames that led to them. A parent's index is less
 * than its child's, and node NO_STACK is the root, which has no frame. Two nodes may spell the same stack.
 */
struct stack_node {
	uint32_t parent;
	uint32_t frame;
};

typedef VEC(struct counts) counts_list;
typedef VEC(struct syscall_count) syscall_list;
typedef VEC(struct call_times) call_times_list;

struct profile {
	struct recording recording;
	struct progress progress; /* with ENDING_NONE if the file was cut */
	struct error damage;	  /* why not all of the file was read, for a warning; "" if all was */
	bool is_damaged;	  /* rather than only cut */
	bool is_time_range;	  /* it was cut to --since and --until already */
	uint64_t grain_ns;	  /* 0 unless it is summed, as sums.h describes */
	bool keeps_waits_whole;	  /* set before reading, to get one sample for each steady level of a wait */
	bool forgets_times;	  /* set before reading, to get sums in place of a long recording's samples */
	bool has_wrong_sums;	  /* with that: a mark or a period came too late in the file for them */
	uint32_t lacks;		  /* of enum lack */
	uint64_t lead_up_ns;	  /* how much of its start came from history */

	VEC(struct event) events;
	VEC(struct task) tasks;
	VEC(struct module) modules;
	VEC(struct function) functions;
	VEC(struct location) locations;
	VEC(struct frame) frames;
	VEC(struct stack_node) stacks;

	/* Only marks and pauses are sure to be in time order. No time exceeds progress.duration_ns. */
	VEC(struct sample) samples;
	VEC(struct sample_sum) sums; /* read them through sums.h */
	VEC(struct merged_starts) merged_starts;
	VEC(struct detail) details;
	VEC(struct notice) notices;
	counts_list counts;
	syscall_list syscalls;
	call_times_list calls;
	VEC(struct gauge) gauges;
	VEC(struct cgroup_counts) cgroup_counts;
	VEC(struct oom_kill) oom_kills;
	VEC(struct life_event) life_events;
	VEC(struct coverage) coverage; /* of all its recorded time; see metrics.h */
	VEC(struct mark) marks;
	VEC(struct pause) pauses;
	VEC(struct loss) losses;
	struct request_log requests;
	spans wait_coverage; /* when waits were recorded: in order, and apart. See wait_coverage.h */

	struct intern strings, definitions;
	struct intern label_sets; /* read them through labels.h */
	struct map function_by_name;
};

/* An empty profile, with only the root of the stacks. */
struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_AUTO(struct profile *, profile_free)

/* The sample's detail, or an empty one if it has none. */
static inline const struct detail *profile_detail(const struct profile *profile, const struct sample *sample)
{
	static const struct detail none = { .kind = "" };

	return sample->detail ? &profile->details.at[sample->detail - 1] : &none;
}

/*
 * System calls are in the order of their counts. Given where those of `counts` begin, returns where they end.
 */
size_t syscalls_skip(const syscall_list *syscalls, const struct counts *counts, size_t first);

/* The profile's own copy of a string. */
const char *profile_string(struct profile *profile, const char *text);
/* Likewise for a definition, which may be NULL. */
const struct definition *profile_definition(struct profile *profile, const struct definition *definition);
uint32_t profile_add_module(struct profile *profile, const char *path, enum module_kind kind);
void profile_describe_module(struct profile *profile, uint32_t module, const struct module_symbols *symbols);
/* Gives a frame its locations, in place of those it had. Functions that lose all their frames stay listed. */
void profile_name_frame(struct profile *profile, uint32_t frame, const struct frame_name *name);
/* The same, and faster, for a name whose strings and definitions are the profile's own. */
void profile_name_frame_interned(struct profile *profile, uint32_t frame, const struct frame_name *name);
/* Gives the named function at a location a definition, which is the profile's own. */
void profile_define(struct profile *profile, struct location *location, const struct definition *definition);
/* What a frame is called, as a writer takes it. The result points into `lines`. */
struct frame_name profile_frame_name(const struct profile *profile, const struct frame *frame,
				     struct source_line lines[MAX_INLINE_DEPTH]);
