/* The collector's fields. Only this folder may include this file; everything else goes through calls. */
#pragma once

#include "daemon/profd/collector/consumers.h"
#include "daemon/profd/collector/method_list.h"
#include "daemon/profd/collector/stats.h"
#include "daemon/profd/kernel/cpus.h"
#include "daemon/profd/kernel/read_scheduler.h"
#include "daemon/profd/kernel/stream.h"
#include "daemon/profd/process/active_threads.h"
#include "daemon/profd/record/accounts.h"
#include "daemon/profd/runtime/labels/label_records.h"
#include "daemon/profd/runtime/labels/label_sources.h"
#include "daemon/profd/runtime/runtimes.h"

struct collector {
	/* The stages, in the order that an event passes through them. All are owned. */
	struct bpf_core *bpf;
	struct rings *rings;
	struct sideband *sideband;
	struct stream *stream;
	struct read_scheduler read_scheduler;
	struct cpu_watch cpus;
	struct files *files;
	struct cgroups *cgroups;
	struct tasks tasks;
	struct active_threads active_threads;
	struct unwinder *unwinder;
	struct runtimes *runtimes;
	struct label_sources *label_sources;
	struct label_records label_records;
	struct pool *symbolizers;
	struct accounts accounts;

	const char *const *symbol_path;
	char *host_name;
	size_t ring_size; /* of each */

	struct consumers consumers;
	unsigned last_consumer; /* the number that was given out last */
	method_list methods[MAX_CONSUMERS];
	uint32_t methods_made;
	uint64_t cgroup_of[MAX_CONSUMERS];    /* for a session on a cgroup */
	uint64_t lost_samples[MAX_CONSUMERS]; /* as already reported */

	struct collector_stats stats;
	uint64_t refreshed_at;	   /* by collector_refresh */
	bool syscalls_are_inexact; /* in the counts that are arriving */

	struct map windows;		    /* by thread: a copy of a RECORD_WINDOW that awaits its sample */
	const struct sample_record *window; /* that of the sample which is being delivered, or NULL */
	struct delta delta;		    /* scratch space, too large for the stack */
};

static inline struct method *collector_find_method(const struct collector *collector, uint32_t number)
{
	return methods_find(&collector->methods[number % MAX_CONSUMERS], number);
}

/* Reopens whatever is kept for each CPU, if any has come or gone. */
void collector_follow_cpus(struct collector *collector);
