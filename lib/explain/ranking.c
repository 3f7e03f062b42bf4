/*
 * Orders findings by how likely each is to be the cause. A score comes from a finding's role, size and
 * length. Then a finding that follows from another is dropped, or held below it.
 */
#include "lib/explain/analysis.h"
#include "lib/profile/metrics.h"

#include <math.h>

/* How much a follower stays below its cause. */
#define BELOW 0.9
/* Of the workloads that one other crowded out. */
#define MAX_VICTIMS 3

static const double weights[ROLE_COUNT] = {
	[ROLE_KILLED] = 100,  [ROLE_THROTTLED] = 8,   [ROLE_STORM] = 5,		 [ROLE_CROWDED_OUT] = 2,
	[ROLE_QUEUED] = 0.4,  [ROLE_HIGHER_COST] = 4, [ROLE_MORE_LOAD] = 1.5,	 [ROLE_NEW_WORK] = 1,
	[ROLE_DISK_WAIT] = 4, [ROLE_BLOCKED] = 2.5,   [ROLE_CALLER] = 1.5,	 [ROLE_MEMORY_STALL] = 5,
	[ROLE_GROWTH] = 2.5,  [ROLE_FAULTS] = 1,      [ROLE_DISK_TRAFFIC] = 1.5,
};

static bool is_in_family(const struct finding *storm, const struct workload *workload)
{
	VEC_EACH(member, &storm->family)
		if (*member == workload)
			return true;
	return false;
}

static bool is_in_cgroup(const struct finding *limit, const struct workload *workload)
{
	return limit->cgroup && workload->task->host == limit->workload->task->host &&
	       cgroup_is_within(workload->task->cgroup, limit->cgroup);
}

static bool is_queueing(enum role role)
{
	return role == ROLE_CROWDED_OUT || role == ROLE_QUEUED;
}

static bool is_cpu(enum role role)
{
	return role == ROLE_HIGHER_COST || role == ROLE_MORE_LOAD || role == ROLE_NEW_WORK;
}

/* Whether `cause` already says all that `effect` would. */
static bool explains(const struct finding *cause, const struct finding *effect)
{
	switch (cause->role) {
	case ROLE_THROTTLED:
		return is_queueing(effect->role) && is_in_cgroup(cause, effect->workload);
	case ROLE_STORM:
		return is_in_family(cause, effect->workload) &&
		       (is_cpu(effect->role) || is_queueing(effect->role) || effect->role == ROLE_FAULTS ||
			effect->role == ROLE_CALLER);
	case ROLE_GROWTH:
		return effect->role == ROLE_FAULTS && effect->workload == cause->workload;
	default:
		return false;
	}
}

/* Whether `effect` is to be expected once `cause` has happened. */
static bool leads_to(const struct finding *cause, const struct finding *effect)
{
	bool is_own = cause->workload == effect->workload;

	switch (effect->role) {
	case ROLE_CALLER:
		return cause->role != ROLE_CALLER && cause->role != ROLE_QUEUED &&
		       cause->role != ROLE_NEW_WORK && cause->role != ROLE_GROWTH &&
		       cause->role != ROLE_FAULTS && cause->role != ROLE_DISK_TRAFFIC;
	case ROLE_BLOCKED:
		/* Whoever holds a lock is slowed, and the others queue behind it. */
		return is_in_cgroup(cause, effect->workload) ||
		       (is_own && (cause->role == ROLE_DISK_WAIT || cause->role == ROLE_CROWDED_OUT ||
				   (is_cpu(cause->role) && cause->size >= effect->size / 16)));
	case ROLE_DISK_WAIT:
		if (cause->role == ROLE_MORE_LOAD)
			return effect->is_busier && !effect->culprit;
		/* The threads that serve a disk need a CPU too. */
		if (cause->role == ROLE_CROWDED_OUT)
			return !effect->culprit && !cause->is_busier && cause->size >= effect->size / 2;
		return cause->role == ROLE_MEMORY_STALL && (is_own || is_in_cgroup(cause, effect->workload));
	case ROLE_CROWDED_OUT:
		if (cause->role == ROLE_STORM)
			return is_in_family(cause, effect->culprit);
		return cause->workload == effect->culprit &&
		       (cause->role == ROLE_HIGHER_COST ||
			(cause->role == ROLE_MORE_LOAD && effect->is_busier));
	case ROLE_QUEUED:
		return cause->role == ROLE_STORM || is_cpu(cause->role);
	case ROLE_NEW_WORK:
		/* A neighbour matters because of whom it delays. */
		return cause->culprit == effect->workload;
	case ROLE_HIGHER_COST:
		return is_own && cause->role == ROLE_MEMORY_STALL;
	default:
		return false;
	}
}

static void set_scores(finding_list *findings)
{
	double longest = 0;

	FINDINGS_EACH(finding, findings)
		longest = fmax(longest, finding->rise.seconds);
	/* A hundred blocked threads are not a hundred times as telling as one. */
	FINDINGS_EACH(finding, findings)
		finding->score =
			weights[finding->role] * sqrt(finding->size) * cbrt(finding->rise.seconds / longest);
}

/* A cause is as important as what it led to. */
static bool lift_causes(finding_list *findings)
{
	bool lifted = false;

	FINDINGS_EACH(cause, findings)
		FINDINGS_EACH(effect, findings) {
			if (cause == effect || !rises_coincide(&cause->rise, &effect->rise))
				continue;
			effect->is_explained |= explains(cause, effect);
			if (cause->score > effect->score ||
			    !(explains(cause, effect) || leads_to(cause, effect)))
				continue;
			cause->score = effect->score / BELOW;
			lifted = true;
		}
	return lifted;
}

static int by_score(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;

	return COMPARE(b->score, a->score) ?: COMPARE(a->workload, b->workload) ?: COMPARE(a->role, b->role);
}

static void limit_victims(finding_list *findings)
{
	AUTO_DONE(map_done) struct map victims = { 0 };

	FINDINGS_EACH(finding, findings) {
		uintptr_t culprit = (uintptr_t)finding->culprit;

		if (finding->is_explained || !is_queueing(finding->role))
			continue;
		map_put(&victims, culprit, map_get(&victims, culprit) + 1);
		finding->is_explained = map_get(&victims, culprit) > MAX_VICTIMS;
	}
}

void rank_findings(finding_list *findings)
{
	set_scores(findings);
	/* No chain of causes is longer than the number of roles. */
	for (int round = 0; round < ROLE_COUNT && lift_causes(findings); round++)
		continue;
	vec_sort(findings, by_score);
	limit_victims(findings);
}
