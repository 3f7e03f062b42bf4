#include "daemon/worker/die_names.h"

#include "daemon/worker/demangle.h"

#include <dwarf.h>

#define MOST_HOPS 16 /* from a copy to its origin, or from a scope to the one around it */

void die_names_done(struct die_names *names)
{
	intern_done(&names->strings);
	map_done(&names->by_die);
}

static bool follow(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;

	if (!dwarf_formref_die(dwarf_attr(die, name, &attribute), &target))
		return false;
	*die = target;
	return true;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* Entries do not point at their parents, but each lies between its parent and that one's next sibling. */
static bool find_parent(Dwarf_Die *die, Dwarf_Die *ret)
{
	Dwarf_Die parent, child, next;

	if (!dwarf_diecu(die, &parent, NULL, NULL))
		return false;
	for (bool is_top = true; !dwarf_child(&parent, &child); is_top = false) {
		while (!dwarf_siblingof(&child, &next) && next.addr > child.addr && next.addr <= die->addr)
			child = next;
		if (child.addr >= die->addr) {
			*ret = parent;
			return !is_top && child.addr == die->addr;
		}
		parent = child;
	}
	return false;
}

static const char *name_of(struct die_names *names, Dwarf_Die die, int hops);

static void add_qualified(struct die_names *names, Dwarf_Die *die, int hops, struct buf *out)
{
	const char *name = string_of(die, DW_AT_name);
	int tag = dwarf_tag(die);
	Dwarf_Die parent;

	if (!name && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
		return;
	if (hops < MOST_HOPS && find_parent(die, &parent))
		buf_add_str(out, name_of(names, parent, hops + 1));
	if (tag == DW_TAG_lexical_block)
		return;
	buf_printf(out, "%s%s", out->len ? "::" : "",
		   name
			   ?: tag == DW_TAG_namespace ? "(anonymous namespace)"
						      : "{unnamed type}");
}

static const char *name_of(struct die_names *names, Dwarf_Die die, int hops)
{
	const char *symbol = NULL;

	for (int i = 0; i < MOST_HOPS && !symbol; i++) {
		symbol = dwarf_hasattr(&die, DW_AT_linkage_name) ? string_of(&die, DW_AT_linkage_name) : NULL;
		if (!symbol && !follow(&die, DW_AT_abstract_origin) && !follow(&die, DW_AT_specification) &&
		    !follow(&die, DW_AT_signature))
			break;
	}

	const char *known = map_get_ptr(&names->by_die, (uintptr_t)die.addr);
	AUTO_DONE(buf_done) struct buf text = { 0 };

	if (known)
		return known;
	/* In C, a linkage name is an alias that the programmer made for the linker's sake. */
	symbol = symbol ?: string_of(&die, DW_AT_MIPS_linkage_name);
	if (symbol && (str_starts(symbol, "_Z") || str_starts(symbol, "_R")))
		symbol_demangle(symbol, &text);
	else
		add_qualified(names, &die, hops, &text);
	known = intern_str(&names->strings, buf_str(&text));
	map_put_ptr(&names->by_die, (uintptr_t)die.addr, (void *)known);
	return known;
}

const char *die_names_get(struct die_names *names, Dwarf_Die *die)
{
	return name_of(names, *die, 0);
}
