/* arm64's instructions, as the assembler encodes them. It runs on every machine. */
#include "daemon/worker/arch/decode_arm64.c" // NOLINT(bugprone-suspicious-include)

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define START 0x10100

static struct decoded last_of(const uint32_t *words, size_t count)
{
	struct decoder decoder = { 0 };
	struct decoded insn = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint8_t bytes[] = { words[i], words[i] >> 8, words[i] >> 16, words[i] >> 24 };

		assert_true(decoder_next(&decoder, cursor_over(bytes, sizeof(bytes)), START + 4 * i, &insn));
	}
	return insn;
}

#define LAST(...) last_of((uint32_t[]){ __VA_ARGS__ }, ARRAY_LEN(((uint32_t[]){ __VA_ARGS__ })))

static void jumps_have_their_targets(void **state)
{
	const struct {
		uint32_t word;
		enum flow flow;
		uint64_t target;
	} cases[] = {
		{ 0x17fffffe, FLOW_JUMP, START - 8 },	 /* b */
		{ 0x94000004, FLOW_CALL, START + 16 },	 /* bl */
		{ 0x54ffffc1, FLOW_BRANCH, START - 8 },	 /* b.ne */
		{ 0xb4000080, FLOW_BRANCH, START + 16 }, /* cbz x0 */
		{ 0x370fffc0, FLOW_BRANCH, START - 8 },	 /* tbnz w0, #1 */
		{ 0xd61f0200, FLOW_JUMP, 0 },		 /* br x16 */
		{ 0xd63f0020, FLOW_CALL, 0 },		 /* blr x1 */
		{ 0xd65f03c0, FLOW_RETURN, 0 },		 /* ret */
		{ 0xa9bf7bfd, FLOW_NEXT, 0 },		 /* stp x29, x30, [sp, #-16]! */
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct decoded insn = LAST(cases[i].word);

		assert_true(insn.flow == cases[i].flow && insn.target == cases[i].target && !insn.is_refused);
	}
}

static void the_rest_is_told_apart(void **state)
{
	(void)state;
	assert_true(LAST(0xd65f0bff).is_refused); /* retaa */
	assert_true(LAST(0xc85f7c20).is_refused); /* ldxr x0, [x1] */
	assert_true(LAST(0xd503245f).is_marker);  /* bti c */
	assert_int_equal(LAST(0xa9bf7bfd).class, CLASS_PUSH);
	assert_int_equal(LAST(0xb0000000, 0x91010000).loaded, 0x11040); /* adrp x0; add x0, x0, #64 */
	/* Go's two ways to read a variable: adrp x27; ldr x0, [x27, #8], and with an add before ldr x0,
	 * [x27]. */
	assert_int_equal(LAST(0xb000001b, 0xf9400760).loaded, 0x11008);
	assert_int_equal(LAST(0xb000001b, 0x913be37b, 0xf9400360).loaded, 0);
	assert_true(LAST(0x10000061, 0x8b208820, 0xd61f0000)
			    .is_switch); /* adr x1; add x0, x1, w0, sxtb #2; br x0 */
	assert_false(LAST(0xd61f0200).is_switch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jumps_have_their_targets),
		cmocka_unit_test(the_rest_is_told_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
