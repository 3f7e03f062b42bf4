/*
 * From a profile to a report: filter, then views, then a format.
 *
 *	AUTO_DONE(query_done) struct query query = { .source_name = "before.profd" };
 *	AUTO_DONE(answer_done) struct answer answer = { 0 };
 *	int err = query_set(&query, FOR_REPORT, "view", "functions", error)
 *			  ?: report_answer(profile, &query, &answer, error);
 *
 * Here, as in diffs and exports, -EINVAL means that the query was wrong: exit status 2, or HTTP 400.
 */
#pragma once

#include "lib/profile/profile.h"
#include "lib/view/query.h"

/* Makes suggested commands name a time range of history, which has no SOURCE, by its times. */
void report_name_history(struct query *query, const struct profile *profile);

/* Whether the query is for an HTML page. One is made to be passed on, so it holds source only on request. */
bool report_is_page(const struct query *query);
/* False if sums, each within a phase, give the same answer as the samples themselves. */
bool report_needs_times(const struct query *query);
/* Finds what is wrong with a query before a profile has been fetched for it. */
int report_check(const struct query *query, struct error *error);
int report_answer(const struct profile *profile, const struct query *query, struct answer *answer,
		  struct error *error);
