/* Samples on a perf event. A note's kind is the cookie that the event was attached with. */
#include "bpf/method.h"

#define MAX_KINDS 2

/* By kind: one in how many of the session's events to take. With 0, perf has done the picking. */
const volatile __u32 periods[MAX_KINDS] = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, MAX_KINDS);
	__type(key, __u32);
	__type(value, struct picker);
} pickers SEC(".maps");

struct perf_context {
	struct saved_registers interrupted;
	__u64 period;
};

SEC("perf_event")
int profd_event(struct perf_context *ctx)
{
	struct task_state *state = recorded(bpf_get_current_task_btf());

	if (!state)
		return 0;

	__u32 kind = bpf_get_attach_cookie(ctx) % MAX_KINDS, period = periods[kind];
	struct picker *picker = bpf_map_lookup_elem(&pickers, &kind);
	struct draft *draft = cpu_draft();

	if (!picker || !draft || (period && !picker_picks(picker, period)))
		return 0;
	draft_begin_note(draft, state, (struct note){ .kind = kind, .weight = period ?: ctx->period });
	if (arch_in_kernel(&ctx->interrupted))
		draft_add_kernel_stack(draft, ctx);
	draft_send(draft);
	return 0;
}
