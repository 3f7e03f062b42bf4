#include "lib/diff/diff.h"
#include "cli/command.h"
#include "cli/reporting.h"
#include "cli/source.h"

static const struct option_spec options[] = {
	[BEFORE] = { "before", 0, "SOURCE", "Several runs of the first side", OPTION_LIST },
	[AFTER] = { "after", 0, "SOURCE", "Several runs of the second side", OPTION_LIST },
	{ 0 },
};

struct sides {
	VEC(const char *) sources[SIDE_COUNT];
	VEC(struct profile *) profiles[SIDE_COUNT];
	bool shared; /* one profile serves both */
};

static void sides_done(struct sides *sides)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		VEC_EACH(profile, &sides->profiles[side])
			profile_free(*profile);
		vec_done(&sides->profiles[side]);
		vec_done(&sides->sources[side]);
	}
}

static void add_options(option_vec *all)
{
	reporting_add_options(all, FOR_DIFF);
}

static int find_sources(struct sides *sides, const struct args *args, const struct query *query,
			struct error *error)
{
	for (enum side side = 0; side < SIDE_COUNT; side++)
		VEC_EACH(arg, &args->options)
			if (str_equal(arg->name, options[side].name))
				vec_push(&sides->sources[side], arg->value);

	size_t before = sides->sources[BEFORE].len, after = sides->sources[AFTER].len;

	if (before && after && !args->operands.len)
		return 0;
	sides->shared = args->operands.len < 2;
	if (before || after || (sides->shared && !(query->before_phase && query->after_phase)))
		return error_set(
			error, -EINVAL,
			"diff needs two sides; give BEFORE AFTER, or --before A B --after C D, or one source with --before-phase and --after-phase");
	vec_push(&sides->sources[BEFORE], args_operand(args, 0));
	if (!sides->shared)
		vec_push(&sides->sources[AFTER], args_operand(args, 1));
	return 0;
}

static int open_sources(struct sides *sides, const struct args *args, struct diff_input *input,
			struct error *error)
{
	int err = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		VEC_EACH(source, &sides->sources[side])
			err = err
				      ?: source_open(args, *source, vec_push(&sides->profiles[side], NULL),
						     error);
		input->profiles[side] =
			(const struct profile *const *)sides->profiles[sides->shared ? BEFORE : side].at;
		input->counts[side] = sides->profiles[sides->shared ? BEFORE : side].len;
	}
	return err;
}

static int run_diff(const struct args *args, struct error *error)
{
	AUTO_DONE(query_done) struct query query = { 0 };
	AUTO_DONE(answer_done) struct answer answer = { 0 };
	AUTO_DONE(sides_done) struct sides sides = { 0 };
	struct error regression = { "" };
	struct diff_input input;
	int err = reporting_read_query(args, FOR_DIFF, NULL, &query, error);

	err = err ?: diff_check(&query, error);
	err = err ?: find_sources(&sides, args, &query, error);
	err = err ?: open_sources(&sides, args, &input, error);
	err = err ?: diff_answer(&input, &query, &answer, &regression, error);
	err = err ?: reporting_deliver(args, &answer, error);
	if (err || !*regression.text)
		return err;
	*error = regression;
	return EXIT_REGRESSION;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "BEFORE AFTER",
	.max_operands = 2,
	.summary = "Compare two recordings or phases, and tell change from noise",
	.examples = "profctl diff before.profd after.profd\n"
		    "profctl diff app.profd --before-phase cold --after-phase warm\n"
		    "profctl diff --before old*.profd --after new*.profd --fail-above 2 -f markdown\n"
		    "profctl diff before.profd after.profd --per syscall:accept4 -o diff.svg\n",
	.details = "The formats are those of report, and svg for a flame graph of the changes.\n",
	.options = options,
	.add_options = add_options,
	.run = run_diff,
};
