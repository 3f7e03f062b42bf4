/*
 * The names of functions in DWARF, spelt as their demangled symbols would be. All zeroes is an empty cache.
 */
#pragma once

#include "lib/base/intern.h"

#include <elfutils/libdw.h>

struct die_names {
	struct intern strings;
	struct map by_die;
};

void die_names_done(struct die_names *names);
/* For a function, or an inlined copy of one. "" if it has none. It lasts as long as the cache. */
const char *die_names_get(struct die_names *names, Dwarf_Die *die);
