/*
 * A cache of the control groups of the unified (v2) hierarchy. BPF knows them only by id, and this finds each
 * one's path, unit, container and pod. Entries are reference-counted.
 */
#pragma once

#include "daemon/profd/process/cgroup_meter.h"
#include "daemon/profd/process/pods.h"
#include "lib/base/buf.h"
#include "lib/base/error.h"

struct cgroup {
	unsigned refs;
	uint64_t id;
	char *path;	    /* below the hierarchy's mount; "" if it had gone before we looked */
	char unit[256];	    /* the innermost systemd unit, or "" */
	char container[65]; /* the innermost container's id, or "" */
	struct pod pod;
	bool has_new_names;    /* see cgroups_name_pods */
	struct cgroup *parent; /* a reference; NULL for the root, or if it is unknown */
	struct cgroup_meter meter;
	uint64_t consumers; /* that watch a task in it or below it, which was active lately */
	bool is_due;	    /* for a reading */
	bool is_stalled;    /* its last reading was notable */
};

struct cgroups;

struct cgroups *cgroups_new(void);
void cgroups_free(struct cgroups *cgroups);
/* NULL, unless most of the machine's cgroups are out of sight. */
const char *cgroups_problem(const struct cgroups *cgroups);

/* A new reference. */
struct cgroup *cgroups_get(struct cgroups *cgroups, uint64_t id);
/* Accepts NULL. */
void cgroups_put(struct cgroups *cgroups, struct cgroup *cgroup);

/* Looks again for the names that pods lack. Returns whether any cgroup `has_new_names` from this call. */
bool cgroups_name_pods(struct cgroups *cgroups);

/* Totals that bear on a task: its cgroup's pressure, and the throttling of that and of its ancestors. */
struct cgroup_stalls {
	uint64_t values[CGROUP_COUNTER_COUNT];
};

struct cgroup_stalls cgroup_stalls(const struct cgroup *cgroup);
/* Which of METRIC_THROTTLING and METRIC_PRESSURE can be read. */
uint32_t cgroups_metrics(const struct cgroups *cgroups);
/* A task of these consumers is active in the cgroup, so that it and its ancestors are due a reading. */
void cgroup_note_activity(struct cgroup *cgroup, uint64_t consumers);
void cgroups_forget_consumer(struct cgroups *cgroups, unsigned consumer);
/*
 * Reads those that are due. `found` returns whether the counts were notable. Such a cgroup stays due, because
 * tasks that are stalled show no activity.
 */
typedef bool cgroup_found_fn(void *context, const struct cgroup *cgroup, const struct cgroup_counts *counts);
void cgroups_read(struct cgroups *cgroups, uint64_t now, cgroup_found_fn *found, void *context);
/* Appends a cgroup_row for each that has met throttling or pressure, the outermost first, up to a limit. */
void cgroups_add_rows(struct cgroups *cgroups, struct buf *out);

int cgroups_find_folder(struct cgroups *cgroups, const char *folder, uint64_t *ret_id, struct error *error);
int cgroups_find_unit(struct cgroups *cgroups, const char *unit, uint64_t *ret_id, struct error *error);

/* Fills the unit, the container and the pod's UID from the path. */
void cgroup_parse_path(struct cgroup *cgroup);
