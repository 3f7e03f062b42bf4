/* Whether a change stands out from noise. docs/diff.md explains the method and its limits. */
#pragma once

#include "lib/base/base.h"

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT
};

/* The chance that a comparison of equals calls any of its rows significant. */
#define FALSE_ALARM_RATE 0.05

/* What one side's recordings say about one row. All zeroes is none. */
struct estimate {
	size_t runs;
	double mean;
	double scatter;	 /* the sum of each run's squared distance from the mean */
	double variance; /* the sum of each run's sampling variance */
	double grain;	 /* the sum of what one sample is worth in each run */
};

void estimate_add_run(struct estimate *estimate, double value, double variance, double grain);

struct change {
	struct estimate sides[SIDE_COUNT];
	double delta, low, high; /* after less before, and its confidence interval */
	bool significant;	 /* the interval leaves out 0 */
};

/*
 * Fills in the intervals, which hold for all `count` rows at once. Each side has the same runs in every row.
 */
void changes_judge(struct change *changes, size_t count);
