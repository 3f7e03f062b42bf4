/*
 * Bounds what one process or client adds to history, in estimated bytes on disk, so that none can push out
 * everyone else's. Samples and counts themselves are never refused: only their detail is.
 *
 * It is a token bucket. Each payer has a small account that fills at a steady pace. It may overdraw that from
 * a reserve that all share, as long as its debt stays below what is left in the reserve. So a burst takes at
 * most half of the reserve at once, and a payer that stays within its pace never depends on the others.
 */
#pragma once

#include "lib/base/map.h"
#include "lib/profile/model.h"

/* Each has accounts and a reserve of its own. */
enum quota_kind {
	QUOTA_TASKS,	 /* threads, children, new names, and counts of very many threads */
	QUOTA_STACKS,	 /* new stacks, frames and names */
	QUOTA_CLIENTS,	 /* marks, pauses, and the writes that queries cause */
	QUOTA_LABELS,	 /* new label sets */
	QUOTA_LABEL_IDS, /* those with a key of many values, so that they cannot crowd out the others */
	QUOTA_KIND_COUNT,
};

struct payer {
	enum quota_kind kind;
	uint64_t key;
	uint64_t born; /* since boot. A new account has filled since then */
};

/* All zeroes is one that has yet to be configured. */
struct quota {
	int64_t pace; /* bytes a second */
	int64_t account_size, reserve_size;
	int64_t per_sample;    /* what each sample earns for its process's stacks */
	uint64_t free_threads; /* of one process, whose counts cost nothing at each write */
	struct quota_ledger {
		struct map accounts; /* when each will be full again, since boot */
		int64_t drawn;	     /* from the reserve */
		uint64_t time;
	} ledgers[QUOTA_KIND_COUNT];
	uint64_t losses[LOSS_KIND_COUNT]; /* that it has caused */
};

void quota_configure(struct quota *quota, uint64_t history_bytes, uint64_t history_age_ns);
void quota_done(struct quota *quota);

uint64_t quota_available(struct quota *quota, const struct payer *payer);
/* Charges the bytes even if they are not available. */
void quota_charge(struct quota *quota, const struct payer *payer, uint64_t bytes);
/* Charges only if they are available. */
bool quota_pay(struct quota *quota, const struct payer *payer, uint64_t bytes);
/* Returns what is available then. */
uint64_t quota_earn_sample(struct quota *quota, const struct payer *payer);
/* For a payer that has gone. */
void quota_close_account(struct quota *quota, const struct payer *payer);
/* Forgets the accounts that have filled. */
void quota_expire(struct quota *quota);
