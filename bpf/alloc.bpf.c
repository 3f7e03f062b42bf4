/* Reports blocks of memory. A note's kind is a sampler_op, and its values are the block's address and size.
 */
#include "bpf/method.h"
#include "lib/sdk/sampler.h"

/* A block that was recorded must be followed through a pause, or it would seem to leak. */
static __always_inline void report(struct task_struct *task, const struct task_state *state, struct note note)
{
	if (note.kind != SAMPLER_ALLOCATED) {
		note_send(state, note);
		return;
	}

	struct draft *draft = is_recorded(state) ? task_draft(task) : NULL;

	if (draft) {
		draft_begin_note(draft, state, note);
		draft_send(draft);
	}
}

SEC("uprobe")
int profd_sampler(struct saved_registers *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = watched(task);

	if (state)
		report(task, state,
		       (struct note){ .kind = arch_argument(ctx, 0),
				      .weight = arch_argument(ctx, 3),
				      .values = { arch_argument(ctx, 1), arch_argument(ctx, 2) } });
	return 0;
}
