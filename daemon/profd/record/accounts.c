#include "daemon/profd/record/accounts.h"

#include "lib/base/clock.h"

/* A full Kubernetes node has 110 pods, and each has at least two containers. */
#define MAX_ACCOUNTS 1000
/* Long enough for a scraper to see an account's last totals. */
#define KEPT_EMPTY (10 * MINUTE)
#define CENSUS_INTERVAL MINUTE

struct account {
	struct account_row row;
	uint64_t last_used; /* the census at or before that */
};

void accounts_done(struct accounts *accounts)
{
	MAP_EACH(entry, &accounts->by_labels)
		free(entry->pointer);
	map_done(&accounts->by_labels);
}

static struct account_row *account_of(struct accounts *accounts, const struct cgroup *cgroup)
{
	uint64_t key = 3 * hash_bytes(cgroup->unit, strlen(cgroup->unit)) +
		       hash_bytes(cgroup->container, strlen(cgroup->container));
	struct account *account = map_get_ptr(&accounts->by_labels, key);

	if (!account && accounts->by_labels.len >= MAX_ACCOUNTS)
		return &accounts->rest;
	if (!account) {
		account = NEW(struct account);
		str_copy(account->row.unit, sizeof(account->row.unit), cgroup->unit);
		str_copy(account->row.container, sizeof(account->row.container), cgroup->container);
		map_put_ptr(&accounts->by_labels, key, account);
	}
	if (*cgroup->container && *cgroup->pod.name && !*account->row.pod) {
		str_copy(account->row.pod, sizeof(account->row.pod), cgroup->pod.name);
		str_copy(account->row.pod_namespace, sizeof(account->row.pod_namespace),
			 cgroup->pod.pod_namespace);
	}
	account->last_used = accounts->last_census;
	return &account->row;
}

void accounts_add(struct accounts *accounts, const struct cgroup *cgroup,
		  const uint64_t values[COUNTER_COUNT])
{
	struct account_row *row = account_of(accounts, cgroup);

	for (size_t i = 0; i < COUNTER_COUNT; i++)
		row->values[i] += values[i];
}

void accounts_add_oom_kill(struct accounts *accounts, const struct cgroup *cgroup)
{
	account_of(accounts, cgroup)->oom_kills++;
}

static void take_census(struct accounts *accounts, const struct tasks *tasks)
{
	const struct process *process;

	accounts->rest.resident_bytes = accounts->rest.processes = 0;
	MAP_EACH(entry, &accounts->by_labels) {
		struct account *account = entry->pointer;

		account->row.resident_bytes = account->row.processes = 0;
	}
	TAILQ_FOREACH(process, &tasks->present, link) {
		if (!(process_consumers(process) >> ALWAYS_ON & 1))
			continue;

		struct account_row *row = account_of(accounts, process->cgroup);

		row->processes++;
		row->resident_bytes += process->resident.bytes;
	}
}

static bool close_if_empty(void *pointer, void *now)
{
	struct account *account = pointer;
	bool is_over = account->last_used + KEPT_EMPTY < *(uint64_t *)now;

	if (is_over)
		free(account);
	return is_over;
}

void accounts_expire(struct accounts *accounts, const struct tasks *tasks, uint64_t now)
{
	if (accounts->last_census && now < accounts->last_census + CENSUS_INTERVAL)
		return;
	accounts->last_census = now;
	take_census(accounts, tasks);
	map_remove_if(&accounts->by_labels, close_if_empty, &now);
}

static int by_labels(const void *left, const void *right)
{
	const struct account_row *a = left, *b = right;

	return strcmp(a->unit, b->unit) ?: strcmp(a->container, b->container);
}

void accounts_add_rows(struct accounts *accounts, const struct tasks *tasks, struct buf *out)
{
	AUTO_DONE(vec_done) VEC(struct account_row) rows = { 0 };

	take_census(accounts, tasks);
	MAP_EACH(entry, &accounts->by_labels)
		vec_push(&rows, ((struct account *)entry->pointer)->row);
	vec_sort(&rows, by_labels);
	VEC_EACH(row, &rows)
		buf_add(out, row, sizeof(*row));
	str_copy(accounts->rest.unit, sizeof(accounts->rest.unit), "(other)");
	if (accounts->rest.processes || accounts->rest.values[COUNTER_CPU_NS])
		buf_add(out, &accounts->rest, sizeof(accounts->rest));
}
