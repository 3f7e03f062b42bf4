#include "daemon/method/methods.h"

#include "daemon/method/perf_events.h"
#include "daemon/method/sdk.h"
#include "daemon/method/trace.h"
#include "lib/base/parse.h"
#include "lib/sdk/sampler.h"

#include <strings.h>

#define MAX_PERIOD (UINT64_C(1) << 31)

struct event_type {
	const char *name;
	int (*start)(const struct method_order *order, struct error *error); /* NULL for the timer */
	int (*parse_period)(const char *text, uint64_t *ret);
	uint64_t period;
	const char *example;	       /* of a period */
	const struct perf_event *perf; /* or NULL */
};

struct choice {
	struct event_type type;
	uint64_t period;
};

typedef VEC(struct choice) choices;

static int parse_count(const char *text, uint64_t *ret)
{
	return parse_uint(text, 1, MAX_PERIOD, ret);
}

static const struct event_type event_types[] = {
	{ .name = "cpu" },
	{ "faults", faults_start, parse_count, 100, .example = "10" },
	{ "syscalls", syscalls_start, parse_count, 100, .example = "10" },
	{ "waits", waits_start, parse_duration, MILLISECOND, .example = "100us" },
	{ "alloc", alloc_start, parse_size, SAMPLER_DEFAULT_PERIOD, .example = "64K" },
};

#define LISTED_PERF_EVENTS 13

static int find_type(const char *name, bool counted, struct event_type *ret, struct error *error)
{
	const struct perf_event *event = perf_event_find(name);
	AUTO_DONE(buf_done) struct buf names = { 0 };

	if (event) {
		*ret = (struct event_type){ event->name, counted ? counting_start : perf_sampling_start,
					    parse_count, event->period,
					    "100000",	 event };
		return 0;
	}
	for (size_t i = 0; i < ARRAY_LEN(event_types) && !counted; i++) {
		if (strcasecmp(name, event_types[i].name) == 0) {
			*ret = event_types[i];
			return 0;
		}
		buf_printf(&names, "%s, ", event_types[i].name);
	}
	for (size_t i = 0; i < LISTED_PERF_EVENTS; i++)
		buf_printf(&names, "%s, ", perf_events[i].name);
	return error_set(error, -EINVAL,
			 "cannot %s the event '%s'; the events are: %sand more of perf's in docs/methods.md",
			 counted ? "count" : "sample", name, names.data);
}

/* Reads NAME[:PERIOD]. */
static int choose(const char *typed, bool counted, struct choice *ret, struct error *error)
{
	AUTO(free) char *copy = str_dup(typed);
	char *period = copy;
	int err = find_type(str_trim(strsep(&period, ":")), counted, &ret->type, error);

	if (err)
		return err;
	ret->period = ret->type.period;
	if (period && counted)
		return error_set(error, -EINVAL, "a count takes no period; to sample, use -e %s", typed);
	if (period && !ret->type.start)
		return error_set(error, -EINVAL,
				 "the event 'cpu' takes no period; set its frequency (-F HZ)");
	if (period &&
	    (ret->type.parse_period(period, &ret->period) || !ret->period || ret->period > MAX_PERIOD))
		return error_set(error, -EINVAL,
				 "bad period in '%s'; give one from 1 to %" PRIu64 ", such as %s:%s", typed,
				 MAX_PERIOD, ret->type.name, ret->type.example);
	return ret->type.perf && !counted ? perf_event_check_period(ret->type.perf, ret->period, error) : 0;
}

static int choose_from(const char (*list)[EVENT_SIZE], bool counted, choices *chosen, struct error *error)
{
	for (size_t i = 0; i < MAX_EVENTS && *list[i]; i++) {
		struct choice choice;
		int err = choose(list[i], counted, &choice, error);

		if (err)
			return err;
		VEC_EACH(earlier, chosen)
			if (str_equal(earlier->type.name, choice.type.name))
				return error_set(error, -EINVAL, "the event '%s' is given twice; keep one",
						 choice.type.name);
		vec_push(chosen, choice);
	}
	return 0;
}

static int choose_all(const struct attach_request *attach, choices *chosen, struct error *error)
{
	if (!*attach->events[0])
		vec_push(chosen, (struct choice){ .type = event_types[0] });
	return choose_from(attach->events, false, chosen, error)
		       ?: choose_from(attach->counted, true, chosen, error);
}

int methods_check(const struct attach_request *attach, struct error *error)
{
	AUTO_DONE(vec_done) choices chosen = { 0 };

	return choose_all(attach, &chosen, error);
}

bool methods_use_timer(const struct attach_request *attach)
{
	AUTO_DONE(vec_done) choices chosen = { 0 };

	choose_all(attach, &chosen, &(struct error){ "" });
	VEC_EACH(choice, &chosen)
		if (!choice->type.start)
			return true;
	return false;
}

int methods_start(struct collector *collector, unsigned consumer, const struct control_request *request,
		  struct error *error)
{
	AUTO_DONE(vec_done) choices chosen = { 0 };
	int err = choose_all(&request->attach, &chosen, error);

	VEC_EACH(choice, &chosen) {
		struct method_order order = { collector, consumer, request, choice->type.name,
					      choice->period };

		err = err ?: choice->type.start ? choice->type.start(&order, error) : 0;
	}

	struct method_order rest = { collector, consumer, request, "", 0 };

	err = err ?: trace_start(&rest, error);
	if (!err)
		sdk_start(&rest);
	return err;
}
