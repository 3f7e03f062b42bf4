/*
 * Perl's hooks in the worker. Its structs depend on how it was configured, so a build is known by the size of
 * its interpreter as well as by its version. It exports both.
 */
#include "bpf/runtime/perl/frames.h"
#include "daemon/worker/runtime/script/blocked.h"
#include "daemon/worker/runtime/script/loop.h"
#include "daemon/worker/runtime/script/pieces.h"
#include "daemon/worker/runtime/script/thread_local.h"
#include "lib/profile/runtime_names.h"

/* The numbers of OP_NEXTSTATE, OP_ENTEREVAL and OP_ENTERTRY. */
static const struct release {
	uint16_t version, next_statement, enter_eval, enter_try;
} releases[] = { { 36, 195, 345, 347 }, { 40, 198, 348, 350 } };

static const struct release *find_release(unsigned version)
{
	for (size_t i = 0; i < ARRAY_LEN(releases); i++) {
		if (releases[i].version == version)
			return &releases[i];
	}
	return NULL;
}

static unsigned read_constant(const struct dynamic *dynamic, const char *name)
{
	GElf_Sym symbol;

	if (!dynamic_find_export(dynamic, name, &symbol) || symbol.st_size > sizeof(unsigned))
		return 0;

	struct cursor bytes = elf_file_at(dynamic->file, symbol.st_value);

	return cursor_uint(&bytes, symbol.st_size);
}

/* Those of an op's function. Newer releases export only the table of them, and older ones its entries too. */
static struct references references_of(const struct dynamic *dynamic, struct cfi *cfi, const char *name,
				       unsigned op)
{
	GElf_Sym symbol;
	uint64_t function = 0;

	if (dynamic_find_export(dynamic, name, &symbol))
		function = symbol.st_value;
	else if (dynamic_find_export(dynamic, "PL_ppaddr", &symbol))
		dynamic_read_pointers(dynamic, symbol.st_value + op * sizeof(function), 1, &function);
	return loop_references(dynamic->file, cfi, function);
}

/*
 * An eval in a callback has S_docatch run the rest of the callback in a new loop. That is the one function
 * that both of these ops call. Returns 0 if it is not found.
 */
static uint64_t find_resumer(const struct dynamic *dynamic, struct cfi *cfi, const struct release *release)
{
	AUTO_DONE(references_done)
	struct references block = references_of(dynamic, cfi, "Perl_pp_entertry", release->enter_try);
	AUTO_DONE(references_done)
	struct references string = references_of(dynamic, cfi, "Perl_pp_entereval", release->enter_eval);
	uint64_t found = 0;

	VEC_EACH(one, &block.callees) {
		VEC_EACH(other, &string.callees) {
			if (*one == *other && found && found != *one)
				return 0;
			if (*one == *other)
				found = *one;
		}
	}
	return found;
}

static bool perl_detect(const struct elf_file *file, struct cfi *cfi, struct buf *description,
			struct error *problem)
{
	struct script_build build = { 0 };
	struct perl_layout layout = { 0 };
	struct dynamic dynamic;
	GElf_Sym loop, context;

	dynamic_read(file, &dynamic);
	if (!dynamic_find_export(&dynamic, PERL_LOOP, &loop) || !elf_file_at(file, loop.st_value).size)
		return false;

	unsigned version = read_constant(&dynamic, "PL_version");
	const struct release *release = find_release(version);

	if (!release || read_constant(&dynamic, "PL_interp_size") != PERL_INTERPRETER_SIZE ||
	    !dynamic_find_export(&dynamic, "PL_current_context", &context) ||
	    !thread_local_locate(&dynamic, &layout.tls, &build.root)) {
		error_format(problem, PERL_UNKNOWN " 5.%u%s, so only native frames are shown", version,
			     release ? " as it is configured here" : "");
		return false;
	}

	uint64_t resumer = find_resumer(&dynamic, cfi, release);

	loop_set_part(file, cfi, LOOP_MAIN, (struct address_range){ loop.st_value, loop.st_size }, &build);
	if (resumer)
		loop_set_part(file, cfi, LOOP_RESUMER, loop_function_at(cfi, resumer), &build);
	layout.tls.offset = (int32_t)(layout.tls.offset + context.st_value);
	layout.next_statement = release->next_statement;
	memcpy(&build.layout, &layout, sizeof(layout));
	buf_add(description, &build, sizeof(build));
	return true;
}

static bool perl_capture(struct cursor *fields)
{
	struct perl_reader reader = { 0 };

	if (!script_read_request(fields, &reader.script.chain))
		return false;
	perl_read_thread(0, &reader, NULL);
	return true;
}

static void spell(const struct piece *piece, struct buf *out)
{
	static const char *const nameless[PERL_FORMS] = {
		[PERL_FILE_FORM] = "(top level)",
		[PERL_EVAL_FORM] = "(eval)",
		[PERL_SORT_FORM] = "(sort block)",
	};

	if (piece->detail.size) {
		piece_add_scope(piece, out);
		buf_add_str(out, "::");
	}
	buf_add_str(out,
		    piece->form < PERL_FORMS && nameless[piece->form] ? nameless[piece->form] : piece->name);
}

static void perl_name(void *state, int fd, uint64_t offset, struct frame_symbol *ret)
{
	(void)fd;
	pieces_name_function(state, offset, spell, ret);
}

static const struct frame_namer perl_namer = { PIECES_NAMER, .name = perl_name };

const struct worker_runtime perl_worker = { .detect = perl_detect,
					    .capture = perl_capture,
					    .namer = &perl_namer };
