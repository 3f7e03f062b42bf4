#include "lib/view/overview/runtime_advice.h"

#include "lib/base/text.h"
#include "lib/profile/runtime_names.h"

#define LEAST_PERCENT 5
#define FOLDING_PERCENT 25

/* What a stack has, as bits that a site adds. */
typedef uint8_t site_test(const struct code *code, uint32_t site, const void *context);

/* For each node of the selection's tree, the bits of its whole stack. The caller frees it. */
static uint8_t *mark_stacks(const struct selection *selection, site_test *test, const void *context)
{
	const struct code *code = &selection->code;
	const struct tree *stacks = &selection->stacks;
	AUTO(free) uint8_t *by_site = mem_zalloc(code->sites.len, 1);
	uint8_t *marks = mem_zalloc(stacks->nodes.len, 1);

	for (size_t i = 0; i < code->sites.len; i++)
		by_site[i] = test(code, i, context);
	for (size_t i = TREE_ROOT + 1; i < stacks->nodes.len; i++)
		marks[i] = marks[stacks->nodes.at[i].parent] | by_site[stacks->nodes.at[i].key];
	return marks;
}

/* The share of stacks that have all the bits of `wanted`, and none of `unwanted`. */
static double percent_marked(const struct selection *selection, const uint8_t *marks, uint8_t wanted,
			     uint8_t unwanted)
{
	uint64_t weight = 0;

	for (size_t i = TREE_ROOT + 1; i < selection->stacks.nodes.len; i++)
		if ((marks[i] & (wanted | unwanted)) == wanted)
			weight += selection->stacks.nodes.at[i].self.weight;
	return cell_percent(weight, selection->total.weight).real;
}

enum {
	IN_LOOP = 1 << 0,
	IN_SCRIPT = 1 << 1,
	IN_UNREAD = 1 << 2,
	IN_UNKNOWN = 1 << 3
};

static uint8_t test_interpreter(const struct code *code, uint32_t site, const void *context)
{
	const struct interpreter_advice *advice = context;
	const char *name = code_routine(code, site)->name;
	const struct module *module = code_module(code, site);
	uint8_t marks = str_starts(module->symbols.problem, advice->unknown_problem) ? IN_UNKNOWN : 0;

	if (str_equal(name, advice->unread))
		return marks | IN_UNREAD | IN_SCRIPT;
	if (module->kind == MODULE_SCRIPT)
		return IN_SCRIPT;
	return marks | (advice->loop && str_equal(name, advice->loop) ? IN_LOOP : 0);
}

static void explain_unknown_version(const struct code *code, const struct interpreter_advice *advice,
				    struct buf *finding)
{
	VEC_EACH(module, &code->modules) {
		if (!finding->len && str_starts(module->symbols.problem, advice->unknown_problem)) {
			text_add_printable(finding, module->symbols.problem);
			buf_printf(finding, ". It reads %s.", advice->versions);
		}
	}
}

static void advise_interpreter(const struct selection *selection, const struct query *query,
			       const struct language *language, struct buf *finding, struct buf *command)
{
	const struct interpreter_advice *advice = language->interpreter_advice;
	AUTO(free) uint8_t *marks = mark_stacks(selection, test_interpreter, advice);
	double missing = percent_marked(selection, marks, IN_LOOP, IN_SCRIPT | IN_UNKNOWN),
	       unread = percent_marked(selection, marks, IN_UNREAD, 0);

	if (percent_marked(selection, marks, IN_UNKNOWN, 0) >= LEAST_PERCENT)
		explain_unknown_version(&selection->code, advice, finding);
	else if (missing >= LEAST_PERCENT)
		buf_printf(
			finding,
			"%s of samples ran %s but show only %s: its frames were not read, as in a process's first moments.",
			human_percent(missing).text, language->name, advice->loop);
	else if (unread >= LEAST_PERCENT)
		buf_printf(finding, "%s of stacks have %s frames that were not read%s.",
			   human_percent(unread).text, language->name,
			   advice->loop ? ", such as those beyond the depth limit" : "");
	else
		return;

	AUTO(free) char *report = view_command(query, "call-tree");

	buf_add_str(command, report);
}

enum {
	IN_UNNAMED = 1 << 0
};

static uint8_t test_jit(const struct code *code, uint32_t site, const void *path)
{
	const struct module *module = code_module(code, site);

	return module->kind == MODULE_ANONYMOUS && !code_routine(code, site)->named &&
			       str_equal(module->path, path)
		       ? IN_UNNAMED
		       : 0;
}

/* The process with the most in such stacks. */
static uint32_t find_pid(const struct selection *selection, const uint8_t *marks)
{
	const struct profile *profile = selection->profile;
	AUTO_DONE(map_done) struct map weights = { 0 };
	uint32_t heaviest = 0;

	SAMPLES_EACH(sample, selection) {
		uint32_t pid = profile->tasks.at[sample->task].pid;

		if (!marks[selection->leaves[sample - profile->samples.at]])
			continue;
		map_put(&weights, pid, map_get(&weights, pid) + sample_count(profile, sample));
		if (map_get(&weights, pid) > map_get(&weights, heaviest))
			heaviest = pid;
	}
	return heaviest;
}

void runtime_advise_language(const struct selection *selection, const struct query *query,
			     const struct language *language, struct buf *finding, struct buf *command)
{
	if (language->interpreter_advice)
		advise_interpreter(selection, query, language, finding, command);
}

void runtime_advise_other_jit(const struct selection *selection, struct buf *finding, struct buf *command)
{
	AUTO(free) uint8_t *marks = mark_stacks(selection, test_jit, ANONYMOUS_MODULE);
	double unnamed = percent_marked(selection, marks, IN_UNNAMED, 0);

	if (unnamed < LEAST_PERCENT)
		return;
	buf_printf(
		finding,
		"%s of stacks have generated code without names. Have the program write a perf map or a jitdump.",
		human_percent(unnamed).text);
	buf_printf(command, "ls -l /proc/%u/root/tmp/perf-*.map", find_pid(selection, marks));
}

static uint8_t test_language(const struct code *code, uint32_t site, const void *context)
{
	(void)context;
	return code->sites.at[site].in_language && code_routine(code, site)->named;
}

void runtime_advise_folding(const struct selection *selection, const struct query *query, struct buf *finding,
			    struct buf *command)
{
	AUTO(free) uint8_t *marks = mark_stacks(selection, test_language, NULL);
	uint64_t weight = 0;

	for (size_t i = TREE_ROOT + 1; i < selection->stacks.nodes.len; i++) {
		const struct tree_node *node = &selection->stacks.nodes.at[i];

		if (marks[i] && !selection->code.sites.at[node->key].in_language)
			weight += node->self.weight;
	}

	double percent = cell_percent(weight, selection->total.weight).real;

	if (percent < FOLDING_PERCENT)
		return;

	AUTO(free) char *report = view_command(query, "functions,lines --runtime-only");

	buf_printf(
		finding,
		"%s of samples are in native code that works for a runtime's functions. Charge it to them.",
		human_percent(percent).text);
	buf_add_str(command, report);
}
