/* The recorder's fields. Only recorder.c and recorder_requests.c may include this file. */
#pragma once

#include "daemon/profd/record/process_quotas.h"
#include "daemon/profd/record/task_numbers.h"
#include "daemon/profd/symbol/symbolizer.h"

struct sample_entry {
	struct sample sample;
	struct detail detail; /* unless it has no kind */
	uint64_t id;
};

struct recorder {
	struct writer *writer;
	struct symbolizer *symbolizer;
	struct process_quotas *process_quotas; /* NULL without a quota */
	uint64_t start, start_wall, start_since_boot;
	uint64_t period;
	unsigned cpus;
	uint32_t cpu_event;
	bool with_cmdlines, has_life_events, is_confined;
	struct task_numbers tasks;
	struct map processes; /* by process_key: one more than a task's number, from its start to its exit */
	frame_list frames;
	bool holding;
	uint32_t frames_before_hold;
	VEC(struct sample_entry) held;
	wait_changes held_waits;
	uint64_t last_id;
	struct loss lost_labels; /* that are still to be written */
	struct intern notices, names;
	struct map notices_of_kind; /* how many, by their format */
	const char *host_name;
	struct intern request_names;
	uint32_t last_request_id;
	size_t request_records;
	bool has_off_cpu;
	struct map thread_names; /* by a thread's id and start */
};

static inline uint64_t since_start(const struct recorder *recorder, uint64_t time)
{
	return time - MIN(time, recorder->start);
}
