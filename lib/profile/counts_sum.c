#include "lib/profile/counts_sum.h"

static void add_call(struct counts_sum *sum, const struct syscall_count *call)
{
	VEC_EACH(known, &sum->calls) {
		if (known->name == call->name) {
			known->count += call->count;
			return;
		}
	}
	vec_push(&sum->calls, *call);
}

void counts_sum_add(struct counts_sum *sum, const struct counts *counts, const struct syscall_count *calls,
		    size_t call_count)
{
	sum->begun = true;
	sum->counts.task = counts->task;
	sum->counts.is_estimate |= counts->is_estimate;
	sum->counts.time_ns = MAX(sum->counts.time_ns, counts->time_ns);
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		sum->counts.values[i] += counts->values[i];
	if (call_count)
		vec_reserve(&sum->calls, call_count);
	for (size_t i = 0; i < call_count; i++)
		add_call(sum, &calls[i]);
}

void counts_sum_write(struct counts_sum *sum, struct writer *writer)
{
	if (sum->begun)
		writer_add_counts(writer, &sum->counts, sum->calls.at, sum->calls.len);
	sum->begun = false;
	sum->counts = (struct counts){ 0 };
	sum->calls.len = 0;
}

void counts_sum_done(struct counts_sum *sum)
{
	vec_done(&sum->calls);
}
