/* The privileged side believes nothing that the worker says. */
#include "daemon/protocol/worker.h"
#include "daemon/worker/arch/machine.h"
#include "lib/base/clock.h"
#include "lib/symbols/answer.h"

#include <dwarf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

static void count_rule(void *count, size_t index, const struct rule *rule, struct rule_reach reach)
{
	assert_int_equal(reach.before + reach.after, 0);
	assert_int_equal(index, (*(size_t *)count)++);
	assert_true(rule_is_valid(rule, rule_size(rule)));
}

/* A CFA of *(register 7 + 8), and one save. */
static struct rule *sample_rule(union rule_space *space)
{
	struct rule *rule = &space->rule;

	*rule = (struct rule){ RULE_STEP, 16, 1, 2, .cfa = { .kind = VALUE_EXPRESSION, .op_count = 2 } };
	rule->saves[0] = (struct rule_value){ .kind = VALUE_AT_CFA, .target = 16, .offset = -8 };
	memcpy(rule->saves + 1, (struct rule_op[]){ { DW_OP_bregx, 7, 8 }, { DW_OP_deref, 0, 0 } },
	       2 * sizeof(struct rule_op));
	return rule;
}

#define assert_refused(change)                                                                  \
	do {                                                                                    \
		struct rule *rule = sample_rule(&space);                                        \
		struct rule_op *ops __attribute__((unused)) = (struct rule_op *)rule_ops(rule); \
		size_t size = rule_size(rule);                                                  \
		change;                                                                         \
		assert_false(rule_is_valid(rule, size));                                        \
	} while (0)

static void a_rule_that_breaks_any_promise_is_refused(void **state)
{
	union rule_space space;

	(void)state;
	assert_true(rule_is_valid(&space.rule, rule_size(sample_rule(&space))));
	assert_refused(size--);
	assert_refused(rule->kind = RULE_KIND_COUNT);
	assert_refused(rule->runtime = 1);
	assert_refused(rule->return_register = RULE_MAX_REGISTERS);
	assert_refused(rule->save_count++);
	assert_refused(rule->saves[0].target = RULE_MAX_REGISTERS);
	assert_refused(rule->saves[0].base = RULE_MAX_REGISTERS);
	assert_refused(rule->saves[0].kind = VALUE_KIND_COUNT);
	assert_refused(rule->cfa = rule->saves[0]);
	assert_refused(rule->cfa = (struct rule_value){ 0 });
	assert_refused(rule->cfa.offset = -1);
	assert_refused(rule->cfa.offset = 1);
	assert_refused(rule->cfa.op_count = 0);
	assert_refused(ops[0].reg = RULE_MAX_REGISTERS);
	assert_refused(ops[0].code = DW_OP_call_frame_cfa);
	assert_refused(ops[1].code = DW_OP_plus);
	assert_refused(ops[1].code = DW_OP_drop);
	assert_refused(ops[1].code = DW_OP_bra);
}

static void no_rule_is_passed_on_unless_all_are_good(void **state)
{
	AUTO_DONE(buf_done) struct buf answer = { 0 };
	struct rule_builder draft;
	size_t count = 0;

	(void)state;
	machine_called_rule(&draft, 16);
	rule_builder_write(&draft, &answer);
	rule_builder_write(&draft, &answer);
	for (size_t size = 0; size < answer.len; size++)
		assert_int_equal(answer_read_rules(cursor_over(answer.data, size), 2, count_rule, &count),
				 -EBADMSG);
	assert_int_equal(answer_read_rules(cursor_over(answer.data, answer.len), 1, count_rule, &count),
			 -EBADMSG);
	assert_int_equal(count, 0);
	assert_int_equal(answer_read_rules(cursor_over(answer.data, answer.len), 2, count_rule, &count), 0);
	assert_int_equal(count, 2);
}

static int read_names(const char *bytes, size_t size)
{
	AUTO(symbol_names_free) struct symbol_names *names = NULL;
	int err = answer_read_names(cursor_over(bytes, size), 1, &names);

	if (!err) {
		assert_int_equal(names->frames[0].depth, 2);
		assert_string_equal(names->frames[0].lines[1].function, "g");
		assert_string_equal(names->frames[0].lines[1].file, "a.c");
		assert_int_equal(names->frames[0].lines[1].line, 9);
		assert_null(names->frames[0].lines[0].definition);
		assert_string_equal(names->frames[0].lines[1].definition->signature, "()");
		assert_int_equal(names->frames[0].lines[1].definition->line, 8);
		assert_string_equal(names->module.build_id, "ab");
	}
	return err;
}

static void names_are_checked_to_their_last_byte(void **state)
{
	/* An address, an entry and a depth; a line without a definition, and one with; and the module. */
	char good[] = "\5\4\2"
		      "\0f\0\1a.c\0\7\0"
		      "\2g\0\1\11\1\3()\0\1\10\0\0\1\0"
		      "ab\0\3";
	const struct {
		size_t index;
		char value;
	} faults[] = { { 2, 3 },
		       { 3, 1 },
		       { 16, 4 },
		       { 18, 2 },
		       { 27, 2 },
		       { 29, '/' },
		       { 32, SYMBOL_LEVEL_COUNT },
		       { 33, 'x' } };

	(void)state;
	assert_int_equal(read_names(good, sizeof(good)), 0);
	for (size_t size = 0; size < sizeof(good); size++)
		assert_int_equal(read_names(good, size), -EBADMSG);
	for (size_t i = 0; i < ARRAY_LEN(faults); i++) {
		AUTO(free) char *bad = mem_dup(good, sizeof(good));

		bad[faults[i].index] = faults[i].value;
		assert_int_equal(read_names(bad, sizeof(good)), -EBADMSG);
	}
}

static void messages_of_any_size_arrive_whole_with_their_descriptor(void **state)
{
	const size_t sizes[] = { 1, 32 * KIB - 1, 32 * KIB, 64 * KIB + 1 };
	AUTO_DONE(buf_done) struct buf sent = { 0 }, received = { 0 };
	int pair[2], fd;

	(void)state;
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
		while (sent.len < sizes[i])
			buf_add_char(&sent, sent.len % 251);
		assert_int_equal(wire_send(pair[0], &sent, STDERR_FILENO, WIRE_NO_DEADLINE), 0);
		assert_int_equal(wire_receive(pair[1], WIRE_NO_DEADLINE, &received, &fd), 0);
		assert_int_equal(received.len, sent.len);
		assert_memory_equal(received.data, sent.data, sent.len);
		assert_int_equal(close(fd), 0);
	}
	assert_int_equal(wire_receive(pair[1], clock_now() + MILLISECOND, &received, &fd), -ETIMEDOUT);
	close(pair[0]);
	assert_int_equal(wire_receive(pair[1], WIRE_NO_DEADLINE, &received, &fd), -EPIPE);
	close(pair[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rule_that_breaks_any_promise_is_refused),
		cmocka_unit_test(no_rule_is_passed_on_unless_all_are_good),
		cmocka_unit_test(names_are_checked_to_their_last_byte),
		cmocka_unit_test(messages_of_any_size_arrive_whole_with_their_descriptor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
