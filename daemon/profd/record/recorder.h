/*
 * Writes one recording: a session's file, or a segment of history. It takes walks, tasks and times as the
 * collector has them, and turns them into the file's numbers and into times since its start. The session or
 * the history owns it, and uses it only on the event loop.
 */
#pragma once

#include "daemon/profd/process/tasks.h"
#include "daemon/profd/record/quota.h"
#include "daemon/profd/symbol/symbolizer.h"

struct recorder;

struct recorder_options {
	int fd; /* the caller keeps it */
	const char *id, *name, *owner, *targets;
	const char *host_name; /* NULL for the kernel's; it must outlive the recorder */
	uint64_t period_ns;    /* of the timer; 0 for no cpu event */
	uint64_t tracer;       /* the ordinary user whose session it is, who gets no kernel frames; or 0 */
	unsigned cpus;
	uint32_t metrics; /* the set that will be recorded */
	bool paces_lines; /* as symbolizer.h describes */
	bool with_cmdlines;
	bool is_compact;     /* as writer_use_compact_encoding */
	struct quota *quota; /* for a segment of history; otherwise NULL */
	struct name_sources names;
};

/* The recording begins now. */
struct recorder *recorder_new(const struct recorder_options *options);
/* Moves the start to now. Nothing but events may have been added, and the options must be the same. */
void recorder_restart(struct recorder *recorder, const struct recorder_options *options);
void recorder_free(struct recorder *recorder);

/* A sample from the timer. */
void recorder_add_sample(struct recorder *recorder, const struct walk *walk);

/* These are for methods, and number things as the file does. */
uint8_t recorder_add_event(struct recorder *recorder, const struct event *event);
uint32_t recorder_task(struct recorder *recorder, const struct task_info *info);
/* From now on the thread has this name, in this recording alone. */
void recorder_name_thread(struct recorder *recorder, const struct task_info *info, const char *name);
/*
 * Makes a sample with the walk's time, task, labels and stack, less its `skip` innermost frames. The caller
 * sets the event and the weight, and passes it to recorder_add.
 */
struct sample recorder_draft(struct recorder *recorder, const struct walk *walk, size_t skip);
/* The same for history. It keeps as many of the innermost user frames as the process can pay for. */
struct sample recorder_draft_within_quota(struct recorder *recorder, const struct walk *walk);
/* `detail` may be NULL, and its kind must last for ever. `id` is as for writer_add_detailed_sample. */
void recorder_add(struct recorder *recorder, struct sample sample, const struct detail *detail, uint64_t id);
/* As writer_add_wait_change and writer_cover_waits. An earlier time than the start means the start. */
void recorder_add_wait_change(struct recorder *recorder, struct wait_change change);
void recorder_cover_waits(struct recorder *recorder, uint64_t time, bool is_covered);
uint64_t recorder_new_id(struct recorder *recorder);
void recorder_add_outcome(struct recorder *recorder, uint64_t id, enum outcome outcome, uint64_t lifetime_ns);
uint32_t recorder_named_frame(struct recorder *recorder, const struct code_location *location,
			      const char *function);
/* `frames` are outermost first. */
uint32_t recorder_find_stack(struct recorder *recorder, const uint32_t *frames, size_t count);
void recorder_add_calls(struct recorder *recorder, const struct call_times *times);
/* A copy of the name that lasts as long as the recorder. After 4,096 different ones, the rest share one. */
const char *recorder_request_name(struct recorder *recorder, const char *name);
/*
 * Gives the request its id, and changes `work` to the file's times. Methods call it through open_request.h.
 * When a session has too many records of requests, a notice says so and the rest are left out.
 */
void recorder_add_request(struct recorder *recorder, struct request request, struct request_work *work,
			  uint64_t connection);
void recorder_withdraw_connection(struct recorder *recorder, uint64_t connection);
/* Says that from now on recorder_add_off_cpu gets every wait. */
void recorder_expect_off_cpu(struct recorder *recorder);
void recorder_add_off_cpu(struct recorder *recorder, struct off_cpu wait);
/* False once the session has too many records of requests. */
bool recorder_takes_requests(const struct recorder *recorder);
/*
 * Adds a warning that every report shows. Repeats are dropped. After 100 different ones with the same format,
 * a last one says that the rest are left out.
 */
void recorder_add_notice(struct recorder *recorder, const char *format, ...) PRINTF(2, 3);

void recorder_add_counts(struct recorder *recorder, const struct task_info *info, uint64_t time,
			 const struct delta *delta);
/*
 * Writes out the summed counts and losses. With a quota they are summed until this call, a mark, a pause or
 * the ending.
 */
void recorder_cut_counts(struct recorder *recorder, uint64_t time);
/* The bytes that the next cut would write, which are charged to the client that causes it. */
uint64_t recorder_cut_bytes(const struct recorder *recorder);
/* Counts a mark that was over the quota. */
void recorder_refuse_mark(struct recorder *recorder);
/* `info` is NULL for the machine's gauges. Returns false if the task is over its quota, and has none. */
bool recorder_add_gauge(struct recorder *recorder, const struct task_info *info, struct gauge gauge);
/* Keeps only their share of the time since the recording began. */
void recorder_add_cgroup_counts(struct recorder *recorder, struct cgroup_counts counts);
bool recorder_is_confined(const struct recorder *recorder);
/* The last thread of its process has exited. */
void recorder_add_exit(struct recorder *recorder, const struct task_info *info, uint64_t time);
/* Nothing more will come from its process. Only for history. */
void recorder_forget_process(struct recorder *recorder, const struct task_info *info);
void recorder_add_oom_kill(struct recorder *recorder, const struct task_info *info, struct oom_kill kill);
void recorder_add_mark(struct recorder *recorder, struct mark mark);
void recorder_add_pause(struct recorder *recorder, struct pause pause);
void recorder_add_loss(struct recorder *recorder, struct loss loss);
/* Counts one sample whose labels are missing or cut. */
void recorder_lose_labels(struct recorder *recorder, uint64_t time);
/* As writer_add_chunks. */
void recorder_add_chunks(struct recorder *recorder, const struct buf *chunks);

/* Has the new frames named. Returns true once every sample that was written has its names. */
bool recorder_name(struct recorder *recorder);
/* As symbolizer_demand_lines. */
void recorder_demand_lines(struct recorder *recorder, bool demands);
/* Call it after each batch of samples. */
void recorder_advance(struct recorder *recorder);
/* While `hold` is set, new samples are kept in memory, so that naming can catch up with a busy target. */
void recorder_hold(struct recorder *recorder, bool hold);
/* Whether any sample that is being held back is from `time` or earlier. */
bool recorder_holds_before(const struct recorder *recorder, uint64_t time);
/* Writes out what there is up to `time`. An ending completes the file, whatever is still unnamed. */
int recorder_flush(struct recorder *recorder, uint64_t time, enum ending ending);

uint64_t recorder_start(const struct recorder *recorder);
uint64_t recorder_start_wall(const struct recorder *recorder);
const struct writer *recorder_writer(const struct recorder *recorder);
size_t recorder_memory(const struct recorder *recorder);
