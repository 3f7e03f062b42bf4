/* Samples on perf events: page faults, and the counters that perf has names for. */
#include "daemon/method/methods.h"

#include "daemon/collect/perf.h"

#include "events.skel.h"

#include <bpf/bpf.h>

struct events {
	struct method method;
	struct events_bpf *bpf;
	fd_list fds; /* events and their links */
	uint8_t event;
	const char *const *kinds; /* or NULL */
};

static void on_record(struct method *method, struct thread *thread, const struct method_record *record)
{
	if (method_takes(method, thread))
		method_unwind(method, thread, record, NULL);
}

static void on_walked(struct method *method, const struct walk *walk)
{
	const struct events *events = (struct events *)method;
	struct sample sample = recorder_draft(method->recorder, walk, 0);
	struct detail detail = { .kind = events->kinds ? events->kinds[walk->note.kind] : NULL };

	sample.event = events->event;
	sample.weight = walk->note.weight;
	recorder_add(method->recorder, sample, events->kinds ? &detail : NULL, 0);
}

static void on_done(struct method *method)
{
	struct events *events = (struct events *)method;

	fd_list_done(&events->fds);
	events_bpf__destroy(events->bpf);
}

/* `periods` are as the program has them. */
static int events_new(const struct method_order *order, const uint32_t periods[2], struct events **ret,
		      struct error *error)
{
	static const struct method_hooks hooks = { .record = on_record,
						   .walked = on_walked,
						   .done = on_done };
	struct events *events = *ret = method_new(order->collector, order->consumer, &hooks, sizeof(*events));

	events->bpf = events_bpf__open();
	if (events->bpf)
		memcpy(events->bpf->rodata->periods, periods, sizeof(events->bpf->rodata->periods));
	return method_load(&events->method, events->bpf ? events->bpf->skeleton : NULL, order->event, error);
}

static int events_attach(struct events *events, struct perf_event_attr attr, uint32_t kind,
			 struct error *error)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = kind);
	AUTO_DONE(vec_done) fd_list fds = { 0 };
	int err = perf_open_everywhere(&attr, &fds, error);

	VEC_EACH(fd, &fds) {
		int link = bpf_link_create(bpf_program__fd(events->bpf->progs.profd_event), *fd,
					   BPF_PERF_EVENT, &options);

		vec_push(&events->fds, *fd);
		if (link < 0)
			err = error_set(error, -EIO, "cannot attach a program to a perf event: %s",
					strerror(-link));
		else
			vec_push(&events->fds, link);
	}
	return err;
}

/* Each event reaches the program, which counts only the session's. */
static struct perf_event_attr software_event(uint64_t config)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE, .config = config, .sample_period = 1 };
}

/* A major fault costs far more than a sample, and may be rare, so each one is taken. */
int faults_start(const struct method_order *order, struct error *error)
{
	static const char *const kinds[] = { "minor", "major" };
	struct events *events;
	int err = events_new(order, (uint32_t[]){ order->period, 1 }, &events, error);

	events->kinds = kinds;
	events->event = recorder_add_event(events->method.recorder,
					   &(struct event){ order->event, "count", order->period });
	err = err ?: events_attach(events, software_event(PERF_COUNT_SW_PAGE_FAULTS_MIN), 0, error);
	return err ?: events_attach(events, software_event(PERF_COUNT_SW_PAGE_FAULTS_MAJ), 1, error);
}
