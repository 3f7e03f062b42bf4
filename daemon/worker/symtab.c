#include "daemon/worker/symtab.h"

#include "daemon/worker/dynamic.h"

#include <strings.h>

#define VERSION_HIDDEN 0x8000
#define MOST_NESTED 32 /* symbols inside one other symbol */

void symtab_done(struct symtab *symtab)
{
	vec_done(&symtab->symbols);
}

static Elf_Scn *section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *ret_header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, ret_header) && ret_header->sh_type == type)
			return section;
	}
	return NULL;
}

/* How many bytes of code there are from a symbol to the end of its section. */
static uint64_t code_after(const struct elf_file *file, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (symbol->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR) || symbol->st_value - header.sh_addr >= header.sh_size)
		return 0;
	return header.sh_addr + header.sh_size - symbol->st_value;
}

static void add_symbol(struct symtab *symtab, const struct elf_file *file, const GElf_Sym *symbol,
		       const char *name, bool is_hidden)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;

	/* Assembly may leave the type out. Labels with these prefixes are the assembler's own. */
	if (!is_function && (type != STT_NOTYPE || *name == '$' || *name == '.' || !code_after(file, symbol)))
		return;

	const char *version = strchr(name, '@');
	uint64_t size = symbol->st_size ?: code_after(file, symbol);

	if (size && *name && symbol->st_shndx != SHN_UNDEF)
		vec_push(&symtab->symbols,
			 (struct elf_symbol){
				 .address = symbol->st_value,
				 .name = name,
				 .size = MIN(size, UINT32_MAX),
				 .size_is_known = symbol->st_size,
				 .is_old_version = is_hidden || (version && version[1] != '@'),
				 .is_function = is_function,
				 .is_indirect = type == STT_GNU_IFUNC,
				 .binding = GELF_ST_BIND(symbol->st_info),
			 });
}

/* For a file whose section headers were removed. */
static void add_dynamic_symbols(struct symtab *symtab, const struct elf_file *file)
{
	struct dynamic dynamic;
	GElf_Sym symbol;
	const char *name;

	dynamic_read(file, &dynamic);
	for (size_t i = 0, count = dynamic_symbol_count(&dynamic);
	     i < count && (name = dynamic_symbol(&dynamic, i, &symbol)); i++)
		add_symbol(symtab, file, &symbol, name, false);
}

bool symtab_add(struct symtab *symtab, const struct elf_file *file, uint32_t type)
{
	GElf_Shdr header = { 0 };
	Elf_Data *versions =
		type == SHT_DYNSYM ? elf_getdata(section_of_type(file, SHT_GNU_versym, &header), NULL) : NULL;
	Elf_Data *symbols = elf_getdata(section_of_type(file, type, &header), NULL);
	size_t before = symtab->symbols.len;
	GElf_Sym symbol;

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
		GElf_Versym version = 0;

		gelf_getversym(versions, i, &version);
		if (name)
			add_symbol(symtab, file, &symbol, name, version & VERSION_HIDDEN);
	}
	if (!symbols && type == SHT_DYNSYM)
		add_dynamic_symbols(symtab, file);
	return symtab->symbols.len > before;
}

/* The vDSO's other names are also libc's, and a stack would seem to recurse. */
static int underscores(const char *name)
{
	return str_starts(name, "__vdso_") ? -1 : (int)strspn(name, "_");
}

/* Puts first the alias that a programmer would have typed: malloc, not __libc_malloc; free, not cfree. */
static int alias_compare(const struct elf_symbol *a, const struct elf_symbol *b)
{
	return COMPARE(b->size_is_known, a->size_is_known)
		?: COMPARE(a->is_old_version, b->is_old_version)
		?: COMPARE(a->binding == STB_LOCAL, b->binding == STB_LOCAL)
		?: COMPARE(underscores(a->name), underscores(b->name))
		?: COMPARE(a->binding == STB_WEAK, b->binding == STB_WEAK)
		?: COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@"))
		?: strcasecmp(a->name, b->name) ?: strcmp(b->name, a->name);
}

static int symbol_compare(const void *a, const void *b)
{
	const struct elf_symbol *x = a, *y = b;

	return COMPARE(x->address, y->address) ?: alias_compare(x, y);
}

/* Keeps one symbol at each address, and no mere label inside a function. */
void symtab_sort(struct symtab *symtab)
{
	struct elf_symbol *last = NULL;
	uint64_t covered = 0;
	size_t kept = 0;

	vec_sort(&symtab->symbols, symbol_compare);
	VEC_EACH(symbol, &symtab->symbols) {
		if ((last && last->address == symbol->address) ||
		    (!symbol->size_is_known && symbol->address < covered))
			continue;
		if (last && !last->size_is_known)
			last->size = MIN(last->size, symbol->address - last->address);
		if (symbol->size_is_known)
			covered = MAX(covered, symbol->address + symbol->size);
		last = &symtab->symbols.at[kept++];
		*last = *symbol;
	}
	symtab->symbols.len = kept;
}

const struct elf_symbol *symtab_find(const struct symtab *symtab, uint64_t address)
{
	size_t count = vec_count_up_to(&symtab->symbols, address, address);

	for (size_t back = 1; back <= MIN(count, MOST_NESTED); back++) {
		const struct elf_symbol *symbol = &symtab->symbols.at[count - back];

		if (address - symbol->address < symbol->size)
			return symbol;
	}
	return NULL;
}
