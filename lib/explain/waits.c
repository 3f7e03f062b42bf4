/* Longer waits at a call site, other than those for work. */
#include "lib/explain/analysis.h"
#include "lib/explain/idleness.h"

#include <math.h>

static const struct rise_limits wait_limits = { .least_rise = 0.15, .least_ratio = 1.5 };

#define MAX_ROUNDS 6
#define LEAST_THREADS_BEFORE 0.3
#define WORKING_SWITCHES 2
#define WORKING_CORES 0.01
#define UNHARMED_SHARE 0.7
/* A workload that falls to this share of its CPU time, from at least a twentieth of a core, gets a note. */
#define QUIET_SHARE 0.5
#define BUSY_CORES 0.05

static const struct {
	enum role role;
	const char *phrase;
} classes[WAIT_CLASS_COUNT] = {
	[WAITS_FOR_DISK] = { ROLE_DISK_WAIT, "waiting for the disk" },
	[WAITS_FOR_MUTEX] = { ROLE_BLOCKED, "waiting for a lock" },
	[WAITS_FOR_EVENTS] = { ROLE_BLOCKED, "blocked" },
	[WAITS_FOR_CONDITION] = { ROLE_BLOCKED, "waiting for a lock or a condition" },
	[WAITS_FOR_CHILD] = { ROLE_CALLER, "waiting for a child process" },
	[WAITS_TO_SEND] = { ROLE_CALLER, "waiting to connect or send" },
	[WAITS_FOR_DATA] = { ROLE_CALLER, "waiting for an answer" },
	[WAITS_FOR_TIME] = { ROLE_BLOCKED, "sleeping" },
	[WAITS_OTHERWISE] = { ROLE_BLOCKED, "blocked" },
};

struct wait_search {
	struct analysis *analysis;
	const struct workload *workload;
	path_list *list;
	struct wait_site *sites;
	double *live;
	double quantum;	  /* the seconds that one sample weighs */
	struct rise rise; /* of the current round */
	bool has_finding;
	struct rise idle_rise; /* has no seconds unless an idle wait rose */
};

static void wait_search_done(struct wait_search *search)
{
	free(search->sites);
	free(search->live);
}

/* Returns whether it left any out. */
static bool leave_out_idle(struct wait_search *search)
{
	bool found = false;

	VEC_EACH(path, search->list) {
		if (path->is_left_out || rates_rise(path->rates) < rates_rise(search->rise.rates) / 50 ||
		    !wait_is_idle(search->analysis->waits, search->list, search->sites, path))
			continue;
		path->is_left_out = found = true;
		search->idle_rise = search->rise;
	}
	return found;
}

static enum wait_class find_rising_class(const struct wait_search *search)
{
	double rises[WAIT_CLASS_COUNT] = { 0 };
	enum wait_class most = 0;

	for (size_t i = 0; i < search->list->len; i++)
		if (!search->list->at[i].is_left_out)
			rises[search->sites[i].class] += MAX(rates_rise(search->list->at[i].rates), 0.0);
	for (enum wait_class class = 0; class < WAIT_CLASS_COUNT; class ++)
		most = rises[class] > rises[most] ? class : most;
	return most;
}

/* Blames one function for the rise in one class of waits, and leaves its paths out of later rounds. */
static struct blame take_blame(struct wait_search *search, enum wait_class class)
{
	const struct paths *paths = search->analysis->waits;
	path_list *list = search->list;
	AUTO(free) bool *was_left_out = mem_zalloc(list->len, sizeof(*was_left_out));

	for (size_t i = 0; i < list->len; i++) {
		was_left_out[i] = list->at[i].is_left_out;
		list->at[i].is_left_out |= search->sites[i].class != class;
	}

	struct blame blame = paths_blame(paths, list);

	for (size_t i = 0; i < list->len; i++) {
		bool is_blamed = search->sites[i].class == class &&
				 (blame.routine == NO_KEY || path_has(paths, &list->at[i], blame.routine));

		list->at[i].is_left_out = was_left_out[i] || is_blamed;
	}
	return blame;
}

static const struct finding *find_disk_user(const struct analysis *analysis, const struct finding *waiter)
{
	const struct finding *heaviest = NULL;

	FINDINGS_EACH(finding, &analysis->findings)
		if (finding->role == ROLE_DISK_TRAFFIC && finding->workload != waiter->workload &&
		    finding->workload->task->host == waiter->workload->task->host &&
		    rises_coincide(&finding->rise, &waiter->rise) &&
		    (!heaviest || finding->size > heaviest->size))
			heaviest = finding;
	return heaviest;
}

/*
 * Whether the workload's load explains as much of the rise as slower waits do. System calls stand for the
 * load. A wait that had no sample before may have been as long as one.
 */
static bool grew_with_load(const struct wait_search *search)
{
	const struct rise *rise = &search->rise;
	struct rates calls = analysis_measure(search->analysis, search->workload, COUNTER_SYSCALLS, rise);
	double before = MAX(rise->rates.before, search->quantum / rise->seconds);

	return calls.before > 0 &&
	       calls.after / calls.before >= MAX(BUSIER, sqrt(rise->rates.after / before));
}

static void add_finding(struct wait_search *search, enum wait_class class, const struct blame *blame)
{
	struct analysis *analysis = search->analysis;
	struct finding *finding =
		analysis_add(analysis, classes[class].role, search->workload, &search->rise, "threads");
	const struct finding *disk_user = class == WAITS_FOR_DISK ? find_disk_user(analysis, finding) : NULL;

	search->has_finding = true;
	finding->is_busier = grew_with_load(search);
	finding->event = EVENT_WAITS;
	finding->view = "call-tree";
	buf_printf(&finding->text, "%s had %s threads %s", analysis_name(analysis, search->workload),
		   amount_of(blame->rates.after).text, classes[class].phrase);
	if (blame->routine != NO_KEY) {
		finding->function = paths_routine(analysis->waits, blame->routine)->name;
		finding->focus = routine_unique_name(paths_routine(analysis->waits, blame->routine));
		buf_add_str(&finding->text, " in ");
		blame_describe(&finding->text, analysis->waits, blame);
	}
	buf_printf(&finding->text, ", up from %s", amount_of(blame->rates.before).text);
	if (!disk_user)
		return;
	finding->culprit = disk_user->workload;
	buf_add_str(&finding->cause, disk_user->workload->task->comm);
	buf_printf(&finding->text, ", while %s loaded the disks", finding->cause.data);
}

static void note_idleness(struct wait_search *search)
{
	struct analysis *analysis = search->analysis;
	struct rates cpu = analysis_measure(analysis, search->workload, COUNTER_CPU_NS, &search->idle_rise);

	if (cpu.before >= BUSY_CORES && cpu.after <= cpu.before * QUIET_SHARE)
		vec_push(&analysis->idled, analysis_name(analysis, search->workload));
}

/*
 * A shell that runs a command, or a script that sleeps somewhere else, has merely moved from one wait to
 * another. A wait matters only in a workload that was there before, and that does some work.
 */
static bool was_at_work(const struct wait_search *search)
{
	struct rates switches = analysis_measure(search->analysis, search->workload,
						 COUNTER_VOLUNTARY_SWITCHES, &search->rise);
	struct rates cpu =
		analysis_measure(search->analysis, search->workload, COUNTER_CPU_NS, &search->rise);
	double threads_before = cpu.before;

	VEC_EACH(path, search->list)
		threads_before += path->rates.before;
	return threads_before >= LEAST_THREADS_BEFORE &&
	       (MAX(switches.before, switches.after) >= WORKING_SWITCHES ||
		MAX(cpu.before, cpu.after) >= WORKING_CORES);
}

/*
 * Whether the waiting threads were idle before, and now wake regularly while the rest of their workload goes
 * on as it did. That is a background job which paces itself, such as a database's checkpoint.
 */
static bool is_paced_job(const struct wait_search *search, const struct path *path)
{
	const struct analysis *analysis = search->analysis;
	AUTO(free) bool *tasks = mem_zalloc(analysis->profile->tasks.len, sizeof(*tasks));

	for (size_t i = 0; i < path->sample_count; i++) {
		uint32_t task = path_sample(analysis->waits, path, i)->task;

		if (analysis->workloads.born[task] >= (int64_t)search->rise.when.from)
			return false;
		tasks[task] = true;
	}

	AUTO(free)
	double *series = analysis_series(analysis, search->workload, COUNTER_VOLUNTARY_SWITCHES, tasks);
	struct rates own = rise_measure(&analysis->slots, search->live, series, &search->rise);
	struct rates all =
		analysis_measure(analysis, search->workload, COUNTER_VOLUNTARY_SWITCHES, &search->rise);

	return own.before < WORKING_SWITCHES && own.after >= WORKING_SWITCHES && all.before >= own.after &&
	       all.after - own.after >= UNHARMED_SHARE * all.before;
}

static bool matters(const struct wait_search *search, enum wait_class class, const struct blame *blame)
{
	if (class == WAITS_FOR_MUTEX)
		return true;
	return was_at_work(search) && (class == WAITS_FOR_DISK || !is_paced_job(search, blame->path));
}

static void search_workload(struct wait_search *search, struct rise_limits limits)
{
	const struct paths *paths = search->analysis->waits;

	for (int round = 0; round < MAX_ROUNDS; round++) {
		if (!paths_find_rise(paths, search->list, search->live, limits, &search->rise))
			break;
		paths_measure(paths, search->list, search->live, &search->rise);
		if (leave_out_idle(search))
			continue;

		enum wait_class class = find_rising_class(search);
		struct blame blame = take_blame(search, class);

		search->rise.rates = blame.rates;
		if (rates_rise(blame.rates) >= limits.least_rise && matters(search, class, &blame))
			add_finding(search, class, &blame);
	}
	if (!search->has_finding && search->idle_rise.seconds > 0)
		note_idleness(search);
}

void find_waits(struct analysis *analysis)
{
	if (!analysis->waits)
		return;

	AUTO_DONE(wait_classifier_done) struct wait_classifier classifier = { 0 };
	AUTO(free) double *covered = analysis_wait_coverage(analysis);
	struct rise_limits limits = wait_limits;

	limits.quantum = seconds_of(analysis->waits->selection->event.period);
	WORKLOADS_EACH(workload, analysis) {
		if (workload_is_profd(workload))
			continue;

		path_list *list = paths_of(analysis, analysis->waits, workload);
		AUTO_DONE(wait_search_done)
		struct wait_search search = { analysis,
					      workload,
					      list,
					      mem_zalloc(list->len, sizeof(struct wait_site)),
					      .live = analysis_live_while_alive(analysis, workload),
					      .quantum = limits.quantum };

		for (size_t i = 0; i < analysis->slots.list.len; i++)
			search.live[i] = MIN(search.live[i], covered[i]);
		/* Without user frames it is a kernel thread's, or could be any wait at all. */
		for (size_t i = 0; i < list->len; i++) {
			search.sites[i] = wait_site_of(&classifier, analysis->waits, &list->at[i]);
			list->at[i].is_left_out = !search.sites[i].depth;
		}
		search_workload(&search, limits);
	}
}
