/*
 * The program that a process runs: its executable and its mappings, as of the record that is being delivered.
 * Each struct process has one.
 */
#pragma once

#include "daemon/profd/kernel/sideband.h"
#include "daemon/profd/process/address_space.h"

struct image {
	struct address_space *space;
	struct root *root;
	uint64_t root_key;    /* what BPF called its root when that was last opened, or 0 */
	uint64_t complete_at; /* when the space was last known to lack nothing; 0 if never */
	char *exe;	      /* NULL if unknown */
	char *next_exe;	      /* that of an exec under way */
	bool awaits_exe;
	uint64_t version; /* grows whenever a file may have been mapped */
};

/* Drops all but the exe. */
void image_release(struct image *image);
void image_done(struct image *image);
void image_inherit(struct image *image, const struct image *parent);
void image_change(struct image *image, struct files *files, struct change *change);
void image_finish_exec(struct image *image, struct files *files, uint32_t pid, uint64_t root_key);

/* Reads the mappings from /proc: for a process that is new to us, or after records were lost. */
void image_load(struct image *image, struct files *files, struct sideband *sideband, uint32_t pid,
		uint32_t tid);
