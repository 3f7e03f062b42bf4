/* Pyroscope's /ingest: one pprof profile for each service, within its default limits. */
#include "daemon/server/push/sink.h"
#include "lib/base/clock.h"
#include "lib/base/url.h"
#include "lib/export/pprof.h"

#include <ctype.h>

/*
 * Pyroscope's rate limiter never passes more than its burst at once, which is 2 MiB by default, and other
 * hosts draw on that too.
 */
#define MAX_INFLATED_SIZE MIB
/* Its default limit on one profile. */
#define MAX_STACKS 16000
/* Each takes a request. The rest go as one service, "other". */
#define MAX_SERVICES 64
#define SHORT_CONTAINER_ID 12

struct service {
	const char *name;
	pprof_samples samples;
};

struct packer {
	const struct selection *selection;
	const struct series_labels *series;
	push_batch_list *out;
};

/* Pyroscope's names have no escapes, so anything that could be a separator becomes an underscore. */
static void add_word(struct buf *out, const char *text, size_t len, const char *also_allowed)
{
	for (size_t i = 0; i < len && text[i]; i++)
		buf_add_char(out, isalnum((unsigned char)text[i]) || strchr(also_allowed, text[i]) ? text[i]
												   : '_');
}

static void add_label(struct buf *out, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	buf_printf(out, ",%s=", name);
	add_word(out, value, SIZE_MAX, "-.@:");
}

static void add_labels(struct buf *out, const struct task *task, const char *unit, const char *given)
{
	size_t start = out->len;

	if (!strstr(given, ",host="))
		add_label(out, "host", *task->host ? task->host : "unknown");
	add_label(out, "unit", unit);
	add_label(out, "container", task->container);
	if (!strstr(given, ",namespace="))
		add_label(out, "namespace", task->pod_namespace);
	if (!strstr(given, ",pod="))
		add_label(out, "pod", task->pod);
	if (!strstr(given, ",container_name="))
		add_label(out, "container_name", task->container_name);
	buf_printf(out, "%s}", given);
	out->data[start] = '{';
}

/*
 * A service is a systemd service or a container, or else a program. A scope is a login or one command, whose
 * name would make a new series each time. So would the number in a kernel thread's name.
 */
static void name_service(struct buf *out, const struct task *task, const char *labels)
{
	bool is_service = str_ends(task->unit, ".service");

	if (*task->container)
		add_word(out, task->container, SHORT_CONTAINER_ID, "");
	else if (is_service)
		add_word(out, task->unit, strlen(task->unit) - strlen(".service"), "-.");
	else
		add_word(out, task->comm, strcspn(task->comm, "/"), "-.");
	if (!out->len)
		buf_add_str(out, "unknown");
	add_labels(out, task, is_service ? task->unit : "", labels);
}

/*
 * One that is too large is halved by time. The halves then differ in their starts, without which Pyroscope
 * would take them for copies of one profile.
 */
static void pack(const struct packer *packer, const char *name, pprof_samples samples, struct span span)
{
	uint64_t start = packer->selection->profile->recording.start_wall_ns;
	struct buf pprof = { 0 }, query = { 0 };
	struct pprof_size size = pprof_write_part(packer->selection, &samples, packer->series, span, &pprof);

	if (samples.len < 2 || (size.inflated_bytes <= MAX_INFLATED_SIZE && size.stacks <= MAX_STACKS)) {
		buf_printf(&query, "?format=pprof&spyName=profd&from=%" PRIu64 "&until=%" PRIu64 "&name=",
			   (start + span.from) / SECOND, (start + span.to) / SECOND + 1);
		url_add_escaped(&query, name);
		vec_push(packer->out,
			 (struct push_batch){ query.data, pprof, start + span.from, start + span.to, 1 });
		return;
	}

	size_t half = samples.len / 2;
	uint64_t middle = MAX(samples.at[half]->time_ns, span.from + MILLISECOND);

	buf_done(&pprof);
	pack(packer, name, (pprof_samples){ samples.at, half, 0 }, (struct span){ span.from, middle });
	pack(packer, name, (pprof_samples){ samples.at + half, samples.len - half, 0 },
	     (struct span){ middle, MAX(span.to, middle) });
}

static void pack_service(const struct selection *selection, const struct service *service, const char *labels,
			 push_batch_list *out)
{
	AUTO(free)
	char *taken = str_format(
		",comm=,host=,unit=,container=,namespace=,pod=,container_name=,service_name=,pyroscope_spy=%s",
		labels);
	AUTO_DONE(series_labels_done)
	struct series_labels series = series_labels_choose(selection->profile, &service->samples, taken);

	pack(&(struct packer){ selection, &series, out }, service->name, service->samples,
	     (struct span){ 0, selection->profile->progress.duration_ns });
}

static int busiest_first(const void *left, const void *right)
{
	return COMPARE(((const struct service *)right)->samples.len,
		       ((const struct service *)left)->samples.len);
}

/* Returns an array with an entry for each of the names. */
static struct service *find_services(const struct selection *selection, const char *labels,
				     struct intern *names)
{
	const struct profile *profile = selection->profile;
	struct service *services = mem_zalloc(profile->tasks.len, sizeof(*services));
	AUTO(free) struct service **by_task = mem_zalloc(profile->tasks.len, sizeof(struct service *));
	AUTO_DONE(buf_done) struct buf name = { 0 };

	SAMPLES_EACH(sample, selection) {
		if (!by_task[sample->task]) {
			buf_truncate(&name, 0);
			name_service(&name, &profile->tasks.at[sample->task], labels);
			by_task[sample->task] = &services[intern_add_str(names, name.data)];
			by_task[sample->task]->name = intern_str(names, name.data);
		}
		vec_push(&by_task[sample->task]->samples, sample);
	}
	qsort(services, intern_count(names), sizeof(*services), busiest_first);
	return services;
}

static int pack_services(const struct profile *profile, const char *labels, push_batch_list *out,
			 struct error *error)
{
	AUTO(selection_free) struct selection *selection = NULL;
	AUTO_DONE(intern_done) struct intern names = { 0 };
	AUTO_DONE(buf_done) struct buf other = { 0 };
	int err = selection_new(profile, &(struct filter){ 0 }, &selection, error);

	if (err)
		return err;

	AUTO(free) struct service *services = find_services(selection, labels, &names);

	buf_add_str(&other, "other");
	add_labels(&other, &(struct task){ .host = profile->recording.host }, "", labels);
	for (size_t i = MAX_SERVICES; i < intern_count(&names); i++) {
		services[MAX_SERVICES - 1].name = other.data;
		VEC_EACH(sample, &services[i].samples)
			vec_push(&services[MAX_SERVICES - 1].samples, *sample);
	}
	for (size_t i = 0; i < intern_count(&names); i++) {
		vec_sort(&services[i].samples, sink_compare_times);
		if (i < MAX_SERVICES)
			pack_service(selection, &services[i], labels, out);
		vec_done(&services[i].samples);
	}
	return 0;
}

/*
 * Pyroscope answers 422 to a bad profile, but also when its own back end fails, and before version 2.2 at a
 * limit on the rate. Only the text tells them apart.
 */
static enum push_verdict verdict_of(long status, const char *reply)
{
	bool is_invalid = strstr(reply, "invalid_argument") || strstr(reply, "parsing IngestInput");

	if (status / 100 == 2)
		return PUSH_ACCEPTED;
	if (status == 400 || status == 413 || (status == 422 && is_invalid))
		return PUSH_REFUSED;
	return status == 422 || status == 429 ? PUSH_DEFERRED : PUSH_UNAVAILABLE;
}

static struct push_outcome judge(const struct push_reply *reply)
{
	struct push_outcome outcome = { .verdict = verdict_of(reply->status, buf_str(&reply->body)) };

	if (outcome.verdict != PUSH_ACCEPTED)
		str_copy(outcome.message, sizeof(outcome.message), buf_str(&reply->body));
	return outcome;
}

const struct sink pyroscope_sink = {
	.route = "/ingest",
	.content_type = "application/octet-stream",
	.pack = pack_services,
	.judge = judge,
};
