/* The arithmetic of history's quotas. The pace is the least, so that little accrues while a test runs. */
#include "daemon/profd/record/quota.h"
#include "lib/base/clock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define ACCOUNT (4 * KIB)
#define RESERVE (128 * KIB)
/* What accrues in ten seconds, in the account and the reserve together. */
#define SLACK 800

static struct quota smallest_quota(void)
{
	struct quota quota = { 0 };

	quota_configure(&quota, MIB, 24 * 60 * MINUTE);
	assert_int_equal(quota.account_size, ACCOUNT);
	assert_int_equal(quota.reserve_size, RESERVE);
	return quota;
}

static struct payer newborn(uint64_t key)
{
	return (struct payer){ QUOTA_STACKS, key, clock_read(CLOCK_BOOTTIME) };
}

static void a_burst_takes_half_of_the_reserve_and_leaves_the_rest_to_others(void **state)
{
	AUTO_DONE(quota_done) struct quota quota = smallest_quota();
	struct payer greedy = newborn(1), other = newborn(2);
	uint64_t paid = 0;

	(void)state;
	assert_in_range(quota_available(&quota, &greedy), RESERVE, RESERVE + SLACK);
	while (quota_pay(&quota, &greedy, 64))
		paid += 64;
	assert_in_range(paid, RESERVE / 2 - 64, RESERVE / 2 + SLACK);
	assert_in_range(quota_available(&quota, &other), RESERVE / 2 - SLACK, RESERVE / 2 + SLACK);
}

static void samples_repay_a_debt_and_then_the_account_is_forgotten(void **state)
{
	AUTO_DONE(quota_done) struct quota quota = smallest_quota();
	const struct map *accounts = &quota.ledgers[QUOTA_STACKS].accounts;
	struct payer payer = newborn(1);

	(void)state;
	quota_charge(&quota, &payer, 10 * KIB);
	quota_expire(&quota);
	assert_int_equal(accounts->len, 1);
	assert_in_range(quota_available(&quota, &payer), RESERVE - 20 * KIB, RESERVE - 20 * KIB + SLACK);
	for (int64_t earned = 0; earned < 20 * (int64_t)KIB; earned += quota.per_sample)
		quota_earn_sample(&quota, &payer);
	assert_int_equal(quota_available(&quota, &payer), RESERVE + ACCOUNT);
	quota_expire(&quota);
	assert_int_equal(accounts->len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_burst_takes_half_of_the_reserve_and_leaves_the_rest_to_others),
		cmocka_unit_test(samples_repay_a_debt_and_then_the_account_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
