#include "daemon/method/methods.h"

#include "lib/base/parse.h"

#include <strings.h>

#define MAX_PERIOD (UINT64_C(1) << 31)

struct event_type {
	const char *name;
	int (*start)(const struct method_order *order, struct error *error); /* NULL for the timer */
	int (*parse_period)(const char *text, uint64_t *ret);
	uint64_t period;
	const char *example; /* of a period */
};

struct choice {
	struct event_type type;
	uint64_t period;
};

static int parse_count(const char *text, uint64_t *ret)
{
	return parse_uint(text, 1, MAX_PERIOD, ret);
}

static const struct event_type event_types[] = {
	{ "cpu", NULL, NULL, 0, NULL },
	{ "faults", faults_start, parse_count, 100, "10" },
	{ "syscalls", syscalls_start, parse_count, 100, "10" },
};

static int find_type(const char *name, struct event_type *ret, struct error *error)
{
	AUTO_DONE(buf_done) struct buf names = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(event_types); i++) {
		if (strcasecmp(name, event_types[i].name) == 0) {
			*ret = event_types[i];
			return 0;
		}
		buf_printf(&names, "%s%s", i ? ", " : "", event_types[i].name);
	}
	return error_set(error, -EINVAL, "cannot sample the event '%s'; the events are: %s", name,
			 names.data);
}

/* Reads NAME[:PERIOD]. */
static int choose(const char *typed, struct choice *ret, struct error *error)
{
	AUTO(free) char *copy = str_dup(typed);
	char *period = copy;
	int err = find_type(str_trim(strsep(&period, ":")), &ret->type, error);

	if (err)
		return err;
	ret->period = ret->type.period;
	if (period && !ret->type.start)
		return error_set(error, -EINVAL,
				 "the event 'cpu' takes no period; set its frequency (-F HZ)");
	if (period &&
	    (ret->type.parse_period(period, &ret->period) || !ret->period || ret->period > MAX_PERIOD))
		return error_set(error, -EINVAL,
				 "bad period in '%s'; give one from 1 to %" PRIu64 ", such as %s:%s", typed,
				 MAX_PERIOD, ret->type.name, ret->type.example);
	return 0;
}

/* Returns how many there are. */
static int choose_all(const struct attach_request *attach, struct choice ret[MAX_EVENTS], struct error *error)
{
	int count = 0;

	for (; count < MAX_EVENTS && *attach->events[count]; count++) {
		int err = choose(attach->events[count], &ret[count], error);

		if (err)
			return err;
		for (int i = 0; i < count; i++)
			if (str_equal(ret[i].type.name, ret[count].type.name))
				return error_set(error, -EINVAL, "the event '%s' is given twice; keep one",
						 ret[i].type.name);
	}
	return count;
}

int methods_check(const struct attach_request *attach, struct error *error)
{
	struct choice choices[MAX_EVENTS];
	int count = choose_all(attach, choices, error);

	return MIN(count, 0);
}

bool methods_use_timer(const struct attach_request *attach)
{
	struct choice choices[MAX_EVENTS];
	int count = choose_all(attach, choices, &(struct error){ "" });

	for (int i = 0; i < count; i++)
		if (!choices[i].type.start)
			return true;
	return !count;
}

int methods_start(struct collector *collector, unsigned consumer, const struct control_request *request,
		  struct error *error)
{
	struct choice choices[MAX_EVENTS];
	int count = choose_all(&request->attach, choices, error), err = MIN(count, 0);

	for (int i = 0; i < count && !err; i++) {
		struct method_order order = { collector, consumer, request, choices[i].type.name,
					      choices[i].period };

		err = choices[i].type.start ? choices[i].type.start(&order, error) : 0;
	}
	return err;
}
