/*
 * OTLP nests samples in profiles, and those in resources, which here are processes. It wants all observations
 * with one stack, set of attributes and link in one sample. So they are numbered by those, and then sorted.
 */
#include "lib/export/otlp.h"

#include "lib/base/text.h"
#include "lib/export/export.h"
#include "lib/export/otlp_dictionary.h"
#include "lib/export/series_labels.h"
#include "lib/profile/sums.h"

#define SPAN_ID_KEY "span_id"
#define OWN_ATTRIBUTES 4
#define PROFILE_ID_SIZE 16

/* All that a sample says besides its stack and values. It is interned without the unused attributes. */
struct context {
	uint32_t resource;
	int32_t link;
	int32_t attributes[OWN_ATTRIBUTES + MAX_LABELS];
};

struct observation {
	uint32_t resource, context;
	int32_t stack;
	const struct sample *sample;
};

struct encoder {
	const struct selection *selection;
	const struct otlp_part *part;
	struct otlp_dictionary *dictionary;
	struct intern resources, contexts;
	struct map resource_by_task; /* plus one */
	VEC(uint64_t) weights;	     /* by resource */
	struct intern origins;	     /* what contexts are made from */
	VEC(uint32_t) context_by_origin;
	VEC(struct observation) observations;
	struct span span;
};

static void encoder_done(struct encoder *e)
{
	otlp_dictionary_free(e->dictionary);
	intern_done(&e->resources);
	intern_done(&e->contexts);
	map_done(&e->resource_by_task);
	vec_done(&e->weights);
	intern_done(&e->origins);
	vec_done(&e->context_by_origin);
	vec_done(&e->observations);
}

static void describe(struct buf *resource, const char *key, Otlp__AnyValue value)
{
	Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT;
	Otlp__Resource message = OTLP__RESOURCE__INIT;

	pair.key = (char *)key;
	pair.value = &value;
	message.n_attributes = 1;
	message.attributes = (Otlp__KeyValue *[]){ &pair };
	otlp_append(resource, &message.base);
}

/* A pod's name would make a service of each replica, and the number in kworker/0:1 one of each thread. */
static char *name_service(const struct task *task)
{
	if (*task->container_name)
		return str_dup(task->container_name);
	if (!*task->container && str_ends(task->unit, ".service"))
		return str_format("%.*s", (int)(strlen(task->unit) - strlen(".service")), task->unit);

	int len = strcspn(task->comm, "/");

	return len ? str_format("%.*s", len, task->comm) : str_dup("unknown_service");
}

static uint32_t add_resource(struct encoder *e, const struct task *task)
{
	struct label_set given = e->part->attributes;
	AUTO(free) char *service = name_service(task);
	AUTO_DONE(buf_done) struct buf resource = { 0 }, text = { 0 };
	const struct label own[] = {
		{ "service.name", service },
		{ "service.namespace", task->pod_namespace },
		{ "host.name", task->host },
		{ "container.id", task->container },
		{ "k8s.namespace.name", task->pod_namespace },
		{ "k8s.pod.name", task->pod },
		{ "k8s.container.name", task->container_name },
		{ "process.title", task->comm },
		{ "process.executable.name", path_base(task->exe) },
		{ "process.executable.path", task->exe },
		{ "process.command_line", task->cmdline },
		{ "process.linux.cgroup", task->cgroup },
	};

	for (size_t i = 0; i < ARRAY_LEN(own); i++) {
		if (!*own[i].value || label_set_value(given, own[i].key))
			continue;
		buf_truncate(&text, 0);
		text_add_printable(&text, own[i].value);
		describe(&resource, own[i].key, otlp_text_value(text.data));
	}
	if (task->pid && !label_set_value(given, "process.pid"))
		describe(&resource, "process.pid", otlp_int_value(task->pid));
	for (size_t i = 0; i < given.len; i++)
		describe(&resource, given.at[i].key, otlp_text_value(given.at[i].value));

	uint32_t number = intern_add(&e->resources, resource.data, resource.len);

	if (number == e->weights.len)
		vec_push(&e->weights, 0);
	return number;
}

static uint32_t find_resource(struct encoder *e, uint32_t task)
{
	if (!map_get(&e->resource_by_task, task))
		map_put(&e->resource_by_task, task,
			add_resource(e, &e->selection->profile->tasks.at[task]) + UINT64_C(1));
	return map_get(&e->resource_by_task, task) - 1;
}

/* An id is hexadecimal, of its exact size, and not zero. For any other text, `id` is left alone. */
static bool parse_id(const char *text, uint8_t *id, size_t size)
{
	if (!text || strlen(text) != 2 * size || text[strspn(text, "0123456789abcdefABCDEF")] ||
	    !text[strspn(text, "0")])
		return false;
	for (size_t i = 0; i < size; i++)
		id[i] = strtoul((char[]){ text[2 * i], text[2 * i + 1], 0 }, NULL, 16);
	return true;
}

/* A sample's keys must be distinct as they are spelt, and not empty. `taken` has those so far. */
static int32_t add_label(struct encoder *e, struct intern *taken, const struct label *label)
{
	AUTO(free) char *key = NULL;
	AUTO_DONE(buf_done) struct buf spelt = { 0 };

	text_add_printable(&spelt, label->key);
	for (key = str_dup(buf_str(&spelt)); !*key || intern_has(taken, key, strlen(key));) {
		AUTO(free) char *plain = key;

		key = str_format(TAKEN_KEY_PREFIX "%s", plain);
	}
	intern_add_str(taken, key);
	return otlp_text_attribute(e->dictionary, key, label->value);
}

static int by_index(const void *left, const void *right)
{
	return COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

static uint32_t add_context(struct encoder *e, const struct sample *sample, size_t phase)
{
	const struct profile *profile = e->selection->profile;
	const struct task *task = &profile->tasks.at[sample->task];
	struct label_set labels = profile_labels(profile, sample->labels);
	const struct label own[OWN_ATTRIBUTES - 1] = {
		{ "thread.name", task->thread_name },
		{ "profd.phase", profile->marks.len ? phase_name(profile, phase) : "" },
		{ "profd.kind", profile_detail(profile, sample)->kind },
	};
	struct otlp_link link = { 0 };
	bool has_trace = parse_id(label_set_value(labels, TRACE_ID_KEY), link.trace_id, OTLP_TRACE_ID_SIZE);
	bool has_span =
		has_trace && parse_id(label_set_value(labels, SPAN_ID_KEY), link.span_id, OTLP_SPAN_ID_SIZE);
	struct context context = { .resource = find_resource(e, sample->task),
				   .link = otlp_link(e->dictionary, link) };
	AUTO_DONE(intern_done) struct intern taken = { 0 };
	int32_t *end = context.attributes;

	intern_add_str(&taken, "thread.id");
	if (task->tid)
		*end++ = otlp_int_attribute(e->dictionary, "thread.id", task->tid);
	for (size_t i = 0; i < ARRAY_LEN(own); i++) {
		intern_add_str(&taken, own[i].key);
		if (*own[i].value)
			*end++ = otlp_text_attribute(e->dictionary, own[i].key, own[i].value);
	}
	for (size_t i = 0; i < labels.len; i++)
		if (!(has_trace && str_equal(labels.at[i].key, TRACE_ID_KEY)) &&
		    !(has_span && str_equal(labels.at[i].key, SPAN_ID_KEY)))
			*end++ = add_label(e, &taken, &labels.at[i]);
	qsort(context.attributes, end - context.attributes, sizeof(*end), by_index);
	return intern_add(&e->contexts, &context, (char *)end - (char *)&context);
}

static void observe(struct encoder *e, const struct sample *sample)
{
	const struct profile *profile = e->selection->profile;
	size_t phase = phase_at(profile, sample->time_ns);
	const uint64_t origin[] = { sample->task, sample->labels, phase,
				    (uintptr_t)profile_detail(profile, sample)->kind };
	uint32_t number = intern_add(&e->origins, origin, sizeof(origin));

	if (number == e->context_by_origin.len)
		vec_push(&e->context_by_origin, add_context(e, sample, phase));

	uint32_t resource = find_resource(e, sample->task);

	vec_push(&e->observations,
		 (struct observation){ resource, e->context_by_origin.at[number],
				       otlp_stack(e->dictionary, selection_leaf(e->selection, sample)),
				       sample });
	e->weights.at[resource] += sample->weight;
	e->span = (struct span){ MIN(e->span.from, sample->time_ns), MAX(e->span.to, sample->time_ns + 1) };
}

/* Viewers open the first profile, so that is the busiest. */
static int in_written_order(const void *left, const void *right, void *weights)
{
	const struct observation *a = left, *b = right;
	const uint64_t *weight = weights;
	const int orders[] = {
		COMPARE(weight[b->resource], weight[a->resource]),
		COMPARE(a->resource, b->resource),
		COMPARE(a->context, b->context),
		COMPARE(a->stack, b->stack),
		COMPARE(a->sample->time_ns, b->sample->time_ns),
	};

	for (size_t i = 0; i < ARRAY_LEN(orders); i++)
		if (orders[i])
			return orders[i];
	return COMPARE(a->sample, b->sample);
}

/* A sum has no one time, and all samples of a profile must have the same shape. */
static bool has_timestamps(const struct profile *profile)
{
	return !profile_is_summed(profile) && !profile->sums.len &&
	       !(profile->lacks & (LACKS_DATE | LACKS_SAMPLE_TIMES));
}

/* Adds the observations from `first` on that make one sample, and returns the next. */
static size_t add_sample(const struct encoder *e, size_t first, struct buf *out)
{
	const struct profile *profile = e->selection->profile;
	const struct observation *all = e->observations.at;
	const struct interned *stored = &e->contexts.items.at[all[first].context];
	struct context context = { 0 };
	AUTO_DONE(vec_done) VEC(int64_t) values = { 0 };
	AUTO_DONE(vec_done) VEC(uint64_t) times = { 0 };
	Otlp__Sample sample = OTLP__SAMPLE__INIT;
	Otlp__Profile message = OTLP__PROFILE__INIT;
	uint64_t total = 0;
	size_t next = first;

	for (; next < e->observations.len && all[next].context == all[first].context &&
	       all[next].stack == all[first].stack;
	     next++) {
		total += all[next].sample->weight;
		if (!has_timestamps(profile))
			continue;
		vec_push(&values, all[next].sample->weight);
		vec_push(&times, profile->recording.start_wall_ns + all[next].sample->time_ns);
	}
	if (!values.len)
		vec_push(&values, total);
	memcpy(&context, stored->data, stored->size);
	sample.stack_index = all[first].stack;
	sample.link_index = context.link;
	sample.attribute_indices = context.attributes;
	sample.n_attribute_indices = (stored->size - offsetof(struct context, attributes)) / sizeof(int32_t);
	sample.values = values.at;
	sample.n_values = values.len;
	sample.timestamps_unix_nano = times.at;
	sample.n_timestamps_unix_nano = times.len;
	message.n_samples = 1;
	message.samples = (Otlp__Sample *[]){ &sample };
	otlp_append(out, &message.base);
	return next;
}

static void add_header(const struct encoder *e, struct buf *out)
{
	const struct selection *selection = e->selection;
	Otlp__Profile header = OTLP__PROFILE__INIT;
	Otlp__ValueType type = OTLP__VALUE_TYPE__INIT;
	uint8_t id[PROFILE_ID_SIZE];

	type.type_strindex = otlp_string(e->dictionary, selection->event.name);
	type.unit_strindex = otlp_string(e->dictionary, selection_is_time(selection) ? "nanoseconds"
										     : selection->event.unit);
	header.sample_type = header.period_type = &type;
	header.period = MIN(selection->event.period, INT64_MAX);
	if (!(selection->profile->lacks & LACKS_DATE))
		header.time_unix_nano = selection->profile->recording.start_wall_ns + e->span.from;
	if (!(selection->profile->lacks & LACKS_DURATION))
		header.duration_nano = e->span.to - e->span.from;
	if (e->part->has_ids) {
		arc4random_buf(id, sizeof(id));
		header.profile_id = (ProtobufCBinaryData){ sizeof(id), id };
	}
	otlp_append(out, &header.base);
}

/* Adds the process whose observations begin at `first`, and returns where the next one's do. */
static size_t add_process(const struct encoder *e, size_t first, struct buf *out)
{
	uint32_t number = e->observations.at[first].resource;
	const struct interned *resource = &e->resources.items.at[number];
	AUTO_DONE(buf_done) struct buf profile = { 0 };
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeProfiles in_scope = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles process = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;
	size_t next = first;

	add_header(e, &profile);
	while (next < e->observations.len && e->observations.at[next].resource == number)
		next = add_sample(e, next, &profile);
	scope.name = "profd";
	scope.version = PROFD_VERSION;
	in_scope.scope = &scope;
	in_scope.n_profiles = 1;
	in_scope.profiles = &(ProtobufCBinaryData){ profile.len, (uint8_t *)profile.data };
	process.resource = (ProtobufCBinaryData){ resource->size, resource->data };
	process.n_scope_profiles = 1;
	process.scope_profiles = (Otlp__ScopeProfiles *[]){ &in_scope };
	request.n_resource_profiles = 1;
	request.resource_profiles = (Otlp__ResourceProfiles *[]){ &process };
	otlp_append(out, &request.base);
	return next;
}

int otlp_write(const struct selection *selection, const struct otlp_part *part, size_t max_size,
	       struct buf *out)
{
	AUTO_DONE(encoder_done)
	struct encoder e = { .selection = selection,
			     .part = part,
			     .dictionary = otlp_dictionary_new(selection),
			     .span = part->span };
	size_t start = out->len;

	for (size_t i = 0; i < part->count; i++) {
		observe(&e, part->samples[i]);
		if (otlp_dictionary_size(e.dictionary) > max_size)
			return -EFBIG;
	}
	if (part->count)
		qsort_r(e.observations.at, part->count, sizeof(*e.observations.at), in_written_order,
			e.weights.at);
	for (size_t next = 0; next < part->count;) {
		next = add_process(&e, next, out);
		if (out->len - start + otlp_dictionary_size(e.dictionary) > max_size)
			return -EFBIG;
	}
	otlp_dictionary_write(e.dictionary, out);
	return out->len - start > max_size ? -EFBIG : (int)intern_count(&e.resources);
}

int export_otlp(const struct selection *selection, const struct query *query, struct buf *out)
{
	const spans *live = &selection->period.live;
	AUTO_DONE(vec_done) VEC(const struct sample *) samples = { 0 };

	(void)query;
	SAMPLES_EACH(sample, selection)
		vec_push(&samples, sample);

	struct otlp_part part = { .samples = samples.at, .count = samples.len, .span = { UINT64_MAX, 0 } };

	if (live->len)
		part.span = (struct span){ live->at[0].from, live->at[live->len - 1].to };

	int profiles = otlp_write(selection, &part, export_size_limit() / OTLP_COPIES, out);

	return MIN(profiles, 0);
}
