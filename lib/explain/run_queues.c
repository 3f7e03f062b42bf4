/* Lost CPU time: threads that were ready to run but had to wait, and who took the CPUs meanwhile. */
#include "lib/explain/analysis.h"
#include "lib/profile/metrics.h"

static const struct rise_limits queue_limits = { .least_rise = 0.15, .least_ratio = 2 };

/* Another workload took the CPUs if its use rose by this many cores. */
#define LEAST_TAKEN 0.25
/* With nobody to blame, a shorter delay is the ordinary jitter of a shared machine. */
#define LEAST_UNEXPLAINED 0.5

struct taker {
	const struct workload *workload;
	struct rates cpu;
};

/* It may be the delayed workload itself, or one that the filter leaves out. */
static struct taker find_taker(const struct analysis *analysis, const struct workload *delayed,
			       const struct rise *rise)
{
	struct taker most = { .cpu = { 0, LEAST_TAKEN } };

	VEC_EACH(workload, &analysis->workloads.list) {
		if (workload->task->host != delayed->task->host || !workload->counts.len)
			continue;

		struct rates cpu = analysis_measure(analysis, workload, COUNTER_CPU_NS, rise);

		if (rates_rise(cpu) > rates_rise(most.cpu))
			most = (struct taker){ workload, cpu };
	}
	return most;
}

static void add_finding(struct analysis *analysis, const struct workload *workload, const struct rise *rise,
			const struct taker *taker)
{
	struct finding *finding = analysis_add(analysis, taker->workload ? ROLE_CROWDED_OUT : ROLE_QUEUED,
					       workload, rise, "threads");
	struct rates own = analysis_measure(analysis, workload, COUNTER_CPU_NS, rise);

	finding->is_busier = own.after >= BUSIER * own.before;
	finding->view = "processes";
	finding->group_by = "comm";
	finding->needs_other_tasks = true;
	buf_printf(&finding->text, "%s had %s threads waiting for a CPU, up from %s",
		   analysis_name(analysis, workload), amount_of(rise->rates.after).text,
		   amount_of(rise->rates.before).text);
	if (!taker->workload) {
		buf_add_str(&finding->text, ", though no recorded process used much more");
		return;
	}
	finding->culprit = taker->workload;
	buf_add_str(&finding->cause, taker->workload->task->comm);
	buf_printf(&finding->text, ", because %s took %s cores, up from %s", finding->cause.data,
		   amount_of(taker->cpu.after).text, amount_of(taker->cpu.before).text);
}

void find_run_queues(struct analysis *analysis)
{
	WORKLOADS_EACH(workload, analysis) {
		AUTO(free) double *live = analysis_live(analysis, workload, METRIC_RUN_QUEUE);
		AUTO(free)
		double *series =
			analysis_series(analysis, workload, COUNTER_RUN_QUEUE_NS, analysis->selected);
		struct rise rise;

		series_clear_outside(&analysis->slots, live, workload->alive);
		if (workload_is_profd(workload) ||
		    !rise_find(&analysis->slots, live, series, queue_limits, &rise))
			continue;

		struct taker taker = find_taker(analysis, workload, &rise);

		/* A workload that crowds itself has a finding about its CPU time. */
		if (taker.workload != workload &&
		    (taker.workload || rates_rise(rise.rates) >= LEAST_UNEXPLAINED))
			add_finding(analysis, workload, &rise, &taker);
	}
}
