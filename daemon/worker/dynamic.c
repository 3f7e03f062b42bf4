#include "daemon/worker/dynamic.h"

#include "daemon/worker/machine.h"

static bool read_struct(struct cursor *from, void *ret, size_t size)
{
	const void *bytes = cursor_bytes(from, size);

	return bytes && memcpy(ret, bytes, size);
}

static struct cursor table_at(const struct dynamic *dynamic, int address_tag, int size_tag)
{
	struct cursor table = elf_file_at(dynamic->file, dynamic->tags[address_tag]);

	table.size = MIN(table.size, dynamic->tags[size_tag]);
	return table;
}

void dynamic_read(const struct elf_file *file, struct dynamic *ret)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	Elf64_Dyn entry;

	*ret = (struct dynamic){ .file = file };
	if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	if (!segment) {
		/* A static program applies these to itself. Linkers differ on the name. */
		ret->relocations[0] = elf_file_section_bytes(file, ".rela.plt");
		ret->relocations[1] = elf_file_section_bytes(file, ".rela.iplt");
		ret->relocations[2] = elf_file_section_bytes(file, ".rela.dyn");
		return;
	}
	for (struct cursor entries = elf_file_at(file, segment->p_vaddr);
	     read_struct(&entries, &entry, sizeof(entry)) && entry.d_tag != DT_NULL;) {
		if ((uint64_t)entry.d_tag < DT_NUM)
			ret->tags[entry.d_tag] = entry.d_un.d_val;
		else if (entry.d_tag == DT_GNU_HASH)
			ret->gnu_hash = entry.d_un.d_val;
	}
	ret->relocations[0] = table_at(ret, DT_JMPREL, DT_PLTRELSZ);
	ret->relocations[1] = table_at(ret, DT_RELA, DT_RELASZ);
}

/* The last symbol is at the end of the chain of the last bucket in use. */
static size_t count_by_gnu_hash(struct cursor table)
{
	size_t buckets = cursor_uint(&table, 4), first = cursor_uint(&table, 4),
	       filter_words = cursor_uint(&table, 4);
	size_t last = 0;

	cursor_bytes(&table, 4 + filter_words * WORD);
	while (buckets-- && !table.failed) {
		size_t start = cursor_uint(&table, 4);

		last = MAX(last, start);
	}
	if (last < first)
		return 0;
	cursor_bytes(&table, 4 * (last - first));
	while (!(cursor_uint(&table, 4) & 1) && !table.failed)
		last++;
	return table.failed ? 0 : last + 1;
}

size_t dynamic_symbol_count(const struct dynamic *dynamic)
{
	if (dynamic->gnu_hash)
		return count_by_gnu_hash(elf_file_at(dynamic->file, dynamic->gnu_hash));
	if (!dynamic->tags[DT_HASH])
		return 0;

	struct cursor table = elf_file_at(dynamic->file, dynamic->tags[DT_HASH] + 4);

	return cursor_uint(&table, 4);
}

const char *dynamic_symbol(const struct dynamic *dynamic, size_t index, GElf_Sym *ret)
{
	struct cursor symbol = elf_file_at(dynamic->file, dynamic->tags[DT_SYMTAB] + index * sizeof(*ret));
	struct cursor names = table_at(dynamic, DT_STRTAB, DT_STRSZ);

	if (!dynamic->tags[DT_SYMTAB] || !read_struct(&symbol, ret, sizeof(*ret)))
		return NULL;
	cursor_bytes(&names, ret->st_name);
	return cursor_cstr(&names);
}

bool dynamic_next_relocation(struct dynamic *dynamic, GElf_Rela *ret)
{
	for (size_t i = 0; i < ARRAY_LEN(dynamic->relocations); i++) {
		if (read_struct(&dynamic->relocations[i], ret, sizeof(*ret)))
			return true;
	}
	return false;
}

/* Some linkers leave a pointer's value in its place, and others only in its relocation. */
void dynamic_read_pointers(const struct dynamic *dynamic, uint64_t address, size_t count, uint64_t *ret)
{
	struct cursor pointers = elf_file_at(dynamic->file, address);
	struct dynamic rest = *dynamic;
	GElf_Rela relocation;

	for (size_t i = 0; i < count; i++)
		ret[i] = cursor_uint(&pointers, WORD);
	while (dynamic_next_relocation(&rest, &relocation)) {
		uint64_t index = (relocation.r_offset - address) / WORD;

		if (index < count && GELF_R_TYPE(relocation.r_info) == machine.relative_relocation)
			ret[index] = relocation.r_addend;
	}
}
