#include "daemon/worker/binary.h"

#include "daemon/worker/code/frame_analysis.h"
#include "daemon/worker/dwarf/debug_info.h"
#include "daemon/worker/dwarf/debug_sections.h"
#include "daemon/worker/dwarf/quirks.h"
#include "daemon/worker/elf/debug_file.h"
#include "daemon/worker/elf/demangle.h"
#include "daemon/worker/elf/symbol_definition.h"
#include "daemon/worker/go/go_rules.h"

/* So little code without CFI is quicker to analyse than a debug file is to find. */
#define SMALL_GAP KIB

/* The parts that are loaded on first use. */
enum part {
	PART_DEBUG_FILE = 1 << 0,
	PART_DEBUG_FRAME = 1 << 1,
	PART_SYMTAB = 1 << 2,
	PART_DEBUG_INFO = 1 << 3,
	PART_RUNTIMES = 1 << 4,
};

struct binary {
	int channel;
	bool by_address;
	unsigned loaded; /* enum part */
	struct elf_file *file, *debug_file, *mini_debug_info;
	struct error refusal, problem;

	struct cfi *eh_frame, *debug_frame;
	struct plt plt;
	struct frame_analysis *analysis;
	struct go_table *go;
	struct detection runtimes;

	struct symtab symtab;
	enum symbol_level level; /* of the symtab */
	struct symbol_definitions definitions;
	struct debug_info *debug_info;
	struct buf name; /* the last one given out */
};

static struct binary *binary_new(int channel, struct elf_file *file)
{
	struct binary *binary = NEW(struct binary);
	const char *problem = elf_file_lost_sections(file) ? "it is cut short" : "";

	binary->channel = channel;
	binary->file = file;
	binary->eh_frame = file->has_code ? cfi_open_eh_frame(file) : NULL;
	binary->go = go_table_open(file, &problem);
	binary->analysis = frame_analysis_new();
	plt_init(&binary->plt, file);
	error_format(&binary->problem, "%s", problem);
	return binary;
}

int binary_open(int channel, int fd, struct binary **ret, struct error *error)
{
	struct elf_file *file;
	int err = elf_file_open(fd, &file, error);

	if (!err)
		*ret = binary_new(channel, file);
	return err;
}

int binary_find(int channel, const char *build_id, struct binary **ret, struct error *error)
{
	struct debug_query query = { channel, SEARCH_DEBUG_FILE, build_id, .name = "" };
	struct elf_file *best = debug_query_next(&query);

	/*
	 * The program itself is better: it has the stubs, Go's table and the debug link, and leads to the
	 * rest.
	 */
	for (struct elf_file *next; best && !best->has_code && (next = debug_query_next(&query));) {
		elf_file_free(next->has_code ? best : next);
		best = next->has_code ? next : best;
	}
	if (!best)
		return error_set(error, -ENOENT, "%s", query.refusal.text);
	*ret = binary_new(channel, best);
	(*ret)->by_address = true;
	return 0;
}

void binary_free(struct binary *binary)
{
	debug_info_free(binary->debug_info);
	symbol_definitions_done(&binary->definitions);
	symtab_done(&binary->symtab);
	detection_done(&binary->runtimes);
	go_table_free(binary->go);
	frame_analysis_free(binary->analysis);
	cfi_free(binary->eh_frame);
	cfi_free(binary->debug_frame);
	elf_file_free(binary->mini_debug_info);
	elf_file_free(binary->debug_file);
	elf_file_free(binary->file);
	buf_done(&binary->name);
	free(binary);
}

static bool is_first_use(struct binary *binary, enum part part)
{
	bool is_first = !(binary->loaded & part);

	binary->loaded |= part;
	return is_first;
}

/* The first match that has debug info; failing that, the first that has symbols. NULL if there is neither. */
static struct elf_file *get_debug_file(struct binary *binary)
{
	if (!is_first_use(binary, PART_DEBUG_FILE) || debug_section(binary->file, "info"))
		return binary->debug_file;

	struct debug_query query = debug_query_for(binary->channel, binary->file);

	for (bool is_done = false; !is_done;) {
		AUTO(elf_file_free) struct elf_file *next = debug_query_next(&query);

		is_done = !next || debug_section(next, "info");
		if (next && (is_done || (!binary->debug_file && elf_file_section(next, ".symtab", NULL)))) {
			elf_file_free(binary->debug_file);
			binary->debug_file = take(next);
		}
	}
	if (!binary->debug_file || !debug_section(binary->debug_file, "info"))
		binary->refusal = query.refusal;
	return binary->debug_file;
}

/* The program or its debug file, whichever has the section .debug_NAME; or NULL. */
static struct elf_file *file_with(struct binary *binary, const char *name)
{
	struct elf_file *file = debug_section(binary->file, name) ? binary->file : get_debug_file(binary);

	return file && debug_section(file, name) ? file : NULL;
}

static struct cfi *get_debug_frame(struct binary *binary)
{
	struct elf_file *file = is_first_use(binary, PART_DEBUG_FRAME) ? file_with(binary, "frame") : NULL;

	if (file)
		binary->debug_frame = cfi_open_debug_frame(file);
	return binary->debug_frame;
}

static bool add_hidden_symbols(struct binary *binary)
{
	if (get_debug_file(binary) && symtab_add(&binary->symtab, binary->debug_file, SHT_SYMTAB))
		return true;
	binary->mini_debug_info = mini_debug_info_open(binary->file, &binary->problem);
	return binary->mini_debug_info && symtab_add(&binary->symtab, binary->mini_debug_info, SHT_SYMTAB);
}

static const struct symtab *get_symtab(struct binary *binary)
{
	if (is_first_use(binary, PART_SYMTAB)) {
		if (symtab_add(&binary->symtab, binary->file, SHT_DYNSYM))
			binary->level = SYMBOLS_EXPORTED;
		if (symtab_add(&binary->symtab, binary->file, SHT_SYMTAB) || add_hidden_symbols(binary))
			binary->level = SYMBOLS_FULL;
		symtab_sort(&binary->symtab);
	}
	return &binary->symtab;
}

static struct debug_info *get_debug_info(struct binary *binary)
{
	struct elf_file *file = is_first_use(binary, PART_DEBUG_INFO) ? file_with(binary, "info") : NULL;

	if (file)
		binary->debug_info = debug_info_open(binary->channel, file, &binary->problem);
	return binary->debug_info;
}

const struct detection *binary_runtimes(struct binary *binary)
{
	if (is_first_use(binary, PART_RUNTIMES))
		detection_init(&binary->runtimes, binary->file, binary->eh_frame, &binary->problem);
	return &binary->runtimes;
}

/* For an address that .eh_frame does not cover. It may find nothing there. */
static const struct frame_analysis *get_analysis(struct binary *binary, uint64_t address)
{
	struct code_sources sources = { binary->file, binary->eh_frame, &binary->plt, NULL };

	if (binary->file->header.e_machine != machine.elf_machine ||
	    binary->file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    frame_analysis_has(binary->analysis, address))
		return binary->analysis;

	struct address_range range = frame_analysis_range(&sources, address);

	if (range.size > SMALL_GAP || elf_file_section(binary->file, ".symtab", NULL)) {
		if (binary_runtimes(binary)->stepper || cfi_covers(get_debug_frame(binary), address))
			return binary->analysis;
		sources.symtab = get_symtab(binary);
	}
	if (range.size)
		frame_analysis_add(binary->analysis, &sources, range);
	return binary->analysis;
}

static bool find_address(const struct binary *binary, uint64_t where, uint64_t *ret)
{
	*ret = binary->by_address ? where : 0;
	return binary->by_address || elf_file_address(binary->file, where, ret);
}

static struct cursor code_around(const struct binary *binary, uint64_t address)
{
	bool is_ours = binary->file->header.e_machine == machine.elf_machine;

	return is_ours ? elf_file_around(binary->file, address, MACHINE_NEIGHBOURHOOD) : cursor_over(NULL, 0);
}

/* A PLT stub's own code is more reliable than the CFI that its linker wrote for the whole section. */
static bool find_rule(struct binary *binary, uint64_t address, struct rule_builder *ret)
{
	struct go_function function;
	struct plt_stub stub;

	if (go_table_find(binary->go, address, &function))
		go_rule(binary->go, binary->file, &function, ret);
	else if (plt_find(&binary->plt, address, &stub))
		machine_called_rule(ret, stub.pushed);
	else
		return quirks_cfi_rule(binary->eh_frame, address, ret) ||
		       frame_analysis_rule(get_analysis(binary, address), address, ret) ||
		       cfi_rule(get_debug_frame(binary), address, ret);
	return true;
}

static void rule_without_cfi(struct binary *binary, struct rule_builder *ret)
{
	enum runtime_id runtime = binary_runtimes(binary)->stepper;

	if (!runtime) {
		rule_builder_begin(ret, RULE_NONE);
		return;
	}
	rule_builder_begin(ret, RULE_RUNTIME);
	ret->runtime = runtime;
}

void binary_rule(struct binary *binary, uint64_t where, struct rule_builder *ret)
{
	uint64_t address;

	rule_builder_begin(ret, RULE_NONE);
	if (binary->file->header.e_machine != machine.elf_machine || !find_address(binary, where, &address))
		return;

	struct cursor code = code_around(binary, address);
	size_t since_clone = machine_after_clone(code);

	/* After a clone, the parent's frame is as it was before. libc leaves that code without a rule. */
	if (machine_is_signal_return(code))
		machine_signal_rule(ret);
	else if (!find_rule(binary, address - since_clone, ret))
		rule_without_cfi(binary, ret);
	else if (since_clone && ret->kind == RULE_STEP)
		ret->kind = RULE_CLONE;
}

/* Only a row of .eh_frame is shared, and only where nothing in binary_rule could override a part of it. */
struct rule_reach binary_rule_reach(struct binary *binary, uint64_t where)
{
	uint64_t address, within = where % RULE_PAGE;

	if (binary->go || !find_address(binary, where, &address))
		return (struct rule_reach){ 0 };

	struct address_range row = cfi_row(binary->eh_frame, address);

	if (!row.size || plt_overlaps(&binary->plt, row))
		return (struct rule_reach){ 0 };

	struct rule_reach reach = { MIN(address - row.address, within),
				    MIN(row.address + row.size - 1 - address, RULE_PAGE - 1 - within) };
	struct cursor code = elf_file_around(binary->file, address,
					     MAX(reach.before, reach.after) + MACHINE_NEIGHBOURHOOD + 1);

	if (!code.size || memmem(code.data, code.size, machine.syscall_code, machine.syscall_size))
		return (struct rule_reach){ 0 };
	return reach;
}

/* A symbol without a size covers an address only if no other function can be shown to begin between them. */
static const struct elf_symbol *find_symbol(struct binary *binary, uint64_t address)
{
	const struct elf_symbol *symbol = symtab_find(get_symtab(binary), address);

	if (!symbol || symbol->size_is_known)
		return symbol;

	uint64_t entry = cfi_last_entry(binary->eh_frame, address);

	if (binary->level == SYMBOLS_FULL)
		return entry <= symbol->address ? symbol : NULL;
	if (!cfi_covers(binary->eh_frame, address))
		entry = frame_analysis_entry(get_analysis(binary, address), address);
	return entry == symbol->address ? symbol : NULL;
}

/* Some of the vDSO's exported functions are one jump, to a function that does the work and has no symbol. */
static const struct elf_symbol *find_jump_to(struct binary *binary, uint64_t entry)
{
	struct instruction insn;

	VEC_EACH(symbol, &get_symtab(binary)->symbols) {
		if (!str_starts(symbol->name, "__vdso_") && !str_starts(symbol->name, "__kernel_"))
			return NULL;
		for (uint64_t at = symbol->address; at - symbol->address < symbol->size &&
						    machine_decode(elf_file_at(binary->file, at), at, &insn);
		     at += insn.size) {
			if (insn.flow == FLOW_JUMP && insn.target == entry)
				return symbol;
		}
	}
	return NULL;
}

static void name_stub(struct binary *binary, const struct plt_stub *stub, struct frame_symbol *frame)
{
	const char *target = plt_target(&binary->plt, stub, get_symtab(binary));

	frame->entry = stub->start;
	if (target && *target) {
		symbol_demangle(target, &binary->name);
		buf_add_str(&binary->name, "@plt");
		frame_symbol_set_function(frame, buf_str(&binary->name));
	}
}

/* DT_INIT may be any function, so only being at the start of the section proves the name. */
static const char *name_by_section(const struct elf_file *file, uint64_t entry)
{
	GElf_Shdr header;

	if (elf_file_section(file, ".init", &header) && header.sh_addr == entry)
		return "_init";
	return elf_file_section(file, ".fini", &header) && header.sh_addr == entry ? "_fini" : NULL;
}

static void name_without_symbol(struct binary *binary, struct frame_symbol *frame)
{
	uint64_t address = frame->address - machine_after_clone(code_around(binary, frame->address));
	const struct elf_symbol *wrapper;
	const char *name = NULL;

	if (cfi_covers(binary->eh_frame, address)) {
		frame->entry = cfi_last_entry(binary->eh_frame, address);
		wrapper = find_jump_to(binary, frame->entry);
		name = wrapper ? wrapper->name : NULL;
	} else {
		frame->entry = frame_analysis_entry(get_analysis(binary, address), address);
		name = name_by_section(binary->file, frame->entry);
	}
	if (!frame->entry && cfi_covers(get_debug_frame(binary), address))
		frame->entry = cfi_last_entry(binary->debug_frame, address);
	if (name)
		frame_symbol_set_function(frame, name);
}

/* A signal handler returns to the start of this code, so the address to name is one byte before it. */
static void name_signal_return(struct binary *binary, struct frame_symbol *frame)
{
	const struct elf_symbol *symbol = symtab_find(get_symtab(binary), frame->address + 1);

	frame->entry = symbol ? symbol->address : frame->address;
	frame_symbol_set_function(frame, symbol && strstr(symbol->name, "sigreturn")
						 ? symbol_demangle(symbol->name, &binary->name)
						 : "__restore_rt");
}

void binary_name(struct binary *binary, uint64_t where, bool with_lines, struct frame_symbol *ret)
{
	const struct elf_symbol *symbol;
	struct go_function function;
	struct plt_stub stub;

	ret->entry = ret->depth = 0;
	if (!find_address(binary, where, &ret->address))
		return;
	if (go_table_find(binary->go, ret->address, &function)) {
		go_table_name(binary->go, &function, with_lines, ret);
	} else if (plt_find(&binary->plt, ret->address, &stub)) {
		name_stub(binary, &stub, ret);
	} else if (machine_is_signal_return(code_around(binary, ret->address))) {
		name_signal_return(binary, ret);
	} else {
		symbol = find_symbol(binary, ret->address);
		if (symbol) {
			ret->entry = symbol->address;
			frame_symbol_set_function(ret, symbol_demangle(symbol->name, &binary->name));
			ret->lines[0].definition =
				symbol_definition(&binary->definitions, &binary->symtab, symbol);
		} else {
			name_without_symbol(binary, ret);
		}
		if (with_lines && get_debug_info(binary))
			debug_info_describe(binary->debug_info, &binary->symtab, ret);
	}
}

struct address_range binary_function_at(struct binary *binary, uint64_t address)
{
	struct go_function function;

	if (go_table_find(binary->go, address, &function))
		return (struct address_range){ function.entry, function.end - function.entry };

	const struct elf_symbol *symbol = find_symbol(binary, address);

	if (symbol)
		return (struct address_range){ symbol->address, symbol->size };
	if (!cfi_covers(binary->eh_frame, address))
		return (struct address_range){ 0, 0 };

	uint64_t entry = cfi_last_entry(binary->eh_frame, address), last = address;

	for (uint64_t step = WIRE_MAX_CODE; step; step /= 2)
		if (cfi_covers(binary->eh_frame, last + step) &&
		    cfi_last_entry(binary->eh_frame, last + step) == entry)
			last += step;
	return (struct address_range){ entry, last + 1 - entry };
}

uint64_t binary_unpacking_bytes(struct binary *binary)
{
	const struct elf_file *file =
		binary->go || binary->loaded & PART_DEBUG_INFO ? NULL : file_with(binary, "info");

	return file ? debug_sections_unpacked_size(file, DEBUG_SOURCE) : 0;
}

struct module_symbols binary_describe(struct binary *binary, bool with_lines)
{
	struct module_symbols symbols = { binary->file->build_id, with_lines ? SYMBOLS_LINES : SYMBOLS_FULL,
					  "" };

	if (!binary->go && (!with_lines || !get_debug_info(binary))) {
		get_symtab(binary);
		symbols.level = binary->level;
		symbols.problem = binary->refusal.text;
	}
	/* Detection reports an interpreter whose version cannot be read. */
	binary_runtimes(binary);
	if (*binary->problem.text)
		symbols.problem = binary->problem.text;
	return symbols;
}

const struct go_table *binary_go_table(const struct binary *binary)
{
	return binary->go;
}

struct binary_parts binary_parts(struct binary *binary, bool with_lines)
{
	const struct symtab *symtab = get_symtab(binary);
	struct debug_info *debug_info = with_lines ? get_debug_info(binary) : NULL;

	return (struct binary_parts){ binary->file, binary->debug_file, binary->mini_debug_info, symtab,
				      &binary->plt, binary->go,		binary->eh_frame,	 debug_info };
}

bool binary_has_debug_info(const struct binary *binary)
{
	return binary->debug_info;
}

const struct elf_file *binary_file(const struct binary *binary)
{
	return binary->file;
}
