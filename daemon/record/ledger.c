#include "daemon/record/ledger.h"

#define MAX_ACCOUNTS 200
/* Long enough for a scraper to see an account's last totals. */
#define KEPT_EMPTY (10 * MINUTE)
#define CENSUS_INTERVAL MINUTE

struct account {
	struct account_row row;
	uint64_t last_used; /* the census at or before that */
};

void ledger_done(struct ledger *ledger)
{
	MAP_EACH(entry, &ledger->accounts)
		free(entry->pointer);
	map_done(&ledger->accounts);
}

static struct account_row *account_of(struct ledger *ledger, const struct cgroup *cgroup)
{
	uint64_t key = 3 * hash_bytes(cgroup->unit, strlen(cgroup->unit)) +
		       hash_bytes(cgroup->container, strlen(cgroup->container));
	struct account *account = map_get_ptr(&ledger->accounts, key);

	if (!account && ledger->accounts.len >= MAX_ACCOUNTS)
		return &ledger->rest;
	if (!account) {
		account = NEW(struct account);
		str_copy(account->row.unit, sizeof(account->row.unit), cgroup->unit);
		str_copy(account->row.container, sizeof(account->row.container), cgroup->container);
		map_put_ptr(&ledger->accounts, key, account);
	}
	account->last_used = ledger->last_census;
	return &account->row;
}

void ledger_add(struct ledger *ledger, const struct cgroup *cgroup, const uint64_t values[COUNTER_COUNT])
{
	struct account_row *row = account_of(ledger, cgroup);

	for (size_t i = 0; i < COUNTER_COUNT; i++)
		row->values[i] += values[i];
}

static void take_census(struct ledger *ledger, const struct tasks *tasks)
{
	const struct process *process;

	ledger->rest.processes = 0;
	MAP_EACH(entry, &ledger->accounts)
		((struct account *)entry->pointer)->row.processes = 0;
	TAILQ_FOREACH(process, &tasks->present, link)
		if (process_consumers(process) >> ALWAYS_ON & 1)
			account_of(ledger, process->cgroup)->processes++;
}

static bool close_if_empty(void *pointer, void *now)
{
	struct account *account = pointer;
	bool is_over = account->last_used + KEPT_EMPTY < *(uint64_t *)now;

	if (is_over)
		free(account);
	return is_over;
}

void ledger_expire(struct ledger *ledger, const struct tasks *tasks, uint64_t now)
{
	if (ledger->last_census && now < ledger->last_census + CENSUS_INTERVAL)
		return;
	ledger->last_census = now;
	take_census(ledger, tasks);
	map_remove_if(&ledger->accounts, close_if_empty, &now);
}

void ledger_add_rows(struct ledger *ledger, const struct tasks *tasks, struct buf *out)
{
	take_census(ledger, tasks);
	MAP_EACH(entry, &ledger->accounts)
		buf_add(out, &((struct account *)entry->pointer)->row, sizeof(struct account_row));
	str_copy(ledger->rest.unit, sizeof(ledger->rest.unit), "(other)");
	if (ledger->rest.processes || ledger->rest.values[COUNTER_CPU_NS])
		buf_add(out, &ledger->rest, sizeof(ledger->rest));
}
