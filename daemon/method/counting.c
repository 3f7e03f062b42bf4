/* --count: each thread's exact total of a perf event, as samples without stacks, at each barrier. */
#include "daemon/method/methods.h"
#include "daemon/method/perf_events.h"

#include "counting.skel.h"

#include <bpf/bpf.h>

struct counting {
	struct method method;
	struct counting_bpf *bpf;
	const struct perf_event *counted;
	fd_list fds, links;
	uint8_t event;
};

/* A note covers all the time since the last, so --only-within cannot part it. */
static void on_record(struct method *method, struct thread *thread, const struct method_record *record)
{
	if (collector_takers_of(method->collector, thread) & consumer_bit(method->consumer))
		recorder_add(method->recorder,
			     (struct sample){ .time_ns = record->header.time,
					      .weight = record->note.weight,
					      .task = recorder_task(method->recorder, thread_labels(thread)),
					      .event = ((struct counting *)method)->event,
					      .end = WALK_NO_USER_STACK },
			     &(struct detail){ .kind = COUNTED_KIND }, 0);
}

static void before_drain(struct method *method, bool is_sync)
{
	struct counting_bpf *bpf = ((struct counting *)method)->bpf;
	AUTO_DONE(buf_done) struct buf nothing = { 0 };

	if (!is_sync)
		return;
	for (int cpu = 0; !bpf->rodata->is_discrete && cpu < libbpf_num_possible_cpus(); cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

		bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.profd_leaving), &options);
	}
	bpf_iterate(bpf->links.profd_counts, &nothing);
}

static void on_done(struct method *method)
{
	struct counting *counting = (struct counting *)method;

	perf_event_note_share(counting->counted, &counting->fds, method->recorder);
	fd_list_done(&counting->links);
	fd_list_done(&counting->fds);
	counting_bpf__destroy(counting->bpf);
}

/* The list lacks the CPUs that are offline, which are those where the program cannot be run. */
static void give_counters(const struct counting *counting)
{
	size_t next = 0;

	for (int cpu = 0; cpu < libbpf_num_possible_cpus() && next < counting->fds.len; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

		if (bpf_prog_test_run_opts(bpf_program__fd(counting->bpf->progs.profd_leaving), &options) ==
		    0)
			bpf_map_update_elem(bpf_map__fd(counting->bpf->maps.counters), &cpu,
					    &counting->fds.at[next++], BPF_ANY);
	}
}

int counting_start(const struct method_order *order, struct error *error)
{
	static const struct method_hooks hooks = { .record = on_record,
						   .before_drain = before_drain,
						   .done = on_done };
	struct counting *counting = method_new(order->collector, order->consumer, &hooks, sizeof(*counting));
	const struct perf_event *event = counting->counted = perf_event_find(order->event);
	bool is_discrete = perf_event_is_discrete(event);
	int err = perf_event_open(event, is_discrete, &counting->fds, error);
	struct counting_bpf *bpf = counting->bpf = err ? NULL : counting_bpf__open();

	counting->event = recorder_add_event(counting->method.recorder,
					     &(struct event){ event->name, perf_event_unit(event), 1 });
	if (bpf)
		bpf->rodata->is_discrete = is_discrete;
	err = err ?: method_load(&counting->method, bpf ? bpf->skeleton : NULL, event->name, error);
	if (err)
		return err;
	if (is_discrete)
		err = perf_attach(&counting->fds, bpf_program__fd(bpf->progs.profd_counted), 0,
				  &counting->links, error);
	else
		give_counters(counting);
	return err ?: method_attach(bpf->skeleton, event->name, error);
}
