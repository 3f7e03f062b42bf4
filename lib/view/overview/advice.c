/* Rules that read a profile and name the next command. Those that find the profile unreliable come first. */
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/filter/events.h"
#include "lib/profile/tasks.h"
#include "lib/render/escape.h"
#include "lib/render/shorten.h"
#include "lib/view/methods/heap_gaps.h"
#include "lib/view/overview/runtime_advice.h"
#include "lib/view/quality.h"
#include "lib/view/stacks/naming.h"
#include "lib/view/stacks/overhead.h"
#include "lib/view/tasks/usage.h"

#include <math.h>

#define FEW_SAMPLES 200
#define MANY_PROCESSES 30
#define NAME_WIDTH 40

static const struct column columns[] = {
	{ "rule", "RULE", TYPE_TEXT, COLUMN_DETAIL },
	{ "finding", "FINDING", TYPE_TEXT, COLUMN_DETAIL },
	{ "command", "COMMAND", TYPE_TEXT, COLUMN_DETAIL },
};

struct advisor {
	const struct selection *selection;
	const struct query *query;
	const struct event_traits *traits; /* of the selected event */
	struct usage usage;
	struct quality quality;
	double seconds, cpu_seconds;
	struct buf finding, command; /* a rule that applies fills both */
};

static void advisor_done(struct advisor *advisor)
{
	buf_done(&advisor->finding);
	buf_done(&advisor->command);
}

static void suggest_view(struct advisor *advisor, const char *view)
{
	AUTO(free) char *command = view_command(advisor->query, view);

	buf_add_str(&advisor->command, command);
}

static double sampling_rate(const struct advisor *advisor)
{
	return (double)SECOND / advisor->selection->event.period;
}

/* A view of some events if they were recorded, and otherwise a recording of them. */
static void suggest_event(struct advisor *advisor, const char *event, const char *view)
{
	if (event_find(advisor->selection->profile, event))
		suggest_view(advisor, view);
	else
		buf_printf(&advisor->command, "profctl run -e cpu,%s -- COMMAND", event);
}

/* For an event other than cpu. */
static void suggest_period(struct advisor *advisor, double factor)
{
	const struct event *event = &advisor->selection->event;

	buf_printf(&advisor->command, "profctl run -e %s:%.0f%s -- COMMAND", event->name,
		   fmax(event->period * factor, 1), advisor->traits->period_unit ?: "");
}

static void check_lost_samples(struct advisor *advisor)
{
	if (advisor->quality.lost_percent < 1)
		return;
	buf_printf(&advisor->finding,
		   "%s of samples were lost, so costs are too low. Record at a lower rate.",
		   human_percent(advisor->quality.lost_percent).text);
	if (advisor->traits->has_frequency)
		buf_printf(&advisor->command, "profctl run -F %.0f -- COMMAND",
			   fmax(floor(sampling_rate(advisor) / 4), 1));
	else
		suggest_period(advisor, 10);
}

static void check_lost_records(struct advisor *advisor)
{
	for (enum loss_kind kind = LOSS_SAMPLES + 1; kind < LOSS_KIND_COUNT; kind++)
		if (advisor->quality.losses[kind] && kind != LOSS_LABELS)
			buf_printf(&advisor->finding, "%s%s %s", advisor->finding.len ? ", " : "Lost ",
				   human_count(advisor->quality.losses[kind]).text, loss_phrases[kind]);
	if (!advisor->finding.len)
		return;
	buf_add_str(&advisor->finding, ", so counts or stacks may be short.");
	buf_add_str(&advisor->command, "profctl status");
}

static void check_waiting(struct advisor *advisor)
{
	if (advisor->seconds < 0.2 || advisor->cpu_seconds > advisor->seconds / 4 ||
	    !selection_is_cpu(advisor->selection) || selection_is_empty(advisor->selection))
		return;
	buf_printf(&advisor->finding,
		   "Mostly waiting: on a CPU for only %s of the time, and samples show only that part.",
		   human_percent(100 * advisor->cpu_seconds / advisor->seconds).text);
	suggest_event(advisor, EVENT_WAITS, "waits");
}

/* A shorter period does not help where the memory comes from somewhere else. */
static void check_no_allocations(struct advisor *advisor)
{
	if (!advisor->traits->has_blocks || advisor->usage.samples)
		return;
	buf_add_str(&advisor->finding, HEAP_NOTHING_SEEN);
	suggest_event(advisor, EVENT_FAULTS, "call-tree -e faults");
}

static void check_few_samples(struct advisor *advisor)
{
	uint64_t samples = advisor->usage.samples;

	if (samples >= FEW_SAMPLES || advisor->traits->is_measured ||
	    (!samples && advisor->traits->has_blocks))
		return;
	/* A period of 1 takes every event. */
	if (!advisor->traits->has_frequency && advisor->selection->event.period == 1)
		return;
	if (samples)
		buf_printf(&advisor->finding,
			   "Too few samples: shares may be off by %.0f points. Record for longer, or faster.",
			   fmin(100 / sqrt(samples), 100));
	else
		buf_add_str(
			&advisor->finding,
			"No samples were taken. Record while the program is busy, for longer, or faster.");
	if (advisor->traits->has_frequency)
		buf_printf(&advisor->command, "profctl run -F %d -- COMMAND",
			   sampling_rate(advisor) < 900 ? 999 : 4999);
	else
		suggest_period(advisor, 1.0 / 16);
}

static void check_truncation(struct advisor *advisor)
{
	if (advisor->quality.truncated_percent < 5)
		return;
	buf_printf(&advisor->finding,
		   "%s of stacks are truncated, mostly by %s, so callers' inclusive costs are too low.",
		   human_percent(advisor->quality.truncated_percent).text,
		   walk_end_phrases[advisor->quality.commonest]);
	suggest_view(advisor, "call-tree --root '[truncated]'");
}

static void check_symbols(struct advisor *advisor)
{
	naming_explain(advisor->selection, advisor->query, 5, &advisor->finding, &advisor->command);
}

static void check_other_jit(struct advisor *advisor)
{
	runtime_advise_other_jit(advisor->selection, &advisor->finding, &advisor->command);
}

static void check_folding(struct advisor *advisor)
{
	runtime_advise_folding(advisor->selection, advisor->query, &advisor->finding, &advisor->command);
}

static void check_oom_kills(struct advisor *advisor)
{
	const struct profile *profile = advisor->selection->profile;
	AUTO_DONE(buf_done) struct buf name = { 0 };

	VEC_EACH(kill, &profile->oom_kills) {
		if (!selection_has_kill(advisor->selection, kill))
			continue;
		text_add_printable(&name, profile->tasks.at[kill->task].comm);
		buf_printf(&advisor->finding, "The kernel killed %s (%u) for lack of memory, at %s.",
			   buf_str(&name), profile->tasks.at[kill->task].pid,
			   human_bytes(kill->resident_bytes).text);
		suggest_view(advisor, "cgroups");
		return;
	}
}

static void check_throttling(struct advisor *advisor)
{
	const struct selection *selection = advisor->selection;
	AUTO(free) bool *selected = cgroup_counts_select(selection->profile, selection->tasks);
	double seconds = 0;

	VEC_EACH(counts, &selection->profile->cgroup_counts)
		if (selected[counts - selection->profile->cgroup_counts.at] &&
		    period_holds(&selection->period, moment_before(counts->time_ns)))
			seconds += (double)counts->values[CGROUP_THROTTLED_NS] / SECOND;
	if (seconds <= advisor->seconds / 10)
		return;
	buf_printf(&advisor->finding, "A cgroup's CPU limit held work back for %s.",
		   human_duration(seconds * SECOND).text);
	suggest_view(advisor, "cgroups");
}

static void check_paging(struct advisor *advisor)
{
	double major = advisor->usage.counts[COUNTER_MAJOR_FAULTS], all = usage_faults(&advisor->usage);

	if (!selection_is_cpu(advisor->selection))
		return;
	if (major >= 100 && major > 50 * advisor->seconds) {
		buf_printf(&advisor->finding,
			   "Heavy paging: %s faults had to read from disk. Memory may be short.",
			   human_count(major).text);
		suggest_view(advisor, "counters");
	} else if (all >= 10000 && all > 50000 * advisor->cpu_seconds) {
		buf_printf(&advisor->finding,
			   "Heavy paging: %s page faults. Reusing memory would avoid them.",
			   human_count(all).text);
		suggest_event(advisor, EVENT_FAULTS, "call-tree -e faults");
	}
}

static void check_kernel(struct advisor *advisor)
{
	if (!selection_is_cpu(advisor->selection) ||
	    advisor->usage.kernel_weight <= advisor->usage.weight / 2)
		return;
	buf_printf(&advisor->finding,
		   "Mostly in the kernel: %s of samples, with %s%s system calls and %s faults.",
		   human_percent(usage_kernel_percent(&advisor->usage).real).text,
		   usage_estimates_syscalls(&advisor->usage) ? "about " : "",
		   human_count(advisor->usage.counts[COUNTER_SYSCALLS]).text,
		   human_count(usage_faults(&advisor->usage)).text);
	suggest_view(advisor, "syscalls,functions --just-my-code");
}

static void check_many_processes(struct advisor *advisor)
{
	const struct profile *profile = advisor->selection->profile;
	AUTO(free) uint32_t *latest = tasks_find_latest(profile, false);
	AUTO(free) struct usage *usages = usage_by_task(advisor->selection);
	AUTO(free) bool *has_run = mem_zalloc(profile->tasks.len, sizeof(*has_run));
	size_t count = 0;
	bool has_cmdlines = false;

	for (size_t i = 0; i < profile->tasks.len; i++) {
		has_cmdlines |= *profile->tasks.at[i].cmdline;
		if (!usages[i].samples && !usages[i].counts[COUNTER_CPU_NS])
			continue;
		count += !has_run[latest[i]];
		has_run[latest[i]] = true;
	}
	if (count < MANY_PROCESSES)
		return;
	buf_printf(&advisor->finding, "The work is spread over %s processes.", human_count(count).text);
	if (profile->life_events.len && has_cmdlines) {
		buf_add_str(&advisor->finding, " Sort them by elapsed time to find a serial step.");
		suggest_view(advisor, "processes --sort elapsed_ns");
		return;
	}
	if (profile->life_events.len)
		buf_add_str(&advisor->finding,
			    " For a build, record with --cmdline to see each step's files.");
	suggest_view(advisor, "processes --group-by comm");
}

static void check_own_view(struct advisor *advisor)
{
	if (!advisor->traits->views || !advisor->usage.samples)
		return;
	buf_add_str(&advisor->finding, advisor->traits->about_views);
	suggest_view(advisor, advisor->traits->views);
}

static void check_requests(struct advisor *advisor)
{
	if (!advisor->selection->profile->requests.all.len || filter_picks_requests(&advisor->query->filter))
		return;
	buf_add_str(&advisor->finding, "These totals average over all requests. Each one was timed too.");
	suggest_view(advisor, "requests");
}

static void check_traced(struct advisor *advisor)
{
	if (!advisor->selection->profile->calls.len)
		return;
	buf_add_str(&advisor->finding, "The traced calls were counted and timed.");
	suggest_view(advisor, "calls");
}

static void check_hot_function(struct advisor *advisor)
{
	const struct selection *selection = advisor->selection;
	AUTO(free) struct tally *tallies = selection_tally_routines(selection);
	AUTO_DONE(vec_done) ranking rows = view_rank(tallies, selection->code.routines.len);
	AUTO_DONE(buf_done) struct buf name = { 0 };
	bool has_lines = false;

	overhead_take(&selection->code, &rows);
	if (!rows.len)
		return;

	double percent = cell_percent(tallies[rows.at[0]].exclusive.weight, selection->total.weight).real;
	const char *hottest = routine_unique_name(&selection->code.routines.at[rows.at[0]]);

	if (percent < 10) {
		buf_add_str(&advisor->finding, "No one function stands out, so look for a costly caller.");
		suggest_view(advisor, "call-tree");
		return;
	}
	VEC_EACH(site, &selection->code.sites)
		has_lines |= site->routine == rows.at[0] && site->line;
	text_add_printable(&name, hottest);
	shorten(&name, TYPE_NAME, NAME_WIDTH);
	buf_printf(&advisor->finding, "%s of samples are in %s.", human_percent(percent).text,
		   buf_str(&name));
	if (selection->code.routines.at[rows.at[0]].system && !advisor->query->filter.just_my_code) {
		buf_add_str(&advisor->finding, " That is system code, so look for the code that calls it.");
		suggest_view(advisor, "call-tree --just-my-code");
		return;
	}
	suggest_view(advisor, has_lines ? "function-details" : "caller-callee");
	/* Without --focus those views take the hottest function, which spares typing a long name. */
	if (str_equal(buf_str(&name), hottest) && !advisor->query->filter.focus.len) {
		buf_add_str(&advisor->command, " --focus ");
		escape_shell(&advisor->command, hottest);
	}
}

static const struct {
	const char *name;
	void (*check)(struct advisor *advisor);
	bool suits_imports; /* it needs no counts, and asks for no other recording */
} rules[] = {
	{ "lost_samples", check_lost_samples, false },
	{ "requests", check_requests, false },
	{ "traced_calls", check_traced, false },
	{ NULL, NULL, false }, /* here comes the rule of each language */
	{ "oom_kill", check_oom_kills, false },
	{ "throttling", check_throttling, false },
	{ "mostly_waiting", check_waiting, false },
	{ "no_allocations", check_no_allocations, false },
	{ "too_few_samples", check_few_samples, false },
	{ "jit_names", check_other_jit, false },
	{ "native_under_runtime", check_folding, false },
	{ "missing_symbols", check_symbols, true },
	{ "truncated_stacks", check_truncation, false },
	{ "heavy_paging", check_paging, false },
	{ "mostly_kernel", check_kernel, false },
	{ "many_processes", check_many_processes, false },
	{ "event_view", check_own_view, false },
	{ "hot_function", check_hot_function, true },
	{ "lost_records", check_lost_records, false },
};

/* History has no command to run again, so advice about it attaches instead. */
static void suggest_attaching_instead(struct buf *command)
{
	static const char run[] = "profctl run", rest[] = " -- COMMAND";
	AUTO(free) char *was = str_dup(buf_str(command));

	if (!str_starts(was, run) || !str_ends(was, rest))
		return;
	was[strlen(was) - strlen(rest)] = '\0';
	buf_truncate(command, 0);
	buf_printf(command, "profctl attach PID%s -d 30s", was + strlen(run));
}

static bool has_room(const struct advisor *advisor, const struct table *table)
{
	return table_rows(table) < (advisor->query->limit ?: SIZE_MAX);
}

/* Moves the finding, if the rule made one, into the table. */
static void add_finding(struct advisor *advisor, const char *rule, struct table *table)
{
	if (advisor->finding.len) {
		if (advisor->selection->profile->is_time_range)
			suggest_attaching_instead(&advisor->command);
		table_add(table, cell_text(rule), cell_text(advisor->finding.data),
			  cell_text(advisor->command.data));
		table_add_intro(table, "%s", advisor->finding.data);
		table_add_intro(table, NEXT_COMMAND "%s", advisor->command.data);
	}
	buf_truncate(&advisor->finding, 0);
	buf_truncate(&advisor->command, 0);
}

static void add_language_findings(struct advisor *advisor, struct table *table)
{
	LANGUAGES_EACH(language) {
		if (!has_room(advisor, table))
			return;
		runtime_advise_language(advisor->selection, advisor->query, *language, &advisor->finding,
					&advisor->command);
		add_finding(advisor, (*language)->advice_rule, table);
	}
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	AUTO_DONE(advisor_done)
	struct advisor advisor = {
		.selection = selection,
		.query = query,
		.traits = event_traits_of(selection->event.name),
		.usage = usage_total(selection),
		.quality = quality_measure(selection),
		.seconds = (double)selection_live_ns(selection) / SECOND,
	};
	uint64_t sampled_ns = selection_is_cpu(selection) ? selection->total.weight : 0;

	(void)error;
	advisor.cpu_seconds = (double)(advisor.usage.counts[COUNTER_CPU_NS] ?: sampled_ns) / SECOND;
	for (size_t i = 0; i < ARRAY_LEN(rules) && has_room(&advisor, table); i++) {
		if (selection->profile->lacks && !rules[i].suits_imports)
			continue;
		if (rules[i].check) {
			rules[i].check(&advisor);
			add_finding(&advisor, rules[i].name, table);
		} else {
			add_language_findings(&advisor, table);
		}
	}
	return 0;
}

const struct view advice_view = {
	.name = "advice",
	.help = "What stands out, and the command to type next",
	COLUMNS(columns),
	.fill = fill,
	.ignores_times = true,
};
