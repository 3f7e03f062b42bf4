#include "lib/view/query.h"

#include "lib/base/clock.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"
#include "lib/render/escape.h"
#include "lib/view/choice.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

static int set_text(struct query *query, const char *text, void *field, struct error *error)
{
	if (!*text)
		return error_set(error, -EINVAL, "the value is empty; give one, or leave the option out");
	*(const char **)field = intern_str(&query->strings, text);
	return 0;
}

static int add_word(struct query *query, const char *text, void *field, struct error *error)
{
	return set_text(query, text, vec_push((struct words *)field, ""), error);
}

static int add_list(struct query *query, const char *text, void *field, struct error *error)
{
	AUTO(free) char *copy = str_dup(text);
	int err = 0;

	for (char *rest = copy; rest && !err;)
		err = add_word(query, str_trim(strsep(&rest, ",")), field, error);
	return err;
}

/* A comma may separate two names, or belong to one, so both readings are added. */
static int add_names(struct query *query, const char *text, void *field, struct error *error)
{
	struct error ignored;

	add_list(query, text, field, &ignored);
	return add_word(query, text, field, error);
}

static int add_ids(struct query *query, const char *text, void *field, struct error *error)
{
	int err = add_list(query, text, field, error);
	uint64_t id;

	VEC_EACH(word, (struct words *)field)
		if (!err && parse_uint(*word, 0, INT32_MAX, &id))
			err = error_set(error, -EINVAL,
					"'%.40s' is not an id; give numbers such as 4242,4250", *word);
	return err;
}

static int set_switch(struct query *query, const char *text, void *field, struct error *error)
{
	(void)query;
	if (parse_bool(*text ? text : "yes", field))
		return error_set(error, -EINVAL, "'%.40s' is neither yes nor no", text);
	return 0;
}

static int set_limit(struct query *query, const char *text, void *field, struct error *error)
{
	uint64_t rows;

	(void)query;
	if (parse_uint(text, 0, UINT32_MAX, &rows))
		return error_set(error, -EINVAL,
				 "'%.40s' is not a number of rows; give one such as 20, or 0 for all", text);
	*(size_t *)field = rows ?: SIZE_MAX;
	return 0;
}

static int set_group(struct query *query, const char *text, void *field, struct error *error)
{
	if (!str_starts(text, GROUP_LABEL_PREFIX) && !str_equal(text, "label"))
		return group_parse(text, field, error);
	if (strlen(text) <= strlen(GROUP_LABEL_PREFIX))
		return error_set(error, -EINVAL, "the label has no key; give one such as label:tenant");
	query->group_by = GROUP_LABEL;
	query->group_label = intern_str(&query->strings, text) + strlen(GROUP_LABEL_PREFIX);
	return 0;
}

const char *query_group_name(const struct query *query)
{
	return query->group_by == GROUP_LABEL ? query->group_label - strlen(GROUP_LABEL_PREFIX)
					      : group_names[query->group_by];
}

static int add_label(struct query *query, const char *text, void *field, struct error *error)
{
	if (*text == '=' || !strchr(text, '='))
		return error_set(
			error, -EINVAL,
			"'%.40s' is not KEY=VALUE; give one such as tenant=acme, 'tenant=*' for any value, or tenant= for none",
			text);
	return add_word(query, text, field, error);
}

static int set_interval(struct query *query, const char *text, void *field, struct error *error)
{
	(void)query;
	if (parse_duration(text, field) || *(uint64_t *)field < MILLISECOND)
		return error_set(error, -EINVAL,
				 "'%.40s' is not a duration of 1ms or more; give one such as 100ms or 5s",
				 text);
	return 0;
}

/* Digits with an optional point, and then any of the characters in `trailing`. NAN if it is not that. */
static double read_number(const char *text, const char *trailing)
{
	char *end;
	double value = strtod(text, &end);

	return end > text && !end[strspn(end, trailing)] && value < 1e18 ? value : NAN;
}

static int set_percent(struct query *query, const char *text, void *field, struct error *error)
{
	double percent = read_number(text, " %\t\r\n");

	(void)query;
	if (!(percent >= 0))
		return error_set(error, -EINVAL, "'%.40s' is not a percentage; give one such as 5 or 0.5",
				 text);
	*(struct optional_percent *)field = (struct optional_percent){ true, percent };
	return 0;
}

static int set_amount(struct query *query, const char *text, void *field, struct error *error)
{
	double amount = read_number(text, " \t\r\n");

	(void)query;
	if (!(amount >= 1e-6))
		return error_set(error, -EINVAL, "'%.40s' is not a positive number; give one such as 100000",
				 text);
	*(double *)field = amount;
	return 0;
}

static int set_request(struct query *query, const char *text, void *field, struct error *error)
{
	uint64_t id;

	(void)query;
	if (parse_uint(text, 1, UINT32_MAX, &id))
		return error_set(error, -EINVAL, "'%.40s' is not a request's id; -v requests lists them",
				 text);
	*(uint32_t *)field = id;
	return 0;
}

static int set_slowest(struct query *query, const char *text, void *field, struct error *error)
{
	double percent = read_number(text, " %\t\r\n");

	(void)query;
	if (!(percent > 0 && percent <= 100))
		return error_set(
			error, -EINVAL,
			"'%.40s' is not a percentage above 0 and up to 100; give one such as 1 or 0.1", text);
	*(double *)field = percent;
	return 0;
}

#define ALL (FOR_REPORT | FOR_DIFF | FOR_EXPORT | FOR_EXPLAIN)
#define TABLES (FOR_REPORT | FOR_DIFF | FOR_EXPLAIN)
#define INTO(parse, field) parse, offsetof(struct query, field)

/* clang-format off */
const struct query_option query_options[] = {
	{ "view", 'v', "VIEW,...", FOR_REPORT, "What to show (default: summary)", INTO(add_list, views) },
	{ "format", 'f', "FORMAT", ALL, "The output format (default: from the extension of -o)",
	  INTO(set_text, format) },

	{ "by", 0, "KEY", FOR_DIFF, "Compare by function (default), module, line or comm", INTO(set_text, by) },
	{ "column", 0, "COLUMN", FOR_DIFF, "Compare exclusive (default) or inclusive cost",
	  INTO(set_text, column) },
	{ "before-phase", 0, "MARK", FOR_DIFF, "Use this phase of the before side",
	  INTO(set_text, before_phase) },
	{ "after-phase", 0, "MARK", FOR_DIFF, "Use this phase of the after side",
	  INTO(set_text, after_phase) },
	{ "shares", 0, NULL, FOR_DIFF, "Compare shares of each side's total", INTO(set_switch, shares) },
	{ "per", 0, "UNIT", FOR_DIFF, "Compare cost per second, or per syscall:NAME", INTO(set_text, per) },
	{ "before-ops", 0, "N", FOR_DIFF, "Units of work in each before recording",
	  INTO(set_amount, before_ops) },
	{ "after-ops", 0, "N", FOR_DIFF, "Units of work in each after recording",
	  INTO(set_amount, after_ops) },
	{ "threshold", 0, "PERCENT", FOR_DIFF, "Hide changes smaller than this share of the total",
	  INTO(set_percent, threshold) },
	{ "fail-above", 0, "PERCENT", FOR_DIFF, "Exit 4 if a row or the total grew by more than this share of the total",
	  INTO(set_percent, fail_above) },

	{ "baseline-since", 0, "TIME|MARK", FOR_EXPLAIN, "The start of the usual time to compare with",
	  INTO(set_text, baseline_since) },
	{ "baseline-until", 0, "TIME|MARK", FOR_EXPLAIN, "Its end (default: the start of the range)",
	  INTO(set_text, baseline_until) },
	{ "around", 0, "MARK|TIME", FOR_EXPLAIN, "Compare the time after a mark or a time with the time before it",
	  INTO(set_text, around) },
	{ "window", 0, "DURATION", FOR_EXPLAIN, "The length of each side of --around (default: 1h)",
	  INTO(set_interval, window_ns) },

	{ "event", 'e', "EVENT", ALL, "The event: cpu (default), another one, wall, or a kind such as waits:lock", INTO(set_text, filter.event) },
	{ "since", 0, "TIME|MARK", ALL, "Start at a time (10m, 03:10, yesterday, a date) or a mark",
	  INTO(set_text, filter.since) },
	{ "until", 0, "TIME|MARK", ALL, "End at a time or a mark; with no SOURCE, --since and --until read history",
	  INTO(set_text, filter.until) },
	{ "phase", 0, "MARK", ALL, "Only the phase that begins at this mark; the first is 'start'",
	  INTO(add_word, filter.phases) },
	{ "from", 0, "MARK|TIME", ALL, "Start at a mark, or at an offset such as 1.5s", INTO(set_text, filter.from) },
	{ "to", 0, "MARK|TIME", ALL, "End at a mark, or at an offset", INTO(set_text, filter.to) },
	{ "pid", 0, "PID,...", ALL, "Only these processes", INTO(add_ids, filter.pids) },
	{ "tid", 0, "TID,...", ALL, "Only these threads", INTO(add_ids, filter.tids) },
	{ "comm", 0, "NAME,...", ALL, "Only processes with this name or glob",
	  INTO(add_names, filter.comms) },
	{ "thread", 0, "NAME,...", ALL, "Only threads with this name or glob",
	  INTO(add_names, filter.thread_names) },
	{ "exe", 0, "PATH,...", ALL, "Only processes that run this file", INTO(add_names, filter.exes) },
	{ "unit", 0, "UNIT,...", ALL, "Only this systemd unit", INTO(add_names, filter.units) },
	{ "cgroup", 0, "PATH,...", ALL, "Only this cgroup and those below it",
	  INTO(add_names, filter.cgroups) },
	{ "container", 0, "ID,...", ALL, "Only containers with this name, or whose id starts with this",
	  INTO(add_list, filter.containers) },
	{ "pod", 0, "NAME,...", ALL, "Only these Kubernetes pods", INTO(add_names, filter.pods) },
	{ "namespace", 0, "NAME,...", ALL, "Only these Kubernetes namespaces", INTO(add_names, filter.namespaces) },
	{ "host", 0, "NAME,...", ALL, "Only these hosts of a merged file", INTO(add_names, filter.hosts) },
	{ "cmdline", 0, "REGEX", ALL, "Only matching command lines and titles",
	  INTO(set_text, filter.cmdline) },
	{ "label", 0, "KEY=VALUE", ALL, "Only samples whose label has this value or glob",
	  INTO(add_label, filter.labels) },
	{ "module", 0, "NAME,...", ALL, "Only samples taken in this program or library",
	  INTO(add_names, filter.modules) },
	{ "focus", 0, "REGEX", ALL, "Only stacks with a matching function", INTO(add_word, filter.focus) },
	{ "ignore", 0, "REGEX", ALL, "Drop stacks with a matching function", INTO(add_word, filter.ignore) },
	{ "request", 0, "ID", ALL, "Only the work done for this request", INTO(set_request, filter.request) },
	{ "slowest", 0, "PERCENT", ALL, "Only the work done for this share of each program's requests, the slowest",
	  INTO(set_slowest, filter.slowest) },
	{ "just-my-code", 0, NULL, ALL, "Fold system libraries into their callers",
	  INTO(set_switch, filter.just_my_code) },
	{ "runtime-only", 0, NULL, ALL, "Keep only the frames of interpreters and JITs",
	  INTO(set_switch, filter.runtime_only) },
	{ "no-inline", 0, NULL, ALL, "Fold inlined functions into their callers",
	  INTO(set_switch, filter.no_inline) },

	{ "sort", 0, "COLUMN,...", TABLES, "Sort the rows; COLUMN:asc or COLUMN:desc sets the direction",
	  INTO(set_text, sort) },
	{ "columns", 0, "COLUMN,...", TABLES, "Show only these columns", INTO(set_text, columns) },
	{ "limit", 'n', "ROWS", TABLES, "Show only the first rows; 0 shows all", INTO(set_limit, limit) },
	{ "group-by", 0, "KEY", FOR_REPORT, "comm, exe, parent, unit, cgroup, container, container_name, pod, namespace, cmdline, host, label:KEY",
	  INTO(set_group, group_by) },
	{ "root", 0, "REGEX", FOR_REPORT, "Start call-tree and hot-path at this function",
	  INTO(set_text, root) },
	{ "inverted", 0, NULL, FOR_REPORT, "Invert call-tree: start at the sampled functions, and show their callers",
	  INTO(set_switch, inverted) },
	{ "min-percent", 0, "PERCENT", FOR_REPORT, "Trim branches below this (default: 0.5)",
	  INTO(set_percent, min_percent) },
	{ "full", 0, NULL, FOR_REPORT, "Neither trim nor fold trees", INTO(set_switch, full) },
	{ "interval", 0, "DURATION", FOR_REPORT, "The time that one row of timeline or counters covers",
	  INTO(set_interval, interval_ns) },
	{ 0 },
};
/* clang-format on */

const struct query_option *query_find_option(enum query_use use, const char *name)
{
	for (const struct query_option *option = query_options; option->name; option++)
		if (option->uses & use && strcasecmp(option->name, name) == 0)
			return option;
	return NULL;
}

bool query_option_repeats(const struct query_option *option)
{
	return option->parse == add_word || option->parse == add_list || option->parse == add_names ||
	       option->parse == add_ids || option->parse == add_label;
}

void query_done(struct query *query)
{
	for (const struct query_option *option = query_options; option->name; option++)
		if (query_option_repeats(option))
			vec_done((char *)query + option->offset);
	buf_done(&query->filter_flags);
	vec_done(&query->flags);
	intern_done(&query->strings);
}

static void add_flag(struct buf *out, struct query_flag flag)
{
	buf_printf(out, " --%s%s", flag.name, flag.value ? " " : "");
	if (flag.value)
		escape_shell(out, flag.value);
}

void query_add_filter_flags(struct buf *out, const struct query *query, const char *event, const char *phase)
{
	VEC_EACH(flag, &query->flags)
		if (!(event && str_equal(flag->name, "event")) && !(phase && str_equal(flag->name, "phase")))
			add_flag(out, *flag);
	if (event && *event)
		add_flag(out, (struct query_flag){ "event", event });
	if (phase && *phase)
		add_flag(out, (struct query_flag){ "phase", phase });
}

static int set_option(struct query *query, const struct query_option *option, const char *value,
		      struct error *error)
{
	char *field = (char *)query + option->offset;
	struct error cause;

	if (option->parse(query, value, field, &cause))
		return error_set(error, -EINVAL, "--%s: %s", option->name, cause.text);
	_Static_assert(offsetof(struct query, filter) == 0, "a filter's options have the lowest offsets");
	if (option->offset >= sizeof(query->filter) || (!option->value && !*(bool *)field))
		return 0;

	struct query_flag flag = { option->name, option->value ? intern_str(&query->strings, value) : NULL };

	vec_push(&query->flags, flag);
	add_flag(&query->filter_flags, flag);
	return 0;
}

int query_set(struct query *query, enum query_use use, const char *name, const char *value,
	      struct error *error)
{
	AUTO(free) char *hyphened = str_dup(name);
	AUTO_DONE(buf_done) struct buf choices = { 0 };

	for (char *at = hyphened; (at = strchr(at, '_'));)
		*at = '-';

	const struct query_option *option = query_find_option(use, hyphened);

	if (option)
		return set_option(query, option, value ?: "", error);
	for (option = query_options; option->name; option++)
		if (option->uses & use)
			buf_printf(&choices, "%s%s", choices.len ? ", " : "", option->name);
	return error_set(error, -EINVAL, "no option '%.40s'; choose from %s", name, buf_str(&choices));
}

int query_find_format(const struct query *query, const struct format **ret, struct error *error)
{
	int found = query->format
			    ? choice_find(query->format, "format", formats, SIZE_MAX, sizeof(*formats), error)
			    : 0;

	for (int i = 0; !query->format && query->output_path && formats[i].name; i++)
		if (choice_has_extension(query->output_path, formats[i].extensions))
			found = i;
	if (!found && !query->format)
		found = choice_check_extension(query->output_path, error);
	if (found < 0)
		return found;
	*ret = &formats[found];
	return 0;
}

bool query_is_for_people(const struct query *query)
{
	const struct format *format;

	return query_find_format(query, &format, &(struct error){ "" }) == 0 &&
	       format->audience == FOR_PEOPLE;
}

int query_arrange(const struct query *query, const struct format *format, size_t usual_limit,
		  struct table *table, struct error *error)
{
	int err = query->sort ? table_sort(table, query->sort, error) : 0;

	table_limit(table, query->limit ?: format->audience == FOR_PEOPLE ? usual_limit : 0);
	return err || !query->columns ? err : table_pick_columns(table, query->columns, error);
}

void answer_done(struct answer *answer)
{
	buf_done(&answer->body);
	buf_done(&answer->warnings);
}

void answer_render(struct answer *answer, const struct query *query, const struct format *format,
		   struct table *const *tables, size_t count)
{
	render_tables(format, tables, count, &query->render, &answer->body);
	answer->media_type = format->media_type;
	for (size_t i = 0; format->audience == FOR_SPREADSHEETS && i < count; i++)
		VEC_EACH(note, &tables[i]->notes)
			answer_warn(answer, "%s", *note);
}

void answer_warn(struct answer *answer, const char *format, ...)
{
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	AUTO_DONE(buf_done) struct buf text = { 0 };

	text_add_printable(&text, line);
	buf_add_char(&text, '\n');
	/* Each segment of history, and each side of a comparison, may give the same one. */
	if (!strstr(buf_str(&answer->warnings), text.data))
		buf_add(&answer->warnings, text.data, text.len);
}

void table_note_warnings(struct table *table, const char *warnings)
{
	for (const char *line = warnings; *line; line = strchr(line, '\n') + 1)
		table_add_note(table, "Warning: %.*s.", (int)strcspn(line, "\n"), line);
}
