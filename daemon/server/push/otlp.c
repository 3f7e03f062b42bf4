/* OTLP/HTTP, as an OpenTelemetry Collector receives it: one gzipped request with all processes' profiles. */
#include "lib/export/otlp.h"
#include "daemon/server/push/sink.h"

#include <lib/export/otlp.pb-c.h>
#include <libdeflate.h>

/* Before compression. A pipeline often goes on over gRPC, whose servers take 4 MiB by default. */
#define MAX_REQUEST_SIZE (3 * MIB)
/* The protocol's own limit, which holds where there is only one sample and so nothing to split. */
#define MAX_WHOLE_SIZE (64 * MIB)
#define GZIP_LEVEL 6

static struct buf gzip(const struct buf *plain)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
	size_t room = libdeflate_gzip_compress_bound(NULL, plain->len);
	struct buf out = { 0 };

	/* Only a lack of memory can fail this. */
	if (!compressor)
		abort();
	buf_truncate(&out, libdeflate_gzip_compress(compressor, plain->data, plain->len,
						    buf_extend(&out, room), room));
	libdeflate_free_compressor(compressor);
	return out;
}

/* One that is too large is halved by time. */
static void pack_part(const struct selection *selection, struct otlp_part part, push_batch_list *out)
{
	uint64_t start = selection->profile->recording.start_wall_ns;
	AUTO_DONE(buf_done) struct buf request = { 0 };
	int profiles =
		otlp_write(selection, &part, part.count > 1 ? MAX_REQUEST_SIZE : MAX_WHOLE_SIZE, &request);
	struct push_batch batch = { .from = start + part.span.from,
				    .to = start + part.span.to,
				    .profiles = 1 };

	if (profiles > 0) {
		batch.body = gzip(&request);
		batch.profiles = profiles;
	}
	if (profiles > 0 || part.count == 1) {
		vec_push(out, batch);
		return;
	}

	struct otlp_part later = part;

	buf_done(&request);
	part.count /= 2;
	later.samples += part.count;
	later.count -= part.count;
	part.span.to = later.span.from = later.samples[0]->time_ns;
	pack_part(selection, part, out);
	pack_part(selection, later, out);
}

static int pack(const struct profile *profile, const char *labels, push_batch_list *out, struct error *error)
{
	AUTO(selection_free) struct selection *selection = NULL;
	AUTO_DONE(vec_done) VEC(const struct sample *) samples = { 0 };
	AUTO_DONE(vec_done) VEC(struct label) given = { 0 };
	AUTO(free) char *words = str_dup(labels);
	int err = selection_new(profile, &(struct filter){ 0 }, &selection, error);

	if (err)
		return err;
	for (char *rest = words, *value; (value = strsep(&rest, ","));) {
		const char *key = strsep(&value, "=");

		if (value)
			vec_push(&given, (struct label){ key, value });
	}
	SAMPLES_EACH(sample, selection)
		vec_push(&samples, sample);
	vec_sort(&samples, sink_compare_times);
	if (samples.len)
		pack_part(selection,
			  (struct otlp_part){ .samples = samples.at,
					      .count = samples.len,
					      .span = { 0, profile->progress.duration_ns },
					      .attributes = { given.at, given.len },
					      .has_ids = true },
			  out);
	return 0;
}

/* A partial success is never sent again. It may also be only a warning. */
static void read_success(const struct buf *body, struct push_outcome *outcome)
{
	Otlp__Response *response = otlp__response__unpack(NULL, body->len, (const uint8_t *)buf_str(body));

	outcome->verdict = PUSH_ACCEPTED;
	if (!response) {
		str_copy(outcome->message, sizeof(outcome->message),
			 "the reply is not OTLP's, so the profiles may be lost; check the URL in push");
		return;
	}
	if (response->partial_success) {
		outcome->rejected = MAX(response->partial_success->rejected_profiles, 0);
		str_copy(outcome->message, sizeof(outcome->message),
			 response->partial_success->error_message);
	}
	otlp__response__free_unpacked(response, NULL);
}

/* A proxy on the way answers in text of its own. */
static void read_failure(const struct push_reply *reply, struct push_outcome *outcome)
{
	const char *text = buf_str(&reply->body);
	Otlp__Status *status = otlp__status__unpack(NULL, reply->body.len, (const uint8_t *)text);
	long code = reply->status;
	bool is_retryable = !code || code == 429 || code == 502 || code == 503 || code == 504;

	outcome->verdict = is_retryable ? PUSH_UNAVAILABLE : PUSH_REFUSED;
	str_copy(outcome->message, sizeof(outcome->message),
		 status && *status->message ? status->message : text);
	if (code == 404)
		str_copy(outcome->message, sizeof(outcome->message),
			 "the server takes no profiles at this URL; a collector needs a profiles pipeline");
	if (status)
		otlp__status__free_unpacked(status, NULL);
}

static struct push_outcome judge(const struct push_reply *reply)
{
	struct push_outcome outcome = { .verdict = PUSH_REFUSED };

	if (reply->is_cut)
		str_copy(outcome.message, sizeof(outcome.message), "the reply is too large");
	else if (reply->status / 100 == 2)
		read_success(&reply->body, &outcome);
	else
		read_failure(reply, &outcome);
	return outcome;
}

const struct sink otlp_sink = {
	.route = "/v1development/profiles",
	.content_type = "application/x-protobuf",
	.content_encoding = "gzip",
	.pack = pack,
	.judge = judge,
};
