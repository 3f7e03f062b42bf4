/*
 * Each task's totals of the events of --count. counting.bpf.c keeps them, and trace.bpf.c gets the same maps
 * so that it can report them where --only-within begins and ends.
 */
#pragma once

#include "bpf/method/counted.h"
#include "bpf/method/method.h"

struct event_totals {
	struct {
		__u64 total, reported;
	} of[MAX_COUNTED];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct counted_events);
} count_events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct event_totals);
} count_totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(max_entries, 1); /* the method sets it */
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} count_counters SEC(".maps");

/* What each counter stood at when the task that is running got the CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, MAX_COUNTED);
	__type(key, __u32);
	__type(value, __u64);
} count_readings SEC(".maps");

static __always_inline struct counted_events *counted_events(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&count_events, &zero);
}

static __always_inline struct event_totals *event_totals_of(struct task_struct *task, bool create)
{
	return bpf_task_storage_get(&count_totals, task, NULL, create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
}

/*
 * What this CPU's counter has gained since its last reading. With `is_reading`, this becomes the last
 * reading.
 */
__noinline __u64 counter_gain(__u32 event, __u32 is_reading)
{
	const struct counted_events *events = counted_events();
	__u64 *last = bpf_map_lookup_elem(&count_readings, &event);

	if (!events || !last || events->discrete >> event & 1)
		return 0;

	/* Linux 6.12.122 lets no program call bpf_perf_event_read_value. */
	__u64 now = bpf_perf_event_read(&count_counters, event * events->cpus + bpf_get_smp_processor_id());
	__u64 before = *(volatile __u64 *)last;

	if ((__s64)now < 0)
		return 0;
	if (is_reading)
		*last = now;
	return now > before ? now - before : 0;
}

/*
 * Sends each event's gain since the task's last report. With `at_gate`, the task is the current one, is
 * entering or leaving an --only-within function, and may be preempted.
 */
static __always_inline void event_totals_report(struct task_struct *task, const struct task_state *state,
						bool at_gate)
{
	const struct counted_events *events = counted_events();
	struct event_totals *totals = events && events->count ? event_totals_of(task, false) : NULL;

	for (__u32 i = 0; totals && i < MAX_COUNTED && i < events->count; i++) {
		/* If a switch comes between these two, its gain is left for the next report. */
		__u64 total = *(volatile __u64 *)&totals->of[i].total;

		total += at_gate && is_recorded(state) ? counter_gain(i, false) : 0;

		struct note note = { events->method, i, total - totals->of[i].reported, { at_gate } };

		if ((__s64)note.weight > 0 && note_send(state, note))
			totals->of[i].reported = total;
	}
}
