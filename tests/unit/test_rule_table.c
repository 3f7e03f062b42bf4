#include "daemon/profd/process/rule_table.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SPAN (3 * RULE_PAGE)

static void it_agrees_with_a_rule_for_each_offset(void **state)
{
	static union rule_space rules[600];
	static const struct rule *expected[SPAN];
	struct rule_table table = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
		uint64_t random = hash_stable(&i, sizeof(i)), offset = random % SPAN;
		struct rule_reach reach = { (random >> 20) % 40, (random >> 40) % 40 };
		uint64_t first = offset, last = offset;

		assert_int_equal(rule_table_add(&table, offset, reach, &rules[i].rule) == 0,
				 expected[offset] != NULL);
		if (expected[offset])
			continue;
		while (first % RULE_PAGE && offset - first < reach.before && !expected[first - 1])
			first--;
		while ((last + 1) % RULE_PAGE && last - offset < reach.after && !expected[last + 1])
			last++;
		while (first <= last)
			expected[first++] = &rules[i].rule;
	}
	for (uint64_t offset = 0; offset < SPAN; offset++)
		assert_ptr_equal(rule_table_find(&table, offset), expected[offset]);
	assert_null(rule_table_find(&table, UINT64_MAX));
	rule_table_done(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(it_agrees_with_a_rule_for_each_offset) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
