/* Source lines and inlined functions, from DWARF. A unit is read when an address in it is first asked about.
 */
#pragma once

#include "daemon/worker/elf_file.h"
#include "daemon/worker/place.h"

struct source;

/*
 * NULL if the file's debug info cannot be read. Further files are asked for through `channel`. The reason for
 * whatever is missing, now or later, goes to `problem`. It and the file must outlive the object.
 */
struct source *source_open(int channel, struct elf_file *file, struct error *problem);
void source_free(struct source *source);

/* Fills the place's lines, and its entry if that is 0, where there is anything for its address. */
void source_describe(struct source *source, struct code_place *place);
