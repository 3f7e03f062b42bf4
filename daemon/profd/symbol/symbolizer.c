#include "daemon/profd/symbol/symbolizer.h"

#include "lib/base/clock.h"

#define NAME_DEADLINE (20 * SECOND)
#define MAX_FAILURES 2
/*
 * The pause between checks of JITs' files: at least this long, and this many times as long as the last took.
 */
#define RECHECK_INTERVAL (50 * MILLISECOND)
#define RECHECK_BACKOFF 20
/* With paced lines, the pause before a file's next is this many times as long as its last took. */
#define LINES_BACKOFF 4000
/* How long a file that no process maps is held for its lines, in case it is run again. */
#define LINES_LINGER (3 * SECOND)

struct unnamed {
	uint64_t offset;
	uint32_t frame;
	uint32_t digest; /* of a JIT's name for it; 0 until it has one */
};

typedef VEC(struct unnamed) unnamed_list;

struct module_state {
	uint32_t id;
	struct map frames; /* by offset; one more than the frame's number */
	unnamed_list unnamed;
	struct file *file; /* held while there is anything to ask about it */
	struct names_job *job;
	uint32_t oldest; /* the lowest frame that is unnamed or being asked about */
	unsigned failures;
	char *build_id; /* as last described, with `level` and `problem`; NULL before that */
	enum symbol_level level;
	char *problem;

	/* With paced lines */
	unnamed_list lineless; /* frames that have only a name so far */
	uint64_t lines_due, last_mapped;

	/* For a JIT's code */
	struct file *changing; /* held for as long as its names may change */
	unnamed_list answered;
	uint64_t revision; /* of its map file, when `answered` was read from it */
	bool needs_recheck;
};

struct symbolizer {
	struct name_sources sources;
	struct writer *writer;
	bool paces_lines, demands_lines;
	struct map modules;	   /* by the file's identity */
	struct module_state *last; /* that was looked up, since a frame is mostly in its caller's module */
	uint64_t last_identity;
	VEC(struct module_state *) open; /* those with a file */
	uint32_t frame_count;		 /* not counting the kernel's */
	struct kernel_frames *kernel;
	VEC(struct module_state *) changing;
	uint64_t next_recheck;
};

struct names_job {
	struct job job;
	struct symbolizer *symbolizer; /* NULL once it has gone */
	struct module_state *module;
	struct file *file;
	struct symbol_file source; /* a copy, which a JIT's descriptor goes into */
	unnamed_list asked;
	size_t old_count; /* the first so many were already answered, from this `revision` */
	size_t skipped;	  /* `old_count` if the revision is unchanged; `names` is for the rest */
	uint64_t revision, took;
	bool is_last; /* the names could no longer change */
	enum wire_type type;
	size_t renamed; /* how many of them had a name, and lack only lines */
	int debug_fd;
	struct symbol_names *names;
	struct error error;
};

struct pool *symbolizer_pool_new(const char *const *symbol_path)
{
	return pool_new(&(struct pool_options){
		.max_threads = 3,
		.patience_ns = 500 * MILLISECOND,
		.with_symbols = true,
		.symbols = { .search_path = symbol_path, .deadline_ns = NAME_DEADLINE },
	});
}

struct symbolizer *symbolizer_new(const struct name_sources *sources, struct writer *writer, bool paces_lines)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);

	*symbolizer =
		(struct symbolizer){ .sources = *sources, .writer = writer, .paces_lines = paces_lines };
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	MAP_EACH(entry, &symbolizer->modules) {
		struct module_state *module = entry->pointer;

		if (module->job)
			module->job->symbolizer = NULL;
		file_unref(module->file);
		file_unref(module->changing);
		vec_done(&module->answered);
		map_done(&module->frames);
		vec_done(&module->unnamed);
		vec_done(&module->lineless);
		free(module->build_id);
		free(module->problem);
		free(module);
	}
	kernel_frames_free(symbolizer->kernel);
	map_done(&symbolizer->modules);
	vec_done(&symbolizer->open);
	vec_done(&symbolizer->changing);
	free(symbolizer);
}

static bool is_known_kernel(const struct file *file)
{
	return file->source.kind == MODULE_KERNEL && file->state == FILE_OPEN;
}

static struct module_state *module_of(struct symbolizer *symbolizer, const struct file *file)
{
	if (symbolizer->last && symbolizer->last_identity == file->identity)
		return symbolizer->last;

	struct module_state *module = map_get_ptr(&symbolizer->modules, file->identity);

	if (!module) {
		module = NEW(struct module_state);
		module->id = writer_add_module(symbolizer->writer, file->source.path, file->source.kind);
		map_put_ptr(&symbolizer->modules, file->identity, module);
		if (is_known_kernel(file))
			writer_describe_module(symbolizer->writer, module->id,
					       &(struct module_symbols){ "", SYMBOLS_FULL, "" });
	}
	symbolizer->last_identity = file->identity;
	return symbolizer->last = module;
}

static void module_open(struct symbolizer *symbolizer, struct module_state *module, struct file *file,
			uint32_t frame)
{
	module->last_mapped = clock_now();
	module->oldest = module->file ? MIN(module->oldest, frame) : frame;
	if (!module->file) {
		module->file = file_ref(file);
		vec_push(&symbolizer->open, module);
	}
}

uint32_t symbolizer_frame(struct symbolizer *symbolizer, const struct code_location *location)
{
	struct module_state *module = module_of(symbolizer, location->file);
	uint64_t known = map_get(&module->frames, location->offset);

	if (known)
		return known - 1;

	uint32_t frame = writer_add_frame(symbolizer->writer, module->id, location->offset);

	map_put(&module->frames, location->offset, frame + UINT64_C(1));
	symbolizer->frame_count++;
	vec_push(&module->unnamed, (struct unnamed){ location->offset, frame, 0 });
	module_open(symbolizer, module, location->file, frame);
	if (location->file->origin && location->file->origin->is_changing && !module->changing) {
		module->changing = file_ref(location->file);
		vec_push(&symbolizer->changing, module);
	}
	return frame;
}

bool symbolizer_add_kernel_frames(struct symbolizer *symbolizer, const struct walk *walk, frame_list *out)
{
	if (!symbolizer->kernel)
		symbolizer->kernel = kernel_frames_new(&symbolizer->sources.kernel, symbolizer->writer,
						       module_of(symbolizer, walk->places.at[0].file)->id);
	return kernel_frames_add(symbolizer->kernel, walk, out);
}

uint32_t symbolizer_named_frame(struct symbolizer *symbolizer, const struct code_location *location,
				const char *function)
{
	struct module_state *module = module_of(symbolizer, location->file);
	struct source_line line = { .function = function, .file = "" };

	/* A module is described when it is first asked about. */
	if (!module->frames.len)
		symbolizer_frame(symbolizer, location);

	uint32_t frame = writer_add_frame(symbolizer->writer, module->id, location->offset);

	symbolizer->frame_count++;
	writer_name_frame(symbolizer->writer, frame, &(struct frame_name){ .depth = 1, .lines = &line });
	return frame;
}

/*
 * Records the module's build id, symbol level and problem, if they changed. A problem is kept, because the
 * frames that it affected stay unnamed. A JIT's is not, because its frames are looked up again.
 */
static void describe(struct symbolizer *symbolizer, struct module_state *module,
		     struct module_symbols symbols)
{
	if (module->build_id) {
		symbols.build_id = *symbols.build_id ? symbols.build_id : module->build_id;
		symbols.problem = *symbols.problem || module->changing ? symbols.problem : module->problem;
		symbols.level = MAX(symbols.level, module->level);
		if (symbols.level == module->level && str_equal(symbols.problem, module->problem) &&
		    str_equal(symbols.build_id, module->build_id))
			return;
	}
	writer_describe_module(symbolizer->writer, module->id, &symbols);

	char *build_id = str_dup(symbols.build_id), *problem = str_dup(symbols.problem);

	free(module->build_id);
	free(module->problem);
	module->build_id = build_id;
	module->problem = problem;
	module->level = symbols.level;
}

static void describe_problem(struct symbolizer *symbolizer, struct module_state *module, const char *problem)
{
	describe(symbolizer, module, (struct module_symbols){ .build_id = "", .problem = problem });
}

static void find_names(struct names_job *ask, struct symbols *symbols)
{
	size_t count = ask->asked.len - ask->skipped;
	AUTO(free) uint64_t *offsets = mem_resize(NULL, count, sizeof(*offsets));
	AUTO(symbol_names_free) struct symbol_names *names = NULL;

	for (size_t i = 0; i < count; i++)
		offsets[i] = ask->asked.at[ask->skipped + i].offset;
	if (!symbols_find_names(symbols, &ask->source, offsets, count, ask->type, &names, &ask->error) &&
	    !file_check_unchanged(ask->file, &ask->error))
		ask->names = take(names);
	ask->debug_fd = symbols_take_debug_file(symbols);
}

static uint64_t revision_of(int fd)
{
	struct stat st = { 0 };

	fstat(fd, &st);
	return hash_bytes((uint64_t[]){ st.st_ino, st.st_size, timespec_ns(&st.st_mtim) },
			  3 * sizeof(uint64_t));
}

static void find_jit_names(struct names_job *ask, struct symbols *symbols)
{
	AUTO_FD int fd = ask->source.fd = ask->file->origin->open(ask->file->origin, &ask->error);
	uint64_t revision = fd < 0 ? 0 : revision_of(fd);

	if (fd >= 0)
		*ask->error.text = '\0';
	ask->skipped = revision == ask->revision ? ask->old_count : 0;
	if (fd >= 0 && ask->skipped < ask->asked.len)
		find_names(ask, symbols);
	ask->revision = *ask->error.text && !ask->names ? 0 : revision;
}

static void names_run(struct job *job, struct symbols *symbols)
{
	struct names_job *ask = (struct names_job *)job;
	uint64_t start = clock_now();

	if (ask->file->origin)
		find_jit_names(ask, symbols);
	else
		find_names(ask, symbols);
	ask->took = clock_now() - start;
}

static uint32_t digest_of(const struct frame_name *name)
{
	if (!name->depth)
		return 0;
	return (hash_bytes(name->lines->function, strlen(name->lines->function)) ^
		hash_bytes(name->lines->file, strlen(name->lines->file)) * 3 ^ name->lines->line << 1) |
	       1;
}

/* For a JIT: names the frames that had no name, and forgets the addresses whose name has changed. */
static void take_changing_answer(struct symbolizer *symbolizer, struct module_state *module,
				 struct names_job *ask)
{
	size_t kept = ask->names ? ask->skipped : ask->asked.len;

	for (size_t i = kept; i < ask->asked.len; i++) {
		const struct frame_name *name = &ask->names->frames[i - ask->skipped];
		struct unnamed frame = ask->asked.at[i];
		uint32_t digest = digest_of(name);

		if (frame.digest && digest && digest != frame.digest) {
			map_remove(&module->frames, frame.offset);
			continue;
		}
		if (!frame.digest && digest)
			writer_name_frame(symbolizer->writer, frame.frame, name);
		frame.digest = frame.digest ?: digest;
		ask->asked.at[kept++] = frame;
	}
	if (ask->names)
		describe(symbolizer, module, ask->names->module);
	else if (*ask->error.text)
		describe_problem(symbolizer, module, ask->error.text);
	module->revision = ask->revision;
	if (ask->is_last) {
		file_unref(take(module->changing));
	} else {
		module->answered = (unnamed_list){ ask->asked.at, kept, ask->asked.cap };
		ask->asked = (unnamed_list){ 0 };
	}
	symbolizer->next_recheck =
		MAX(symbolizer->next_recheck,
		    clock_now() + MAX(RECHECK_INTERVAL, MIN(RECHECK_BACKOFF * ask->took, 10 * SECOND)));
}

static void take_answer(struct symbolizer *symbolizer, struct module_state *module, struct names_job *ask)
{
	module->job = NULL;
	if (module->needs_recheck)
		module->oldest = 0;
	else if (module->unnamed.len)
		module->oldest = module->unnamed.at[0].frame;
	else
		module->oldest = UINT32_MAX;
	if (module->changing) {
		take_changing_answer(symbolizer, module, ask);
		return;
	}
	if (!ask->names) {
		AUTO(free) char *only_lines = str_format("some lines are missing: %s", ask->error.text);

		module->failures++;
		describe_problem(symbolizer, module,
				 ask->renamed == ask->asked.len ? only_lines : ask->error.text);
		return;
	}
	describe(symbolizer, module, ask->names->module);
	/* A file whose debug info failed costs as much to try again. */
	if (ask->type == WIRE_LINES_ONCE && (module->level == SYMBOLS_LINES || *ask->names->module.problem))
		module->lines_due = clock_now() + LINES_BACKOFF * ask->took;
	for (size_t i = 0; ask->type == WIRE_NAMES && module->level == SYMBOLS_LINES && i < ask->asked.len;
	     i++)
		vec_push(&module->lineless, ask->asked.at[i]);
	for (size_t i = 0; i < ask->asked.len; i++)
		writer_name_frame(symbolizer->writer, ask->asked.at[i].frame, &ask->names->frames[i]);
}

static void names_done(struct job *job)
{
	AUTO(free) struct names_job *ask = (struct names_job *)job;
	AUTO(symbol_names_free) struct symbol_names *names = ask->names;

	if (ask->symbolizer)
		take_answer(ask->symbolizer, ask->module, ask);
	file_keep_debug_file(ask->file, ask->debug_fd);
	file_unref(ask->file);
	vec_done(&ask->asked);
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct unnamed *)a)->offset, ((const struct unnamed *)b)->offset);
}

static bool are_lines_due(const struct symbolizer *symbolizer, const struct module_state *module)
{
	uint64_t now = clock_now();

	return now >= module->lines_due ||
	       (module->level == SYMBOLS_LINES &&
		(symbolizer->demands_lines || now >= module->last_mapped + LINES_LINGER));
}

static enum wire_type type_to_ask(const struct symbolizer *symbolizer, const struct module_state *module)
{
	if (!symbolizer->paces_lines || module->file->origin)
		return WIRE_LINES;
	return are_lines_due(symbolizer, module) ? WIRE_LINES_ONCE : WIRE_NAMES;
}

static void module_ask(struct symbolizer *symbolizer, struct module_state *module)
{
	struct names_job *ask = module->job = NEW(struct names_job);
	enum wire_type type = type_to_ask(symbolizer, module);
	size_t renamed = type == WIRE_NAMES ? 0 : module->lineless.len;

	for (size_t i = 0; i < renamed; i++)
		vec_push(&module->unnamed, module->lineless.at[i]);
	if (renamed)
		vec_done(&module->lineless);
	/*
	 * Neighbours share a function and a source file, which makes them quicker to name and smaller to
	 * store.
	 */
	vec_sort(&module->unnamed, compare_offsets);
	*ask = (struct names_job){
		.job = { names_run, names_done, NULL },
		.symbolizer = symbolizer,
		.module = module,
		.file = file_ref(module->file),
		.source = module->file->source,
		.asked = module->answered,
		.old_count = module->answered.len,
		.revision = module->revision,
		.is_last = module->changing && !module->changing->origin->is_changing,
		.type = type,
		.renamed = renamed,
		.debug_fd = -1,
	};
	VEC_EACH(frame, &module->unnamed)
		vec_push(&ask->asked, *frame);
	vec_done(&module->unnamed);
	module->answered = (unnamed_list){ 0 };
	module->needs_recheck = false;
	pool_submit(symbolizer->sources.workers, &ask->job);
}

/* Returns false once nothing about the module is outstanding. */
static bool module_advance(struct symbolizer *symbolizer, struct module_state *module)
{
	if (module->job || module->file->state == FILE_OPENING)
		return true;
	if (module->file->refs > 1)
		module->last_mapped = clock_now();
	if (module->file->state == FILE_OPEN && module->failures < MAX_FAILURES) {
		if (module->unnamed.len || module->needs_recheck ||
		    (module->lineless.len && are_lines_due(symbolizer, module)))
			module_ask(symbolizer, module);
		if (module->job || module->lineless.len)
			return true;
	}
	if (module->file->problem)
		describe_problem(symbolizer, module, module->file->problem);
	vec_done(&module->unnamed);
	vec_done(&module->lineless);
	file_unref(take(module->file));
	return false;
}

void symbolizer_recheck_jits(struct symbolizer *symbolizer)
{
	size_t kept = 0;

	VEC_EACH(slot, &symbolizer->changing) {
		struct module_state *module = *slot;

		if (!module->changing)
			continue;
		module->needs_recheck = true;
		module_open(symbolizer, module, module->changing, 0);
		symbolizer->changing.at[kept++] = module;
	}
	symbolizer->changing.len = kept;
}

static void recheck_if_due(struct symbolizer *symbolizer)
{
	if (!symbolizer->changing.len || clock_now() < symbolizer->next_recheck)
		return;
	VEC_EACH(module, &symbolizer->changing)
		if ((*module)->job)
			return;
	symbolizer_recheck_jits(symbolizer);
	symbolizer->next_recheck = clock_now() + RECHECK_INTERVAL;
}

bool symbolizer_ask(struct symbolizer *symbolizer, uint32_t frame_limit)
{
	bool answered = true;
	size_t kept = 0;

	if (frame_limit == UINT32_MAX)
		recheck_if_due(symbolizer);
	VEC_EACH(module, &symbolizer->open) {
		bool owes_lines = (*module)->lineless.len || ((*module)->job && (*module)->job->renamed);
		bool is_wanted = (*module)->oldest < frame_limit || (*module)->oldest == UINT32_MAX ||
				 (owes_lines && symbolizer->demands_lines);

		if (is_wanted && !module_advance(symbolizer, *module))
			continue;
		symbolizer->open.at[kept++] = *module;
		/* One that is open without a job only holds its file for lines that are put off. */
		answered &= !is_wanted || (!(*module)->job && (*module)->file->state == FILE_OPEN);
	}
	symbolizer->open.len = kept;
	return answered;
}

void symbolizer_demand_lines(struct symbolizer *symbolizer, bool demands)
{
	symbolizer->demands_lines = demands;
}

void symbolizer_ask_urgent(struct symbolizer *symbolizer)
{
	recheck_if_due(symbolizer);
	VEC_EACH(slot, &symbolizer->open) {
		struct module_state *module = *slot;
		bool is_urgent = (module->file->is_fresh && module->unnamed.len) ||
				 (module->needs_recheck && module->file->state == FILE_OPEN);

		if (is_urgent && !module->job && !module->failures)
			module_ask(symbolizer, module);
	}
}

void symbolizer_give_up(struct symbolizer *symbolizer)
{
	VEC_EACH(module, &symbolizer->open)
		if (((*module)->job &&
		     (*module)->job->asked.len > (*module)->job->old_count + (*module)->job->renamed) ||
		    (*module)->unnamed.len)
			describe_problem(symbolizer, *module, "the recording ended before it could be read");
}

uint32_t symbolizer_frame_count(const struct symbolizer *symbolizer)
{
	return symbolizer->frame_count + (symbolizer->kernel ? kernel_frames_count(symbolizer->kernel) : 0);
}
