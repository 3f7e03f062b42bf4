#include "lib/base/clock.h"
#include "lib/diff/stable_name.h"
#include "lib/render/human.h"
#include "lib/render/render.h"
#include "lib/render/shorten.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void test_values_are_rounded_for_people(void **state)
{
	(void)state;
	assert_string_equal(human_count(1234567).text, "1,234,567");
	assert_string_equal(human_count(-999).text, "-999");
	assert_string_equal(human_count(0.25).text, "0.25");
	assert_string_equal(human_duration(999.6 * MILLISECOND).text, "1.00 s");
	assert_string_equal(human_duration(-12345678).text, "-12.3 ms");
	assert_string_equal(human_duration(90 * MINUTE).text, "1h30m");
	assert_string_equal(human_bytes(1536).text, "1.50 KiB");
	assert_string_equal(human_bytes(12).text, "12 B");
	assert_string_equal(human_timestamp(HOUR + 5 * MILLISECOND).text, "1970-01-01T01:00:00.005Z");
}

static const struct {
	enum column_type type;
	const char *text;
	size_t width;
	const char *expected;
} shortenings[] = {
	{ TYPE_NAME, "std::map<int, std::less<int> >::at", 34, "std::map<int, std::less<int> >::at" },
	{ TYPE_NAME, "std::map<int, std::less<int> >::at", 33, "std::map<int, std::less<..> >::at" },
	{ TYPE_NAME, "std::map<int, std::less<int> >::at", 20, "std::map<..>::at" },
	{ TYPE_NAME, "ns::parse(char const*, int) const", 20, "ns::parse(..) const" },
	{ TYPE_NAME, "std::operator<< <char, traits>", 24, "std::operator<< <..>" },
	{ TYPE_NAME, "(anonymous namespace)::Lexer::next", 20, "..Lexer::next" },
	{ TYPE_NAME, "<alloc::vec::Vec<T, A> as core::ops::Drop>::drop", 20, "..drop" },
	{ TYPE_NAME, "llvm::SelectionDAGISel::CodeGenAndEmitDAG", 12, "..CodeGenA.." },
	{ TYPE_NAME, "libsomething.so.6+0x27190", 18, "libsomet..+0x27190" },
	{ TYPE_PATH, "/usr/include/c++/12/bits/stl_tree.h", 20, "../bits/stl_tree.h" },
	{ TYPE_TEXT, "\xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e\xe6\x97\xa5", 7, "\xe6\x97\xa5\xe6\x9c\xac.." },
};

static void test_names_lose_what_matters_least_and_always_fit(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(shortenings); i++) {
		for (size_t width = 3; width < 60; width++) {
			AUTO_DONE(buf_done) struct buf text = { 0 };

			buf_add_str(&text, shortenings[i].text);
			shorten(&text, shortenings[i].type, width);
			assert_in_range(text_width(text.data), 1, width);
			if (width == shortenings[i].width)
				assert_string_equal(text.data, shortenings[i].expected);
		}
	}
}

static void test_only_what_a_build_changes_leaves_a_name(void **state)
{
	static const char *const names[][2] = {
		{ "f.cold", "f" },
		{ "f.part.0.constprop.12", "f" },
		{ "f.llvm.9A3B", "f" },
		{ "f(int) [clone .isra.0] [clone .cold]", "f(int)" },
		{ "a::b::h0123456789abcdef::{{closure}}", "a::b::{{closure}}" },
		{ "a::hash", "a::hash" },
		{ "f<[u8; 16]>[abc]", "f<[u8; 16]>[abc]" },
		{ "pkg.partition", "pkg.partition" },
		{ "pkg.cold.Run", "pkg.cold.Run" },
		{ "main.main.func1.2", "main.main.func1.2" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		AUTO_DONE(buf_done) struct buf stable = { 0 };

		stable_function_name(&stable, names[i][0]);
		assert_string_equal(stable.data, names[i][1]);
	}
}

static void check_text(const struct table *table, unsigned width, const char *expected)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };

	render_text(table, &(struct render_options){ .width = width }, &text);
	assert_string_equal(text.data, expected);
}

static void test_optional_columns_go_when_empty_or_when_room_is_short(void **state)
{
	static const struct column columns[] = {
		{ "pid", "PID", TYPE_ID, 0 },
		{ "comm", "NAME", TYPE_TEXT, 0 },
		{ "gone", "exited", TYPE_BOOL, COLUMN_SUFFIX },
		{ "major", "MAJOR", TYPE_COUNT, COLUMN_OPTIONAL },
		{ "cpu_ns", "CPU", TYPE_DURATION, COLUMN_OPTIONAL },
	};
	AUTO(table_free) struct table *table = table_new("test", columns, ARRAY_LEN(columns));
	struct error error;

	(void)state;
	table_add(table, cell_int(7), cell_text("cc1"), cell_bool(true), cell_int(0), cell_none());
	table_add(table, cell_int(4242), cell_text("\033x"), cell_bool(false), cell_int(0), cell_int(SECOND));
	assert_int_equal(table_sort(table, "CPU:asc", &error), 0);
	check_text(table, 0, " PID  NAME             CPU\n4242  \\x1bx         1.00 s\n   7  cc1 [exited]\n");
	check_text(table, 20, " PID  NAME\n4242  \\x1bx\n   7  cc1 [exited]\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_values_are_rounded_for_people),
		cmocka_unit_test(test_names_lose_what_matters_least_and_always_fit),
		cmocka_unit_test(test_only_what_a_build_changes_leaves_a_name),
		cmocka_unit_test(test_optional_columns_go_when_empty_or_when_room_is_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
