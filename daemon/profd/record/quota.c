#include "daemon/profd/record/quota.h"

#include "lib/base/clock.h"

/*
 * Over history's whole age, one payer's pace adds up to a quarter of its size, and the reserve's to all of
 * it.
 */
#define PACES_IN_HISTORY 4
#define MIN_PACE 16
#define MAX_PACE (16 * MIB)
#define ACCOUNT_SECONDS 60
#define MIN_ACCOUNT (4 * KIB)
#define RESERVES_IN_HISTORY 32
#define MIN_RESERVE (128 * KIB)
#define MAX_RESERVE (32 * MIB)
#define MIN_PER_SAMPLE 64
#define MAX_PER_SAMPLE 256
#define MIN_FREE_THREADS 64
#define MAX_FREE_THREADS 1024

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
	return MIN(MAX(value, least), most);
}

void quota_configure(struct quota *quota, uint64_t history_bytes, uint64_t history_age_ns)
{
	int64_t old_pace = quota->pace;

	quota->pace =
		clamp(history_bytes / PACES_IN_HISTORY / MAX(history_age_ns / SECOND, 1), MIN_PACE, MAX_PACE);
	quota->account_size = clamp(quota->pace * ACCOUNT_SECONDS, MIN_ACCOUNT, MAX_RESERVE);
	quota->reserve_size = clamp(history_bytes / RESERVES_IN_HISTORY, MIN_RESERVE, MAX_RESERVE);
	quota->per_sample = clamp(history_bytes / MIB, MIN_PER_SAMPLE, MAX_PER_SAMPLE);
	quota->free_threads = clamp(history_bytes / MIB, MIN_FREE_THREADS, MAX_FREE_THREADS);
	/* Debts are kept as times, at the pace that they were made at. */
	if (quota->pace != old_pace)
		quota_done(quota);
}

void quota_done(struct quota *quota)
{
	for (size_t i = 0; i < QUOTA_KIND_COUNT; i++)
		map_done(&quota->ledgers[i].accounts);
}

static void repay(struct quota_ledger *ledger, int64_t bytes)
{
	ledger->drawn -= MIN(ledger->drawn, bytes);
}

/* The reserve's time moves on by just what has accrued, so that no fraction of a byte is lost. */
static void fill_reserve(const struct quota *quota, struct quota_ledger *ledger, uint64_t now)
{
	uint64_t each = SECOND / (PACES_IN_HISTORY * quota->pace),
		 bytes = (now - MIN(now, ledger->time)) / each;

	ledger->time += bytes * each;
	repay(ledger, bytes);
}

static uint64_t time_to_earn(const struct quota *quota, uint64_t bytes)
{
	return bytes * (SECOND / quota->pace);
}

struct account {
	uint64_t full_at;
	int64_t balance;
};

/* Also brings the reserve up to date. */
static struct account account_of(struct quota *quota, const struct payer *payer)
{
	struct quota_ledger *ledger = &quota->ledgers[payer->kind];
	uint64_t now = clock_read(CLOCK_BOOTTIME), each = time_to_earn(quota, 1);
	uint64_t full_at = map_get(&ledger->accounts, payer->key)
				   ?: MIN(payer->born, now) + time_to_earn(quota, quota->account_size);

	full_at = MAX(full_at, now);
	fill_reserve(quota, ledger, now);
	return (struct account){ full_at,
				 quota->account_size - (int64_t)((full_at - now + each - 1) / each) };
}

static uint64_t available(const struct quota *quota, enum quota_kind kind, int64_t balance)
{
	return MAX(balance + MAX(quota->reserve_size - quota->ledgers[kind].drawn, 0), 0);
}

uint64_t quota_available(struct quota *quota, const struct payer *payer)
{
	return available(quota, payer->kind, account_of(quota, payer).balance);
}

void quota_charge(struct quota *quota, const struct payer *payer, uint64_t bytes)
{
	if (!bytes)
		return;

	struct quota_ledger *ledger = &quota->ledgers[payer->kind];
	struct account account = account_of(quota, payer);
	int64_t overdraft = (int64_t)bytes - MIN(MAX(account.balance, 0), (int64_t)bytes);

	ledger->drawn = MIN(ledger->drawn + overdraft, quota->reserve_size);
	map_put(&ledger->accounts, payer->key, account.full_at + time_to_earn(quota, bytes));
}

bool quota_pay(struct quota *quota, const struct payer *payer, uint64_t bytes)
{
	if (quota_available(quota, payer) < bytes)
		return false;
	quota_charge(quota, payer, bytes);
	return true;
}

uint64_t quota_earn_sample(struct quota *quota, const struct payer *payer)
{
	struct quota_ledger *ledger = &quota->ledgers[payer->kind];
	struct account account = account_of(quota, payer);
	uint64_t earned = MIN(time_to_earn(quota, quota->per_sample), account.full_at - 1);

	if (map_get(&ledger->accounts, payer->key))
		map_put(&ledger->accounts, payer->key, account.full_at - earned);
	repay(ledger, quota->per_sample);
	return available(quota, payer->kind, account.balance + quota->per_sample);
}

void quota_close_account(struct quota *quota, const struct payer *payer)
{
	map_remove(&quota->ledgers[payer->kind].accounts, payer->key);
}

static bool is_full(void *full_at, void *now)
{
	return (uintptr_t)full_at <= *(uint64_t *)now;
}

void quota_expire(struct quota *quota)
{
	uint64_t now = clock_read(CLOCK_BOOTTIME);

	for (size_t i = 0; i < QUOTA_KIND_COUNT; i++) {
		struct map *accounts = &quota->ledgers[i].accounts;

		map_remove_if(accounts, is_full, &now);
		if (!accounts->len)
			map_done(accounts);
	}
}
