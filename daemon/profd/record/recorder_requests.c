/* The part of recorder.h that writes requests and their waits, and limits how many a session has. */
#include "daemon/profd/record/recorder.h"
#include "daemon/profd/record/recorder_state.h"
#include "lib/base/clock.h"

#define MAX_REQUEST_NAMES 4096
/* Of requests, spans of work and waits together. Reading that many takes about 600 MiB. */
#define MAX_REQUEST_RECORDS 15000000

const char *recorder_request_name(struct recorder *recorder, const char *name)
{
	struct intern *names = &recorder->request_names;

	if (intern_count(names) < MAX_REQUEST_NAMES || intern_has(names, name, strlen(name)))
		return intern_str(names, name);
	return "[other names]";
}

bool recorder_takes_requests(const struct recorder *recorder)
{
	return recorder->request_records < MAX_REQUEST_RECORDS;
}

static bool admit_request_records(struct recorder *recorder, size_t count, uint64_t time)
{
	if (!recorder_takes_requests(recorder))
		return false;
	recorder->request_records += count;
	if (!recorder_takes_requests(recorder))
		recorder_add_notice(
			recorder,
			"requests were recorded only for the first %.0f s, which filled the limit of %d million records; attach again for the time after that",
			(double)since_start(recorder, time) / SECOND, MAX_REQUEST_RECORDS / 1000000);
	return true;
}

void recorder_add_request(struct recorder *recorder, struct request request, struct request_work *work,
			  uint64_t connection)
{
	if (request.time_ns < recorder->start ||
	    !admit_request_records(recorder, 1 + request.work_count, request.time_ns + request.duration_ns))
		return;
	request.id = ++recorder->last_request_id;
	request.time_ns -= recorder->start;
	request.has_waits = recorder->has_off_cpu;
	for (size_t i = 0; i < request.work_count; i++) {
		work[i].span.from -= recorder->start;
		work[i].span.to -= recorder->start;
		work[i].ready_ns = MIN(since_start(recorder, work[i].ready_ns), work[i].span.from);
	}
	writer_add_request(recorder->writer, &request, work, connection);
}

void recorder_withdraw_connection(struct recorder *recorder, uint64_t connection)
{
	writer_withdraw_connection(recorder->writer, connection);
}

void recorder_expect_off_cpu(struct recorder *recorder)
{
	recorder->has_off_cpu = true;
}

void recorder_add_off_cpu(struct recorder *recorder, struct off_cpu wait)
{
	if (!admit_request_records(recorder, 1, wait.to))
		return;
	wait.from = since_start(recorder, wait.from);
	wait.woken = since_start(recorder, wait.woken);
	wait.to = since_start(recorder, wait.to);
	writer_add_off_cpu(recorder->writer, &wait);
}
