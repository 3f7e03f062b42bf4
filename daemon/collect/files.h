/* The files whose code is mapped. Each is opened once, as soon as it is seen, and shared by all who map it.
 */
#pragma once

#include "daemon/collect/procfs.h"
#include "daemon/collect/roots.h"
#include "lib/symbols/symbols.h"

#include <sys/stat.h>

enum file_state {
	FILE_OPENING,
	FILE_OPEN,
	FILE_UNREADABLE, /* also memory that no file backs */
};

struct file {
	unsigned refs;
	enum file_state state;
	struct symbol_file source; /* its kind and path hold in any state */
	uint64_t identity;	   /* the same whenever these contents are seen again at this path */
	bool is_fresh;		   /* it was made a moment ago, so it may well be made again */
	char *problem;		   /* why it is unreadable, or NULL */

	/* The unwinder's */
	struct map rules; /* by offset */
	uint64_t retry_rules_at;
	unsigned rule_failures;

	/* Our own */
	uint64_t key, generation, last_used, open_deadline;
	bool may_block_on_close;
	uint64_t size, modified;
	struct root *root;
};

struct files;

struct files *files_new(void);
/* Every reference must have been dropped. */
void files_free(struct files *files);

/* A new reference. `*root` is the process's root as last seen, and is brought up to date if it is needed. */
struct file *files_get(struct files *files, struct mapped *mapped, struct root **root);
/* Replaces `*root` with the thread's, unless the thread has gone. */
void files_update_root(struct files *files, uint32_t tid, struct root **root);
/* The one file of a kind other than MODULE_FILE. It needs no reference. */
struct file *files_special(struct files *files, enum module_kind kind);

/* Where the kernel's text starts, or 0 if that is hidden. */
uint64_t files_kernel_base(const struct files *files);
/* Tells symbol workers that BPF programs have come or gone. */
void files_kernel_changed(struct files *files);
/* The same, if the list of kernel modules has changed. */
void files_check_modules(struct files *files);

/* Closes the files that nobody has used for a few seconds, so that deleted ones and their mounts are
 * released. */
void files_expire(struct files *files, uint64_t now);
void files_forget_rules(struct files *files);

static inline struct file *file_ref(struct file *file)
{
	file->refs++;
	return file;
}

static inline void file_unref(struct file *file)
{
	if (file)
		file->refs--;
}

/* Fails if an open file has been written over, which makes anything read from it suspect. For any thread. */
int file_check_unchanged(const struct file *file, struct error *error);
