#include "daemon/record/recent.h"

#include "lib/base/clock.h"

#define SEGMENT_LIFE (30 * SECOND)
#define SEGMENT_MEMORY (2 * MIB)

struct segment {
	int fd;			   /* -1 if there is none */
	struct recorder *recorder; /* NULL once it is complete */
	uint64_t end;
	struct file_row row;
};

struct recent {
	struct collector *collector;
	struct store *store;
	uint64_t period;
	struct segment previous, current;
};

static void segment_done(struct segment *segment)
{
	recorder_free(take(segment->recorder));
	fd_close(&segment->fd);
}

static void begin_segment(struct recent *recent)
{
	struct recorder_options options = {
		.fd = store_create_scratch(recent->store),
		.id = "recent",
		.name = "",
		.owner = "",
		.targets = "always-on",
		.period_ns = recent->period,
	};

	recent->current = (struct segment){ .fd = options.fd };
	recent->current.recorder = collector_new_recorder(recent->collector, options);
	recent->collector->recorders[ALWAYS_ON] = recent->current.recorder;
}

struct recent *recent_new(struct collector *collector, struct store *store, uint64_t period_ns)
{
	struct recent *recent = NEW(struct recent);

	*recent = (struct recent){ collector, store, period_ns, .previous.fd = -1 };
	begin_segment(recent);
	return recent;
}

void recent_free(struct recent *recent)
{
	if (!recent)
		return;
	recent->collector->recorders[ALWAYS_ON] = NULL;
	segment_done(&recent->previous);
	segment_done(&recent->current);
	free(recent);
}

static void segment_flush(struct segment *segment, uint64_t time, enum ending ending)
{
	const struct writer *writer = recorder_writer(segment->recorder);

	recorder_flush(segment->recorder, time, ending);
	segment->row = (struct file_row){ writer_size(writer), ending == ENDING_NONE,
					  *writer_progress(writer), "recent" };
}

void recent_tick(struct recent *recent, uint64_t now)
{
	struct recorder *recorder = recent->current.recorder;

	recorder_name(recorder);
	if (now < recorder_start(recorder) + SEGMENT_LIFE && recorder_memory(recorder) < SEGMENT_MEMORY)
		return;
	segment_done(&recent->previous);
	recent->previous = recent->current;
	recent->previous.end = now;
	recorder_hold(recorder, false);
	begin_segment(recent);
}

void recent_advance(struct recent *recent)
{
	struct segment *previous = &recent->previous;

	if (previous->recorder && recorder_name(previous->recorder)) {
		segment_flush(previous, previous->end, ENDING_DURATION);
		recorder_free(take(previous->recorder));
	}
}

size_t recent_snapshot(struct recent *recent, uint64_t time, struct file_row ret_rows[RECENT_FILES],
		       int ret_fds[RECENT_FILES])
{
	const struct segment *segments[RECENT_FILES] = { &recent->previous, &recent->current };
	size_t count = 0;

	if (recent->previous.recorder || !collector_settle(recent->collector, ALWAYS_ON, time))
		return 0;
	segment_flush(&recent->current, clock_now(), ENDING_NONE);
	recorder_hold(recent->current.recorder, false);
	for (size_t i = segments[0]->fd < 0; i < RECENT_FILES; i++) {
		ret_rows[count] = segments[i]->row;
		ret_fds[count++] = segments[i]->fd;
	}
	return count;
}
