/*
 * Samples fall on a row as a Poisson process does, so each side has an interval, which is lopsided when
 * samples are few. The two are combined by adding their near arms in quadrature. The level is split among the
 * rows.
 *
 * Several runs also differ by more than sampling explains. That excess widens the interval. A few runs can
 * agree by luck, so no row is believed to be steadier than the typical one.
 */
#include "lib/diff/noise.h"

#include "lib/base/vec.h"

#include <math.h>

/* A row needs this many samples a run before its excess says anything about the other rows. */
#define TELLING_SAMPLES 100

void estimate_add_run(struct estimate *estimate, double value, double variance, double grain)
{
	double distance = value - estimate->mean;

	estimate->mean += distance / ++estimate->runs;
	estimate->scatter += distance * (value - estimate->mean);
	estimate->variance += variance;
	estimate->grain += grain;
}

/* The z that a normal variable exceeds in size with this chance. */
static double normal_limit(double chance)
{
	double low = 0, high = 40;

	for (int i = 0; i < 60; i++)
		*(erfc((low + high) / 2 / M_SQRT2) > chance ? &low : &high) = (low + high) / 2;
	return high;
}

/* Likewise for Student's t and a chance of 5%. From 3 degrees of freedom on, the series is within 1%. */
static double student_limit(double freedom)
{
	if (freedom < 3)
		return freedom < 2 ? 12.706 : 4.303;
	return 1.96 + (2.372 + (2.823 + 2.556 / freedom) / freedom) / freedom;
}

/* Wilson and Hilferty's quantile of a gamma variable, as a multiple of its mean. */
static double gamma_quantile(double shape, double z)
{
	return pow(fmax(1 - 1 / (9 * shape) + z / (3 * sqrt(shape)), 0), 3);
}

/* How many samples of equal weight would be as exact as a side's are. */
static double effective_samples(const struct estimate *side)
{
	return side->variance > 0 ? pow(side->mean * side->runs, 2) / side->variance : 0;
}

/* The distance from a side's mean to its limit at z, which is negative for the lower one. */
static double sampling_arm(const struct estimate *side, double z)
{
	double samples = effective_samples(side);
	double grain = samples > 0 ? side->mean / samples : side->grain / side->runs / side->runs;

	if (z < 0)
		return samples > 0 ? side->mean * (1 - gamma_quantile(samples, z)) : 0;
	return grain * (samples + 1) * gamma_quantile(samples + 1, z) - side->mean;
}

static double freedom_of(const struct change *change)
{
	return change->sides[BEFORE].runs + change->sides[AFTER].runs - 2.0;
}

/* The variance between runs that sampling does not explain, relative to the mean squared. */
static double relative_excess(const struct change *change, double scatter_scale)
{
	double excess = 0;

	for (enum side i = 0; i < SIDE_COUNT; i++) {
		const struct estimate *side = &change->sides[i];

		if (side->mean > 0)
			excess += (side->scatter * scatter_scale -
				   side->variance * (side->runs - 1) / side->runs) /
				  pow(side->mean, 2);
	}
	return fmax(excess / freedom_of(change), 0);
}

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* The median over rows, corrected for a variance from few runs being too low more often than not. */
static double typical_excess(const struct change *changes, size_t count)
{
	AUTO_DONE(vec_done) VEC(double) excesses = { 0 };

	for (const struct change *change = changes; change < changes + count; change++)
		if (effective_samples(&change->sides[BEFORE]) >=
			    TELLING_SAMPLES * change->sides[BEFORE].runs &&
		    effective_samples(&change->sides[AFTER]) >= TELLING_SAMPLES * change->sides[AFTER].runs)
			vec_push(&excesses,
				 relative_excess(change, 1 / gamma_quantile(freedom_of(change) / 2, 0)));
	vec_sort(&excesses, compare_doubles);
	return excesses.len ? excesses.at[(excesses.len - 1) / 2] : 0;
}

/* The standard error of the delta that comes from differences between runs. */
static double run_error(const struct change *change, double least_excess)
{
	double spread = 0;

	for (enum side i = 0; i < SIDE_COUNT; i++)
		spread += pow(change->sides[i].mean, 2) / change->sides[i].runs;
	return sqrt(fmax(relative_excess(change, 1), least_excess) * spread);
}

void changes_judge(struct change *changes, size_t count)
{
	if (!count)
		return;

	double z = normal_limit(FALSE_ALARM_RATE / count), freedom = freedom_of(changes);
	double typical = freedom > 0 ? typical_excess(changes, count) : 0;

	for (struct change *change = changes; change < changes + count; change++) {
		const struct estimate *before = &change->sides[BEFORE], *after = &change->sides[AFTER];
		double runs = freedom > 0 ? fmax(z, student_limit(freedom)) * run_error(change, typical) : 0;

		change->delta = after->mean - before->mean;
		change->low =
			change->delta - hypot(hypot(sampling_arm(after, -z), sampling_arm(before, z)), runs);
		change->high =
			change->delta + hypot(hypot(sampling_arm(after, z), sampling_arm(before, -z)), runs);
		change->significant = change->low > 0 || change->high < 0;
	}
}
