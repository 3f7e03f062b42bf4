#include "daemon/worker/startup.h"

#include "daemon/worker/dynamic.h"

#define MOST_STEPS 2048	 /* in all, failed functions included */
#define MOST_LISTED 4096 /* in one of the loader's arrays */
#define DEEPEST 4096

/* The stack before an instruction. */
struct stack_state {
	int16_t pushed;
	int16_t saved_at[RULE_MAX_REGISTERS]; /* `pushed` with the register at sp, or 0 if unsaved */
};

struct step {
	uint64_t address, entry;
	uint8_t size;
	struct stack_state state;
};

struct startup {
	VEC(struct step) steps;
	uint64_t init, fini;
};

struct tracer {
	struct startup *startup;
	const struct elf_file *file;
	struct cfi *cfi;
	const struct plt *plt;
	VEC(uint64_t) entries;
	size_t budget;
};

static const struct step *find_step(const struct startup *startup, uint64_t address)
{
	VEC_EACH(step, &startup->steps) {
		if (address - step->address < step->size)
			return step;
	}
	return NULL;
}

static bool apply(struct stack_state *state, const struct instruction *insn)
{
	int64_t pushed = (int64_t)state->pushed + insn->growth;

	if (pushed < 0 || pushed > DEEPEST)
		return false;
	state->pushed = pushed;
	for (size_t reg = 0; reg < RULE_MAX_REGISTERS; reg++) {
		if (state->saved_at[reg] > pushed)
			state->saved_at[reg] = 0;
	}
	for (size_t i = 0; i < ARRAY_LEN(insn->pushed); i++) {
		uint8_t reg = insn->pushed[i];

		if (reg != NO_REGISTER && machine.callee_saved >> reg & 1 && !state->saved_at[reg])
			state->saved_at[reg] = pushed - WORD * i;
	}
	return true;
}

static bool trace_path(struct tracer *tracer, struct step step)
{
	for (struct instruction insn; tracer->budget; step.address += insn.size) {
		const struct step *known = find_step(tracer->startup, step.address);

		if (known)
			return known->address == step.address &&
			       memcmp(&known->state, &step.state, sizeof(step.state)) == 0;
		tracer->budget--;
		if (cfi_covers(tracer->cfi, step.address) ||
		    !machine_decode(elf_file_at(tracer->file, step.address), step.address, &insn))
			return false;
		step.size = insn.size;
		vec_push(&tracer->startup->steps, step);
		if (!apply(&step.state, &insn))
			return false;

		struct step branch = { insn.target, step.entry, .state = step.state };
		bool is_balanced = !step.state.pushed;

		/* A jump with nothing on the stack is as good as a call and a return. */
		if (insn.target && (insn.flow == FLOW_CALL || (insn.flow == FLOW_JUMP && is_balanced)))
			vec_push(&tracer->entries, insn.target);
		if (insn.flow == FLOW_BRANCH && !trace_path(tracer, branch))
			return false;
		if (insn.flow == FLOW_JUMP)
			return is_balanced || (insn.target && trace_path(tracer, branch));
		if (insn.flow == FLOW_RETURN || insn.flow == FLOW_TRAP)
			return is_balanced;
	}
	return false;
}

static void trace_function(struct tracer *tracer, uint64_t entry)
{
	size_t steps = tracer->startup->steps.len, entries = tracer->entries.len;
	struct plt_stub stub;

	if (!entry || cfi_covers(tracer->cfi, entry) || plt_find(tracer->plt, entry, &stub))
		return;
	if (!trace_path(tracer, (struct step){ .address = entry, .entry = entry })) {
		tracer->startup->steps.len = steps;
		tracer->entries.len = entries;
	}
}

/* A static program has no tags, so its sections stand in. */
static struct address_range find_part(const struct dynamic *dynamic, const char *section, int address_tag,
				      int size_tag)
{
	GElf_Shdr header;

	if (!dynamic->tags[address_tag] && elf_file_section(dynamic->file, section, &header))
		return (struct address_range){ header.sh_addr, header.sh_size };
	return (struct address_range){ dynamic->tags[address_tag], dynamic->tags[size_tag] };
}

static void add_array(struct tracer *tracer, const struct dynamic *dynamic, struct address_range array)
{
	size_t count = MIN(array.size / WORD, MOST_LISTED);

	vec_reserve(&tracer->entries, tracer->entries.len + count);
	dynamic_read_pointers(dynamic, array.address, count, tracer->entries.at + tracer->entries.len);
	tracer->entries.len += count;
}

/* A linker can be told to start with any function, so only its place in the section proves the name. */
static uint64_t section_start(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	return elf_file_section(file, name, &header) ? header.sh_addr : 0;
}

struct startup *startup_trace(const struct elf_file *file, struct cfi *cfi, const struct plt *plt)
{
	struct tracer tracer = { NEW(struct startup), file, cfi, plt, .budget = MOST_STEPS };
	struct dynamic dynamic;

	if (file->header.e_machine != machine.elf_machine)
		return tracer.startup;
	dynamic_read(file, &dynamic);
	tracer.startup->init = section_start(file, ".init");
	tracer.startup->fini = section_start(file, ".fini");
	vec_push(&tracer.entries, dynamic.tags[DT_INIT] ?: tracer.startup->init);
	vec_push(&tracer.entries, dynamic.tags[DT_FINI] ?: tracer.startup->fini);
	add_array(&tracer, &dynamic, find_part(&dynamic, ".fini_array", DT_FINI_ARRAY, DT_FINI_ARRAYSZ));
	add_array(&tracer, &dynamic, find_part(&dynamic, ".init_array", DT_INIT_ARRAY, DT_INIT_ARRAYSZ));
	for (size_t i = 0; i < tracer.entries.len; i++)
		trace_function(&tracer, tracer.entries.at[i]);
	vec_done(&tracer.entries);
	return tracer.startup;
}

void startup_free(struct startup *startup)
{
	if (startup)
		vec_done(&startup->steps);
	free(startup);
}

bool startup_rule(const struct startup *startup, uint64_t address, struct rule_draft *ret)
{
	const struct step *step = find_step(startup, address);

	if (!step)
		return false;
	draft_begin_called(ret, step->state.pushed);

	int32_t entry_sp = step->state.pushed - ret->cfa.offset; /* from the CFA */

	for (size_t reg = 0; reg < RULE_MAX_REGISTERS; reg++) {
		if (step->state.saved_at[reg])
			draft_add_save(ret, reg,
				       draft_value(VALUE_AT_CFA, 0, entry_sp - step->state.saved_at[reg]));
	}
	return true;
}

uint64_t startup_entry(const struct startup *startup, uint64_t address, const char **ret_name)
{
	const struct step *step = find_step(startup, address);

	*ret_name = !step			   ? NULL
		    : step->entry == startup->init ? "_init"
		    : step->entry == startup->fini ? "_fini"
						   : NULL;
	return step ? step->entry : 0;
}
