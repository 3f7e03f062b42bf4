#include "daemon/profd/process/counted_totals.h"

#include "daemon/profd/kernel/syscalls.h"

/* Finer digits would not compress. The total is what is rounded, so nothing is lost over time. */
#define RUN_QUEUE_STEP (1 << 14)
#define USUAL_TALLIES 20

void counted_totals_done(struct counted_totals *counted)
{
	vec_done(&counted->tallies);
}

/* A tally nearly always has the same index from one record to the next, which is `guess`. */
static uint64_t *tally_for(struct counted_totals *counted, uint64_t tally, size_t guess)
{
	if (guess < counted->tallies.len && TALLY_KEY(counted->tallies.at[guess]) == TALLY_KEY(tally))
		return &counted->tallies.at[guess];
	VEC_EACH(known, &counted->tallies)
		if (TALLY_KEY(*known) == TALLY_KEY(tally))
			return known;
	return vec_push(&counted->tallies, TALLY_KEY(tally));
}

/* A sweep and a record from the ring can overlap, so a total that is lower than the last one is stale. */
bool counted_totals_take(struct counted_totals *counted, const struct task_record *record, struct delta *ret)
{
	uint64_t totals[COUNTER_COUNT] = {
		[COUNTER_CPU_NS] = record->cpu_ns,
		[COUNTER_SYSCALLS] = counted->values[COUNTER_SYSCALLS],
		[COUNTER_MINOR_FAULTS] = record->minor_faults,
		[COUNTER_MAJOR_FAULTS] = record->major_faults,
		[COUNTER_VOLUNTARY_SWITCHES] = record->voluntary_switches,
		[COUNTER_INVOLUNTARY_SWITCHES] = record->involuntary_switches,
		[COUNTER_READ_BYTES] = record->read_bytes,
		[COUNTER_WRITTEN_BYTES] = record->written_bytes,
		[COUNTER_RUN_QUEUE_NS] = record->run_queue_ns / RUN_QUEUE_STEP * RUN_QUEUE_STEP,
		[COUNTER_DISK_READ_BYTES] = record->disk_read_bytes,
		[COUNTER_DISK_WRITTEN_BYTES] = record->disk_written_bytes,
	};
	bool moved = false;

	ret->call_count = 0;
	if (record->tally_count && !counted->tallies.cap)
		vec_reserve(&counted->tallies, MIN(record->tally_count, USUAL_TALLIES));
	for (size_t i = 0; i < record->tally_count; i++) {
		uint64_t tally = record->tallies[i], *known = tally ? tally_for(counted, tally, i) : NULL;

		if (!known || tally <= *known)
			continue;

		struct syscall_count *call = &ret->calls[ret->call_count++];

		*call = (struct syscall_count){ .name = syscall_name(TALLY_KEY(tally)),
						.count = TALLY_COUNT(tally - *known) };
		totals[COUNTER_SYSCALLS] += call->count;
		*known = tally;
	}
	for (size_t i = 0; i < COUNTER_COUNT; i++) {
		ret->values[i] = totals[i] - MIN(totals[i], counted->values[i]);
		counted->values[i] += ret->values[i];
		moved |= ret->values[i] != 0;
	}
	return moved;
}
