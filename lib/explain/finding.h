/* One thing that was different in a time range. A list of them owns their text. */
#pragma once

#include "lib/explain/rise.h"
#include "lib/explain/workloads.h"

/* What a finding means for the search for a cause. ranking.c weighs each. */
enum role {
	ROLE_KILLED,	   /* for lack of memory */
	ROLE_THROTTLED,	   /* by a CPU limit */
	ROLE_STORM,	   /* of new processes */
	ROLE_CROWDED_OUT,  /* waiting for a CPU that another workload took */
	ROLE_QUEUED,	   /* waiting for a CPU, for no reason that the profile shows */
	ROLE_HIGHER_COST,  /* more CPU, without more work to explain it */
	ROLE_MORE_LOAD,	   /* more CPU, in step with more work */
	ROLE_NEW_WORK,	   /* CPU in a workload that did nothing before */
	ROLE_DISK_WAIT,	   /* blocked on storage */
	ROLE_BLOCKED,	   /* on a lock, a sleep, or something else of its own */
	ROLE_CALLER,	   /* waiting for another process or host */
	ROLE_MEMORY_STALL, /* reclaim or paging */
	ROLE_GROWTH,	   /* of resident memory */
	ROLE_FAULTS,	   /* minor ones */
	ROLE_DISK_TRAFFIC,
	ROLE_COUNT,
};

/* A workload is busier once it does this many times as much. */
#define BUSIER 1.5

struct finding {
	enum role role;
	const struct workload *workload;     /* who was affected */
	const struct workload *culprit;	     /* another that caused it, or NULL */
	const char *cgroup;		     /* whose limit it is about, or NULL */
	VEC(const struct workload *) family; /* of a storm: the parent, and what it started */
	bool is_busier;			     /* it waited more while it was asking for more itself */
	const char *function;		     /* or NULL */
	struct buf cause;
	struct rise rise;
	const char *unit;
	double size;	 /* roughly how many threads' time it cost */
	struct buf text; /* one sentence */

	/* For the command that shows the evidence */
	const char *view, *event, *group_by;
	const char *focus;	/* or NULL */
	bool needs_other_tasks; /* than the workload's */
	bool shows_whole_range; /* since the finding is about an instant */

	/* For the command that records what history lacks */
	uint32_t growing_pid; /* 0 if it has exited */

	double score;
	bool is_explained; /* by another finding, so it is not shown */
};

/* Each is allocated by itself, so that pointers to it hold. */
typedef VEC(struct finding *) finding_list;

#define FINDINGS_EACH(each, list) \
	VEC_EACH(at_##each, list) \
		for (struct finding *each = *at_##each; each; each = NULL)
