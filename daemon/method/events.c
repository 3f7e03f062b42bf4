/* Samples on perf events: page faults, and the counters that perf has names for. */
#include "daemon/method/methods.h"

#include "daemon/method/perf_events.h"

#include "events.skel.h"

struct events {
	struct method method;
	struct events_bpf *bpf;
	fd_list links;
	fd_list fds; /* of the last event */
	const struct perf_event *sampled;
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

	perf_event_note_share(events->sampled, &events->fds, method->recorder);
	fd_list_done(&events->links);
	fd_list_done(&events->fds);
	events_bpf__destroy(events->bpf);
}

/* `periods` are as the program has them. */
static int events_new(const struct method_order *order, const char *unit, const uint32_t periods[2],
		      struct events **ret, struct error *error)
{
	static const struct method_hooks hooks = { .record = on_record,
						   .walked = on_walked,
						   .done = on_done };
	struct events *events = *ret = method_new(order->collector, order->consumer, &hooks, sizeof(*events));

	events->event = recorder_add_event(events->method.recorder,
					   &(struct event){ order->event, unit, order->period });
	events->bpf = events_bpf__open();
	if (events->bpf)
		memcpy(events->bpf->rodata->periods, periods, sizeof(events->bpf->rodata->periods));
	return method_load(&events->method, events->bpf ? events->bpf->skeleton : NULL, order->event, error);
}

/* A link holds its event open. */
static int events_attach(struct events *events, const char *name, uint64_t period, uint32_t kind,
			 struct error *error)
{
	fd_list_done(&events->fds);
	events->sampled = perf_event_find(name);
	return perf_event_open(events->sampled, period, &events->fds, error)
		       ?: perf_attach(&events->fds, bpf_program__fd(events->bpf->progs.profd_event), kind,
				      &events->links, error);
}

/* A major fault costs far more than a sample, and may be rare, so each one is taken. */
int faults_start(const struct method_order *order, struct error *error)
{
	static const char *const kinds[] = { "minor", "major" };
	struct events *events;
	int err = events_new(order, "count", (uint32_t[]){ order->period, 1 }, &events, error);

	events->kinds = kinds;
	err = err ?: events_attach(events, "minor-faults", 1, 0, error);
	return err ?: events_attach(events, "major-faults", 1, 1, error);
}

/* Each discrete event reaches the program, which picks among the session's own. */
int perf_sampling_start(const struct method_order *order, struct error *error)
{
	const struct perf_event *event = perf_event_find(order->event);
	bool is_discrete = perf_event_is_discrete(event);
	struct events *events;

	return events_new(order, perf_event_unit(event), (uint32_t[]){ is_discrete ? order->period : 0, 0 },
			  &events, error)
		       ?: events_attach(events, event->name, is_discrete ? 1 : order->period, 0, error);
}
