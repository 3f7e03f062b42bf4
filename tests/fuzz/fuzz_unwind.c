/* A worker's answer, as names and as rules, and then a walk by those rules over whatever stack follows it. */
#include "daemon/profd/unwind/step.h"
#include "lib/symbols/answer.h"
#include "tests/fuzz/fuzz.h"

#define BASE 0x7000
#define STEPS 4

struct machine {
	struct snapshot stack;
	struct cpu_frame frame;
};

static void run_rule(void *context, size_t index, const struct rule *rule, struct rule_reach reach)
{
	struct machine *machine = context;
	AUTO(free) struct rule *exact = mem_dup(rule, rule_size(rule));
	enum walk_end end = WALK_END_COUNT;
	size_t steps = 0;

	(void)index, (void)reach;
	while (steps < STEPS && step_to_caller(exact, &machine->stack, &machine->frame, &end))
		steps++;
	REQUIRE(steps == STEPS || end < WALK_END_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	size_t count = cursor_uint(&input, 1) % 8;
	AUTO_DONE(fuzz_release) struct cursor answer = fuzz_take(&input, cursor_uint(&input, 2));
	struct machine machine = { .frame = { .pc = 0x1000, .known = cursor_uint(&input, 4) | 0xffff } };
	AUTO(symbol_names_free) struct symbol_names *names = NULL;

	for (size_t i = 0; i < RULE_MAX_REGISTERS; i++)
		machine.frame.registers[i] = BASE + cursor_uint(&input, 1);

	AUTO_DONE(fuzz_release)
	struct cursor own = fuzz_take(&input, cursor_left(&input) / 2), other = fuzz_take(&input, SIZE_MAX);

	machine.stack =
		(struct snapshot){ { { BASE, own.size, own.data }, { 2 * BASE, other.size, other.data } },
				   BASE + own.size,
				   2 * BASE,
				   0x2000,
				   0 };
	answer_read_rules(answer, count, run_rule, &machine);
	answer_read_names(answer, count, &names);
	return 0;
}
