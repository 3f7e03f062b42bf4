#include "daemon/collect/stream.h"

#include "lib/base/clock.h"

#include <bpf/libbpf.h>
#include <poll.h>
#include <sched.h>

/* How long to wait for a record that a program has reserved but not finished. */
#define UNFINISHED_WAIT (50 * MILLISECOND)

struct stream {
	struct probes *probes;
	struct sideband *sideband;
	struct stream_handlers handlers;
	struct ring_buffer *ring;
	struct buf swept; /* task records */
	size_t swept_offset;
	uint64_t horizon;
};

static void hand_out_changes(struct stream *stream, uint64_t time)
{
	for (struct change *change; (change = sideband_next(stream->sideband, time));)
		stream->handlers.change(stream->handlers.context, change);
}

static void hand_out(struct stream *stream, const struct record_header *record)
{
	hand_out_changes(stream, record->time);
	stream->handlers.record(stream->handlers.context, record);
}

static void hand_out_swept(struct stream *stream, uint64_t time)
{
	while (stream->swept.len - stream->swept_offset >= sizeof(struct task_record)) {
		const struct task_record *record = (const void *)(stream->swept.data + stream->swept_offset);
		size_t size = sizeof(*record) + record->tally_count * sizeof(*record->tallies);

		if (record->header.time > time || size > stream->swept.len - stream->swept_offset)
			return;
		stream->swept_offset += size;
		hand_out(stream, &record->header);
	}
}

static int on_ring_record(void *context, void *data, size_t size)
{
	struct stream *stream = context;
	const struct record_header *record = data;

	(void)size;
	hand_out_swept(stream, record->time);
	hand_out(stream, record);
	/* libbpf would go on for as long as records arrive. */
	return record->time > stream->horizon ? -ETIME : 0;
}

int stream_new(struct probes *probes, struct sideband *sideband, const struct stream_handlers *handlers,
	       struct stream **ret, struct error *error)
{
	AUTO(free) struct stream *stream = NEW(struct stream);

	*stream = (struct stream){ .probes = probes, .sideband = sideband, .handlers = *handlers };
	stream->ring = ring_buffer__new(probes_ring_fd(probes), on_ring_record, stream, NULL);
	if (!stream->ring)
		return error_set(error, last_error(), "cannot map the ring: %m; lower ring-size");
	*ret = take(stream);
	return 0;
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	ring_buffer__free(stream->ring);
	buf_done(&stream->swept);
	free(stream);
}

int stream_sweep(struct stream *stream)
{
	return probes_sweep(stream->probes, &stream->swept);
}

static bool ring_has_more(const struct stream *stream)
{
	return poll(&(struct pollfd){ .fd = probes_ring_fd(stream->probes), .events = POLLIN }, 1, 0) > 0;
}

void stream_drain(struct stream *stream)
{
	stream->horizon = clock_now();
	for (uint64_t deadline = 0; ring_buffer__consume(stream->ring) >= 0 && ring_has_more(stream);
	     sched_yield()) {
		deadline = deadline ?: clock_now() + UNFINISHED_WAIT;
		if (clock_now() > deadline)
			break;
	}
	hand_out_swept(stream, UINT64_MAX);
	buf_done(&stream->swept);
	stream->swept_offset = 0;
	hand_out_changes(stream, stream->horizon);
}
