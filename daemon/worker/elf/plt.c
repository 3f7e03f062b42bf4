#include "daemon/worker/elf/plt.h"

#include "daemon/worker/elf/dynamic.h"

void plt_init(struct plt *plt, const struct elf_file *file)
{
	static const char *const names[ARRAY_LEN(plt->sections)] = { ".plt", ".plt.got", ".plt.sec",
								     ".iplt" };
	GElf_Shdr header;

	*plt = (struct plt){ .file = file };
	for (size_t i = 0; i < ARRAY_LEN(names) && file->header.e_machine == machine.elf_machine; i++) {
		if (elf_file_section(file, names[i], &header))
			plt->sections[i] = (struct address_range){ header.sh_addr, header.sh_size };
	}
}

bool plt_overlaps(const struct plt *plt, struct address_range range)
{
	for (const struct address_range *section = plt->sections;
	     section < plt->sections + ARRAY_LEN(plt->sections); section++)
		if (range.address - section->address < section->size ||
		    (section->size && section->address - range.address < range.size))
			return true;
	return false;
}

bool plt_find(const struct plt *plt, uint64_t address, struct plt_stub *ret)
{
	for (const struct address_range *section = plt->sections;
	     section < plt->sections + ARRAY_LEN(plt->sections); section++) {
		if (address - section->address >= section->size)
			continue;

		struct cursor code = elf_file_at(plt->file, section->address);

		return code.size >= section->size && machine_plt_stub(cursor_over(code.data, section->size),
								      section->address, address, ret);
	}
	return false;
}

const char *plt_target(const struct plt *plt, const struct plt_stub *stub, const struct symtab *symtab)
{
	struct dynamic dynamic;
	GElf_Rela relocation;
	GElf_Sym imported;

	dynamic_read(plt->file, &dynamic);
	while (stub->slot && dynamic_next_relocation(&dynamic, &relocation)) {
		if (relocation.r_offset != stub->slot)
			continue;
		if (GELF_R_TYPE(relocation.r_info) != machine.indirect_relocation)
			return dynamic_symbol(&dynamic, GELF_R_SYM(relocation.r_info), &imported);

		/* An IFUNC's resolver has the name that all its implementations go by. */
		const struct elf_symbol *chooser = symtab_find(symtab, relocation.r_addend);

		return chooser && chooser->address == (uint64_t)relocation.r_addend ? chooser->name : NULL;
	}
	return NULL;
}
