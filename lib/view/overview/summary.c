/*
 * The summary, on one screen: what was recorded, a row for each phase, where the time went, how reliable that
 * is, and the next command.
 */
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/shorten.h"
#include "lib/view/methods/events.h"
#include "lib/view/methods/heap_gaps.h"
#include "lib/view/owners.h"
#include "lib/view/quality.h"
#include "lib/view/stacks/calls.h"
#include "lib/view/stacks/naming.h"
#include "lib/view/tasks/usage.h"

#include <math.h>

#define SCREEN_WIDTH 80
#define SHOWN_PHASES 6
#define SHOWN_FUNCTIONS 5
#define SHOWN_PAUSES 2
#define STEP_WIDTH 32

static const struct column columns[] = {
	{ "phase", "PHASE", TYPE_TEXT, 0 },
	{ "recorded_ns", "TIME", TYPE_DURATION, 0 },
	{ "cpu_ns", "CPU", TYPE_DURATION, COLUMN_DETAIL },
	{ "cores", "CORES", TYPE_NUMBER, 0 },
	{ "user_pct", "USER", TYPE_PERCENT, COLUMN_OPTIONAL },
	{ "kernel_pct", "KERNEL", TYPE_PERCENT, COLUMN_OPTIONAL },
	{ "faults_per_second", "FAULTS/S", TYPE_COUNT, 0 },
	{ "syscalls_per_second", "SYSCALLS/S", TYPE_COUNT, 0 },
	{ "samples", "SAMPLES", TYPE_COUNT, 0 },
};

struct named_phase {
	struct usage usage;
	uint64_t recorded_ns;
};

static void add_phase(struct table *table, const char *name, const struct named_phase *phase)
{
	const struct usage *usage = &phase->usage;
	struct cell kernel = usage_kernel_percent(usage);
	double seconds = (double)phase->recorded_ns / SECOND;

	table_add(table, cell_text(name), cell_uint(phase->recorded_ns),
		  cell_estimate_if(usage->is_cut, cell_uint(usage->counts[COUNTER_CPU_NS])),
		  cell_estimate_if(usage->is_cut,
				   cell_real((double)usage->counts[COUNTER_CPU_NS] / phase->recorded_ns)),
		  kernel.kind == CELL_NONE ? kernel : cell_real(100 - kernel.real), kernel,
		  cell_estimate_if(usage->is_cut, cell_real(usage_faults(usage) / seconds)),
		  cell_estimate_if(usage_estimates_syscalls(usage),
				   cell_real(usage->counts[COUNTER_SYSCALLS] / seconds)),
		  cell_uint(usage->samples));
}

/* The phases of a repeated mark share a row. */
static void add_phases(struct table *table, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	AUTO(free) struct usage *usages = usage_by_phase(selection);
	AUTO(free) struct named_phase *phases = mem_zalloc(phase_count(profile), sizeof(*phases));
	AUTO_DONE(intern_done) struct intern names = { 0 };

	for (size_t i = 0; i < phase_count(profile); i++) {
		/* A time range that begins at a mark has nothing before it. */
		if (!period_meets(&selection->period, phase_span(profile, i)) || !phase_span(profile, i).to)
			continue;

		struct named_phase *phase = &phases[intern_add_str(&names, phase_name(profile, i))];

		usage_add(&phase->usage, &usages[i]);
		phase->recorded_ns += period_live_ns(&selection->period, phase_span(profile, i));
	}
	for (size_t i = 0; i < intern_count(&names) && !(profile->lacks & LACKS_COUNTS); i++)
		add_phase(table, intern_at(&names, i), &phases[i]);
}

static void add_count(struct table *table, const char *prefix, const char *name, uint64_t count)
{
	AUTO(free) char *key = str_format("%s%s", prefix, name);

	table_add_fact(table, key, NULL, TYPE_COUNT, cell_uint(count));
}

static void add_totals(struct table *table, const struct selection *selection, const struct quality *quality)
{
	const struct profile *profile = selection->profile;
	const struct recording *recording = &profile->recording;
	struct usage usage = usage_total(selection);
	uint32_t metrics = selection_metrics(selection).at_all;
	bool is_own = !(profile->lacks & LACKS_COUNTS), has_duration = !(profile->lacks & LACKS_DURATION);
	const struct {
		const char *key;
		struct cell cell;
	} facts[] = {
		{ "id", cell_text(recording->id) },
		{ "session_name", cell_text(recording->name) },
		{ "targets", cell_text(recording->targets) },
		{ "host", cell_text(recording->host) },
		{ "time", cell_if(!(profile->lacks & LACKS_DATE),
				  cell_text(human_timestamp(recording->start_wall_ns).text)) },
		{ "ending", cell_text(ending_names[profile->progress.ending]) },
		{ "duration_ns", cell_if(has_duration, cell_uint(profile->progress.duration_ns)) },
		{ "recorded_ns", cell_if(has_duration, cell_uint(selection_live_ns(selection))) },
		{ "kernel_pct", usage_kernel_percent(&usage) },
		{ "whole_pct", cell_if(is_own, cell_real(quality->whole_percent)) },
		{ "truncated_pct", cell_if(is_own, cell_real(quality->truncated_percent)) },
		{ "unnamed_pct", cell_real(naming_unnamed_percent(selection)) },
		{ "lost_pct", cell_real(quality->lost_percent) },
		{ "whole_samples", cell_if(is_own, cell_uint(quality->whole)) },
		{ "truncated_samples", cell_if(is_own, cell_uint(quality->truncated)) },
		{ "no_user_stack_samples", cell_uint(selection->ends[WALK_NO_USER_STACK]) },
	};

	for (size_t i = 0; i < ARRAY_LEN(facts); i++)
		table_add_fact(table, facts[i].key, NULL, TYPE_NUMBER, facts[i].cell);
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		table_add_fact(table, counter_names[i], NULL, TYPE_COUNT,
			       cell_if(is_own && !(counter_needs(i) & ~metrics), cell_uint(usage.counts[i])));
	table_add_fact(table, "syscalls_exact", NULL, TYPE_BOOL,
		       cell_bool(is_own && !usage_estimates_syscalls(&usage) &&
				 !quality->losses[LOSS_SKIPPED_EVENTS]));
	for (size_t i = WALK_NO_RULE; i < WALK_END_COUNT; i++)
		add_count(table, "truncated_", walk_end_names[i], selection->ends[i]);
	for (size_t i = 0; i < LOSS_KIND_COUNT; i++)
		add_count(table, "lost_", loss_names[i], quality->losses[i]);
}

static void add_short(struct buf *out, const char *text, enum column_type type, size_t width)
{
	AUTO_DONE(buf_done) struct buf printable = { 0 };

	text_add_printable(&printable, text);
	shorten(&printable, type, width);
	buf_add_str(out, buf_str(&printable));
}

static void add_heading(struct table *table, const struct profile *profile)
{
	static const char *const endings[ENDING_COUNT] = {
		[ENDING_NONE] = ", unfinished",
		[ENDING_MAX_TIME] = ", ended by --max-time",
		[ENDING_DAEMON_STOPPED] = ", ended when profd stopped",
		[ENDING_INTERRUPTED] = ", interrupted",
		[ENDING_WRITE_FAILED] = ", ended by a failed write",
		[ENDING_SNAPSHOT] = " so far",
	};
	AUTO_DONE(buf_done) struct buf targets = { 0 };

	add_short(&targets, *profile->recording.targets ? profile->recording.targets : "Recording", TYPE_TEXT,
		  SCREEN_WIDTH / 2);
	if (!(profile->lacks & LACKS_DURATION))
		buf_printf(&targets, ": %s%s", human_duration(profile->progress.duration_ns).text,
			   endings[profile->progress.ending] ?: "");
	if (!(profile->lacks & LACKS_DATE))
		buf_printf(&targets, ", from %s",
			   human_value(TYPE_TIME, profile->recording.start_wall_ns).text);
	table_add_intro(table, "%s", targets.data);
}

static void describe_pause(struct buf *out, const struct profile *profile, const struct pause *pause)
{
	const struct pause *resume = pause + 1, *end = profile->pauses.at + profile->pauses.len;

	while (resume < end && !(resume->resumed && resume->scope == pause->scope && resume->id == pause->id))
		resume++;
	buf_add_str(out, out->len ? "; " : "Paused: ");
	if (pause->scope == PAUSE_PROCESS || pause->scope == PAUSE_THREAD)
		buf_printf(out, "%s %u ", pause_scope_names[pause->scope], pause->id);
	buf_printf(out, "from %s to %s by %s",
		   pause->time_ns ? human_duration(pause->time_ns).text : "the start",
		   resume < end ? human_duration(resume->time_ns).text : "the end",
		   *pause->who ? pause->who : "someone");
}

static void add_pauses(struct table *table, const struct profile *profile)
{
	AUTO_DONE(buf_done) struct buf line = { 0 };
	size_t count = 0;

	VEC_EACH(pause, &profile->pauses)
		if (!pause->resumed && count++ < SHOWN_PAUSES)
			describe_pause(&line, profile, pause);
	if (count > SHOWN_PAUSES)
		buf_printf(&line, "; %zu more in -v marks", count - SHOWN_PAUSES);
	if (count)
		table_add_intro(table, "%s", line.data);
	table_add_fact(table, "paused", NULL, TYPE_TEXT,
		       cell_text(count ? line.data + strlen("Paused: ") : NULL));
}

static const char *text_at(const struct table *table, size_t row, const char *key)
{
	struct error ignored;

	return table_cell(table, row, table_find_column(table, key, &ignored))->text;
}

static bool is_landmark(const struct code *code, uint32_t call, uint32_t caller)
{
	const struct routine *routine = call_routine(code, call);

	return routine->named &&
	       (!routine->system || (!call_is_inlined(call) && !call_routine(code, caller)->system));
}

/*
 * The hot path, as much of its inner end as fits on a line. Before the last step, it has only the program's
 * own functions and the libraries' functions that they call. With a `width` of 0, names are whole.
 */
static char *describe_hot_path(const struct selection *selection, const struct tree *calls, size_t width)
{
	const struct tree_node *nodes = calls->nodes.at;
	AUTO_DONE(vec_done) ranking path = calls_hot_path(calls);
	char *text = str_format(
		"(%s)",
		human_percent(
			cell_percent(nodes[path.at[path.len - 1]].total.weight, selection->total.weight).real)
			.text);
	const char *link = " ";

	for (size_t i = path.len; i--;) {
		AUTO_DONE(buf_done) struct buf step = { 0 };
		uint32_t call = nodes[path.at[i]].key;
		bool last = i + 1 == path.len;

		if (!last && !is_landmark(&selection->code, call, nodes[path.at[i - (i > 0)]].key)) {
			link = " >> ";
			continue;
		}

		AUTO(free) char *inner = text;

		add_short(&step, routine_label(call_routine(&selection->code, call)), TYPE_NAME,
			  width ? STEP_WIDTH : SIZE_MAX);
		if (!last && text_width(buf_str(&step)) + text_width(inner) + strlen("Hot path: >>  >> ") >
				     (width ?: SCREEN_WIDTH))
			return str_format(">> %s", inner);
		text = str_format("%s%s%s", buf_str(&step), link, inner);
		link = " > ";
	}
	return text;
}

static int add_hot_spots(struct table *table, const struct selection *selection, const struct query *query,
			 struct error *error)
{
	AUTO_DONE(tree_done) struct tree calls;
	struct table *functions;
	int err = calls_top_down(&calls, selection, query, error)
			  ?: view_make(&functions_view, selection, query, &functions, error);

	if (err)
		return err;
	vec_push(&table->parts, functions);
	functions->intro.len = 0;
	table_limit(functions, SHOWN_FUNCTIONS);
	while (table_rows(functions) && !cell_is_set(table_cell(functions, table_rows(functions) - 1, 0)))
		functions->cells.len -= functions->columns.len;
	/* In 80 columns, the room is better spent on whole names. */
	functions->columns.at[table_find_column(functions, "inclusive", error)].flags |= COLUMN_DETAIL;
	functions->columns.at[table_find_column(functions, "module", error)].flags |= COLUMN_OPTIONAL;
	if (calls.nodes.len > 1) {
		AUTO(free)
		char *path = describe_hot_path(selection, &calls, query->render.width);

		table_add_intro(functions, "Hot path: %s", path);
		table_add_fact(table, "hot_path", NULL, TYPE_TEXT, cell_text(path));
	}
	return 0;
}

/* A percentage of faults, rounded so that a small one never reads as zero. */
static struct human flaw(double percent)
{
	return percent > 0 && percent < 0.1 ? (struct human){ "<0.1%" } : human_percent(percent);
}

static bool has_losses(const struct quality *quality)
{
	for (size_t i = 0; i < LOSS_KIND_COUNT; i++)
		if (quality->losses[i])
			return true;
	return false;
}

static void add_quality(struct table *table, const struct selection *selection, const struct quality *quality)
{
	AUTO_DONE(buf_done) struct buf line = { 0 };

	if (!selection->total.samples && !has_losses(quality))
		return;
	if (selection->profile->lacks & LACKS_COUNTS)
		buf_add_str(&line, "Imported, so stacks may be cut");
	else
		buf_printf(&line, "Stacks: %s whole",
			   human_percent(floor(quality->whole_percent * 10) / 10).text);
	if (quality->truncated)
		buf_printf(&line, " (%s cut, most by %s)", human_count(quality->truncated).text,
			   walk_end_phrases[quality->commonest]);
	buf_printf(&line, ". Samples: %s unnamed, %s lost", flaw(naming_unnamed_percent(selection)).text,
		   flaw(quality->lost_percent).text);
	if (quality->losses[LOSS_SAMPLES])
		buf_printf(&line, " (%s)", human_count(quality->losses[LOSS_SAMPLES]).text);
	for (enum loss_kind kind = LOSS_SAMPLES + 1; kind < LOSS_KIND_COUNT; kind++)
		if (quality->losses[kind])
			buf_printf(&line, "; lost %s %s", human_count(quality->losses[kind]).text,
				   loss_phrases[kind]);
	table_add_note(table, "%s.", line.data);
}

static int add_next_step(struct table *table, const struct selection *selection, const struct query *query,
			 struct error *error)
{
	/* An empty selection needs another filter, and a warning says so. */
	if (query->filter_flags.len && selection_is_empty(selection))
		return 0;

	AUTO(table_free) struct table *advice = NULL;
	struct query first = *query;

	first.limit = 1;

	int err = view_make(&advice_view, selection, &first, &advice, error);

	if (err || !table_rows(advice))
		return err;
	/* The hottest function is on the screen already. */
	if (!str_equal(text_at(advice, 0, "rule"), "hot_function"))
		table_add_note(table, "%s", text_at(advice, 0, "finding"));
	table_add_note(table, NEXT_COMMAND "%s", text_at(advice, 0, "command"));
	table_add_fact(table, "next", NULL, TYPE_TEXT, cell_text(text_at(advice, 0, "command")));
	return 0;
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	struct quality quality = quality_measure(selection);

	table->width = SCREEN_WIDTH;
	add_heading(table, selection->profile);
	view_describe_weights(table, selection, query);
	events_add_others(table, selection);
	owners_describe(table, selection);
	add_pauses(table, selection->profile);
	add_totals(table, selection, &quality);
	add_phases(table, selection);
	usage_describe_cut(table, selection);
	view_describe_counts(table, query);
	add_quality(table, selection, &quality);
	if (event_traits_of(selection->event.name)->has_blocks)
		heap_gaps_describe_resident(table, selection);
	return add_hot_spots(table, selection, query, error) ?: add_next_step(table, selection, query, error);
}

const struct view summary_view = {
	.name = "summary",
	.help = "One screen: phases, hot path, top functions, and what to type next",
	COLUMNS(columns),
	.fill = fill,
	.limit = SHOWN_PHASES,
	.ignores_times = true,
};
