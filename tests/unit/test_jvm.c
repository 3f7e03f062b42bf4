/* When Java code that was first read after a sample is believed. */
#include "daemon/worker/runtime/hotspot/jvm.h"
#include "lib/base/clock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define NOW (100 * SECOND)
#define SAMPLED (NOW - 100 * MILLISECOND)

static const struct sighting fresh = { .first = NOW, .last = NOW, .certain_from = NOW, .is_present = true };

static struct sighting successor(struct jvm *jvm, uint64_t predecessor_seen, bool is_alike)
{
	struct sighting seen = fresh;

	sighting_replace(jvm, &seen, &(struct sighting){ .last = predecessor_seen }, is_alike);
	return seen;
}

static void code_is_doubted_only_shortly_after_another_was_seen_in_its_place(void **state)
{
	struct jvm jvm = { .now = NOW };
	struct sighting soon = successor(&jvm, SAMPLED - SECOND / 2, false);
	struct sighting later = successor(&jvm, SAMPLED - 2 * SECOND, false);

	(void)state;
	assert_false(sighting_covers(&jvm, &soon, SAMPLED));
	assert_true(sighting_covers(&jvm, &soon, NOW));
	assert_true(sighting_covers(&jvm, &later, SAMPLED));
}

static void look_alikes_cast_doubt_on_all_new_code_only_while_classes_are_unloaded(void **state)
{
	struct jvm recompiling = { .now = NOW }, unloading = { .now = NOW, .last_unloading = NOW - SECOND };

	(void)state;
	successor(&recompiling, NOW - 2 * SECOND, true);
	successor(&unloading, NOW - 2 * SECOND, true);
	assert_true(sighting_covers(&recompiling, &fresh, SAMPLED));
	assert_false(sighting_covers(&unloading, &fresh, SAMPLED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_is_doubted_only_shortly_after_another_was_seen_in_its_place),
		cmocka_unit_test(look_alikes_cast_doubt_on_all_new_code_only_while_classes_are_unloaded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
