/*
 * More CPU time, in a workload or in one of its functions. A saturated server uses no more in all when a slow
 * path appears, so functions are searched too. System calls stand for the load.
 */
#include "lib/explain/analysis.h"

#include <math.h>

static const struct rise_limits workload_limits = { .least_rise = 0.1, .least_ratio = 1.5 };
static const struct rise_limits function_limits = { .least_rise = 0.1, .least_ratio = 1.8 };

/* Below these rates a workload is doing nothing, and its system calls say nothing of its load. */
#define IDLE_CORES 0.01
#define IDLE_SYSCALLS 2
/* A function whose share of its workload grew by this much did not merely scale with the rest. */
#define SHIFT_IN_SHARE 0.3
/* Fewer samples than this do not tell a share. */
#define SAMPLES_FOR_A_SHARE 20

struct cpu_change {
	struct rise rise;
	struct rates total, sampled, syscalls;
	struct blame blame;
	double reference_samples;
	bool is_in_total; /* the workload's whole CPU time rose */
	bool was_idle;
};

static bool share_grew(const struct cpu_change *change)
{
	if (change->blame.routine == NO_KEY || change->reference_samples < SAMPLES_FOR_A_SHARE)
		return false;
	return change->blame.rates.after / change->sampled.after -
		       change->blame.rates.before / change->sampled.before >=
	       SHIFT_IN_SHARE;
}

static bool load_is_known(const struct cpu_change *change)
{
	return change->syscalls.before >= IDLE_SYSCALLS;
}

static enum role role_of(const struct cpu_change *change)
{
	if (change->was_idle || (change->total.before < IDLE_CORES && !load_is_known(change)))
		return ROLE_NEW_WORK;
	if (!change->is_in_total || !load_is_known(change) || share_grew(change))
		return ROLE_HIGHER_COST;

	double cpu_ratio = change->total.after / change->total.before;
	double load_ratio = change->syscalls.after / change->syscalls.before;

	/* The growth of the load explains at least as much as the cost of each call does. */
	return load_ratio >= sqrt(cpu_ratio) ? ROLE_MORE_LOAD : ROLE_HIGHER_COST;
}

static void describe_cost(struct buf *text, const struct cpu_change *change)
{
	double load_ratio = change->syscalls.after / change->syscalls.before;

	if (!load_is_known(change))
		return;
	if (load_ratio > 1.25)
		buf_add_str(text, ": a higher cost, since the rest of its work did not grow as much");
	else if (load_ratio > 0.8)
		buf_add_str(text, ": a higher cost for the same load, as its system calls stayed level");
	else
		buf_printf(text, ": a higher cost, and it got less done, with %.0f%% fewer system calls",
			   floor(100 * (1 - load_ratio)));
}

static void describe(struct analysis *analysis, struct finding *finding, const struct cpu_change *change)
{
	const struct rates *rates = &finding->rise.rates;
	AUTO_DONE(buf_done) struct buf where = { 0 };

	if (finding->function) {
		buf_add_str(&where, finding->role == ROLE_HIGHER_COST ? " in " : ", mostly in ");
		blame_describe(&where, analysis->cpu, &change->blame);
	}
	buf_printf(&finding->text, "%s ", analysis_name(analysis, finding->workload));
	if (finding->role == ROLE_NEW_WORK) {
		buf_printf(&finding->text, "%s and used %s cores%s",
			   workload_is_new(finding->workload) ? "started" : "woke up",
			   amount_of(rates->after).text, buf_str(&where));
	} else if (finding->role == ROLE_MORE_LOAD) {
		buf_printf(&finding->text,
			   "used %s cores, up from %s%s: it had more load, with %s times the system calls",
			   amount_of(rates->after).text, amount_of(rates->before).text, buf_str(&where),
			   amount_of(change->syscalls.after / change->syscalls.before).text);
	} else {
		buf_printf(&finding->text, "used %s cores%s, up from %s", amount_of(rates->after).text,
			   buf_str(&where), amount_of(rates->before).text);
		describe_cost(&finding->text, change);
	}
}

static void add_finding(struct analysis *analysis, const struct workload *workload,
			const struct cpu_change *change)
{
	enum role role = role_of(change);
	struct rise rise = change->rise;
	bool has_function = change->blame.routine != NO_KEY;

	rise.rates = change->total;
	if (role == ROLE_HIGHER_COST && (has_function || !change->is_in_total))
		rise.rates = has_function ? change->blame.rates : change->rise.rates;

	struct finding *finding = analysis_add(analysis, role, workload, &rise, "cores");

	finding->view = "functions";
	if (has_function) {
		const struct routine *routine = paths_routine(analysis->cpu, change->blame.routine);

		finding->function = routine->name;
		if (role == ROLE_HIGHER_COST) {
			finding->view = "function-details";
			finding->focus = routine_unique_name(routine);
		}
	}
	describe(analysis, finding, change);
}

/* After a workload has exited, its silence is no baseline for its life. Before it started, it is. */
static bool find_total_rise(const struct analysis *analysis, const struct workload *workload,
			    struct rise *ret)
{
	AUTO(free) double *live = analysis_live(analysis, workload, 0);
	AUTO(free) double *series = analysis_series(analysis, workload, COUNTER_CPU_NS, analysis->selected);

	if (!workload_is_new(workload) && analysis->waits)
		series_clear_outside(&analysis->slots, live, workload->alive);
	return rise_find(&analysis->slots, live, series, workload_limits, ret);
}

static double sample_seconds(const struct paths *paths)
{
	double heaviest = paths->selection->event.period;

	/* A session's lead-up was sampled more slowly than the rest. */
	if (paths->selection->profile->lead_up_ns)
		SAMPLES_EACH(sample, paths->selection)
			heaviest = fmax(heaviest, sample->weight);
	return seconds_of(heaviest);
}

static bool find_function_rise(const struct analysis *analysis, const struct workload *workload,
			       double quantum, struct rise *ret)
{
	AUTO(free) double *live = analysis_live_while_alive(analysis, workload);
	struct rise_limits limits = function_limits;

	limits.quantum = quantum;
	return paths_find_rise(analysis->cpu, paths_of(analysis, analysis->cpu, workload), live, limits, ret);
}

/* The slots next to a window can hold the start and end of its work, so they do not tell the usual state. */
static bool is_idle_away_from(const struct slots *slots, const double *live, const double *cpu,
			      const double *calls, struct rise window)
{
	window.first -= MIN(window.first, 1);
	window.end = MIN(window.end + 1, slots->list.len);

	bool has_reference = rise_measure(slots, live, live, &window).before > 0;

	return has_reference && rise_measure(slots, live, cpu, &window).before < IDLE_CORES &&
	       rise_measure(slots, live, calls, &window).before < IDLE_SYSCALLS;
}

static void measure(const struct analysis *analysis, const struct workload *workload, const double *live,
		    double quantum, struct cpu_change *change)
{
	const struct slots *slots = &analysis->slots;
	AUTO(free) double *cpu = analysis_series(analysis, workload, COUNTER_CPU_NS, analysis->selected);
	AUTO(free) double *calls = analysis_series(analysis, workload, COUNTER_SYSCALLS, analysis->selected);

	change->total = rise_measure(slots, live, cpu, &change->rise);
	change->syscalls = rise_measure(slots, live, calls, &change->rise);
	change->was_idle = analysis->uses_counts && is_idle_away_from(slots, live, cpu, calls, change->rise);
	change->blame.routine = NO_KEY;
	if (!analysis->cpu)
		return;

	path_list *list = paths_of(analysis, analysis->cpu, workload);

	paths_measure(analysis->cpu, list, live, &change->rise);
	change->blame = paths_blame(analysis->cpu, list);
	VEC_EACH(path, list) {
		change->sampled.before += path->rates.before;
		change->sampled.after += path->rates.after;
		change->reference_samples += path->seconds / quantum;
	}
	change->reference_samples -= change->sampled.after * change->rise.seconds / quantum;
	if (!analysis->uses_counts)
		change->total = change->sampled;
	change->is_in_total = change->total.after >= change->total.before * workload_limits.least_ratio;
}

void find_cpu(struct analysis *analysis)
{
	double quantum = analysis->cpu ? sample_seconds(analysis->cpu) : 0;

	WORKLOADS_EACH(workload, analysis) {
		struct cpu_change change = { 0 };
		bool in_function =
			analysis->cpu && find_function_rise(analysis, workload, quantum, &change.rise);

		if (!in_function &&
		    !(analysis->uses_counts && find_total_rise(analysis, workload, &change.rise)))
			continue;

		AUTO(free)
		double *live = in_function ? analysis_live_while_alive(analysis, workload)
					   : analysis_live(analysis, workload, 0);

		change.is_in_total = !in_function;
		measure(analysis, workload, live, quantum, &change);
		add_finding(analysis, workload, &change);
	}
}
