/*
 * The table stays in memory for as long as the daemon runs, so it is packed. Symbols are in address order, in
 * blocks. Each is the distance from the one before, how much of that one's name it shares, and the rest of
 * its name. An empty name marks where code ends.
 */
#include "daemon/worker/kallsyms.h"

#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/base/vec.h"

#define BLOCK_SYMBOLS 64
#define ADDRESS_DIGITS 16
#define NAME_SIZE 512 /* the kernel's own limit */
/* The list gives no sizes. Outside the kernel's own text, gaps may hold code that it does not list. */
#define LONGEST_LOADED_FUNCTION (64 * KIB)

struct block {
	uint64_t offset; /* of its first symbol */
	size_t position;
};

struct symbol {
	uint64_t offset;
	char name[NAME_SIZE];
};

struct table {
	struct buf packed;
	VEC(struct block) blocks;
	size_t count;
	struct symbol last; /* the last added, or found */
};

struct kallsyms {
	struct table core, loaded;
	uint64_t text_start, text_size;
	bool was_read;
	uint64_t version;
	const char *problem;
};

struct loose_symbol {
	uint64_t offset;
	size_t name; /* in `names` */
};

/* One pass over the file. Only the kernel's own text is listed in order. */
struct reading {
	struct kallsyms *kallsyms;
	bool fills_core;
	VEC(struct loose_symbol) loose;
	struct buf names;
};

/* The kernel lists the best alias first, but for these. Of two at one offset, the last is found. */
static bool is_poor_alias(const char *name)
{
	return str_starts(name, "__ia32_") || str_ends(name, "_text_start") || str_ends(name, "_text_end");
}

static void table_add(struct table *table, uint64_t offset, const char *name)
{
	size_t shared = 0;

	if (table->count && offset <= table->last.offset &&
	    (offset < table->last.offset || !is_poor_alias(table->last.name)))
		return;
	if (table->count++ % BLOCK_SYMBOLS == 0) {
		vec_push(&table->blocks, (struct block){ offset, table->packed.len });
		table->last = (struct symbol){ .offset = offset };
	}
	while (name[shared] && name[shared] == table->last.name[shared])
		shared++;
	buf_add_varint(&table->packed, offset - table->last.offset);
	buf_add_varint(&table->packed, shared);
	buf_add_cstr(&table->packed, name + shared);
	table->last.offset = offset;
	str_copy(table->last.name + shared, NAME_SIZE - shared, name + shared);
}

/* The last symbol at or before `offset`. */
static const struct symbol *table_find(struct table *table, uint64_t offset)
{
	size_t count = vec_count_up_to(&table->blocks, offset, offset);

	if (!count)
		return NULL;

	const struct block *block = &table->blocks.at[count - 1];
	size_t end = count < table->blocks.len ? block[1].position : table->packed.len;
	struct cursor packed = cursor_over(table->packed.data + block->position, end - block->position);
	struct symbol *symbol = &table->last;

	symbol->offset = block->offset;
	for (uint64_t next;
	     cursor_left(&packed) && (next = symbol->offset + cursor_varint(&packed)) <= offset;) {
		size_t shared = cursor_below(&packed, NAME_SIZE);

		symbol->offset = next;
		str_copy(symbol->name + shared, NAME_SIZE - shared, cursor_cstr(&packed));
	}
	return symbol;
}

static void table_clear(struct table *table)
{
	buf_done(&table->packed);
	vec_done(&table->blocks);
	table->count = 0;
}

/* There are a hundred thousand or more, and strtoull would take a third of our time. */
static uint64_t read_address(const char *digits)
{
	uint64_t address = 0;

	for (size_t i = 0; i < ADDRESS_DIGITS; i++)
		address = address << 4 | ((digits[i] & 0xf) + 9 * (digits[i] >> 6 & 1));
	return address;
}

/* "ffffffffc0201000 t name\t[module]" */
static void read_line(struct reading *reading, char *line, size_t len)
{
	struct kallsyms *kallsyms = reading->kallsyms;
	uint64_t address = len > ADDRESS_DIGITS + 3 ? read_address(line) : 0;

	if (!address)
		return;

	char type = line[ADDRESS_DIGITS + 1], *name = line + ADDRESS_DIGITS + 3,
	     *name_end = strchrnul(name, '\t');
	bool is_loaded = *name_end;

	*name_end = '\0';
	if (!kallsyms->text_start && str_equal(name, "_stext"))
		kallsyms->text_start = address;
	/* These mark the padding before a function, and arm64's changes between code and data. */
	if (!kallsyms->text_start || str_starts(name, "__pfx_") || *name == '$')
		return;

	uint64_t offset = address - kallsyms->text_start;

	if (!is_loaded && str_equal(name, "_etext")) {
		kallsyms->text_size = offset;
		reading->fills_core = false;
	} else if (!is_loaded && reading->fills_core) {
		table_add(&kallsyms->core, offset, name);
	} else if (is_loaded) {
		vec_push(&reading->loose, (struct loose_symbol){ offset, reading->names.len });
		buf_add_cstr(&reading->names, strchr("tTwW", type) ? name : "");
	}
}

static int read_lines(struct reading *reading, int fd)
{
	char text[64 * KIB];
	size_t kept = 0;
	ssize_t got;

	for (uint64_t position = 0; (got = io_read_at(fd, text + kept, sizeof(text) - kept, position)) > 0;
	     position += got) {
		char *line = text, *end = text + kept + got;

		for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
			*newline = '\0';
			read_line(reading, line, newline - line);
		}
		kept = end - line;
		memmove(text, line, kept);
	}
	return got;
}

static int loose_compare(const void *a, const void *b)
{
	const struct loose_symbol *x = a, *y = b;

	return COMPARE(x->offset, y->offset) ?: COMPARE(x->name, y->name);
}

static void kallsyms_read(struct kallsyms *kallsyms, int fd)
{
	struct reading reading = { .kallsyms = kallsyms, .fills_core = !kallsyms->text_size };

	if (reading.fills_core)
		table_clear(&kallsyms->core);

	int err = read_lines(&reading, fd);

	table_clear(&kallsyms->loaded);
	vec_sort(&reading.loose, loose_compare);
	VEC_EACH(symbol, &reading.loose)
		table_add(&kallsyms->loaded, symbol->offset, reading.names.data + symbol->name);
	vec_done(&reading.loose);
	buf_done(&reading.names);

	if (err)
		kallsyms->problem = "cannot read /proc/kallsyms";
	else if (!kallsyms->text_size)
		kallsyms->problem =
			"/proc/kallsyms hides addresses; set the sysctl kernel.kptr_restrict to 1 or 0, and give profd CAP_SYSLOG";
	else
		kallsyms->problem = "";
}

struct kallsyms *kallsyms_new(void)
{
	struct kallsyms *kallsyms = NEW(struct kallsyms);

	kallsyms->problem = "";
	return kallsyms;
}

void kallsyms_name(struct kallsyms *kallsyms, int fd, uint64_t version, uint64_t offset,
		   struct code_place *ret)
{
	if (!kallsyms->was_read || (offset >= kallsyms->text_size && version != kallsyms->version)) {
		kallsyms_read(kallsyms, fd);
		kallsyms->was_read = true;
		kallsyms->version = version;
	}

	bool in_core = offset < kallsyms->text_size;
	const struct symbol *symbol = table_find(in_core ? &kallsyms->core : &kallsyms->loaded, offset);

	ret->address = offset;
	ret->entry = ret->depth = 0;
	if (symbol && *symbol->name && (in_core || offset - symbol->offset < LONGEST_LOADED_FUNCTION)) {
		ret->entry = symbol->offset;
		place_set_function(ret, symbol->name);
	}
}

struct module_symbols kallsyms_describe(const struct kallsyms *kallsyms)
{
	return (struct module_symbols){ "", kallsyms->text_size ? SYMBOLS_FULL : SYMBOLS_NONE,
					kallsyms->problem };
}
