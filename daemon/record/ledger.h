/* Always-on counts, summed for each unit and container, in a bounded number of accounts. */
#pragma once

#include "daemon/collect/tasks.h"
#include "daemon/control.h"

/* All zeroes is an empty one. */
struct ledger {
	struct map accounts; /* by a hash of their labels */
	struct account_row rest;
	uint64_t last_census;
};

void ledger_done(struct ledger *ledger);
void ledger_add(struct ledger *ledger, const struct cgroup *cgroup, const uint64_t values[COUNTER_COUNT]);
/* Closes the accounts that have had no process for a while. */
void ledger_expire(struct ledger *ledger, const struct tasks *tasks, uint64_t now);
void ledger_add_rows(struct ledger *ledger, const struct tasks *tasks, struct buf *out);
