/*
 * The files whose code is mapped. Each is opened once, as soon as it is seen, and shared by all who map it.
 */
#pragma once

#include "bpf/runtime/script/records.h"
#include "daemon/profd/kernel/procfs.h"
#include "daemon/profd/process/roots.h"
#include "daemon/profd/process/rule_table.h"
#include "lib/symbols/symbols.h"

#include <sys/stat.h>

enum file_state {
	FILE_OPENING,
	FILE_OPEN,
	FILE_UNREADABLE, /* also memory that no file backs */
};

struct opener;
struct stepper;

/*
 * Where the names come from, for code that a runtime made. It is the first member of the runtime's own
 * struct.
 */
struct origin {
	/* For any thread, and may block. Returns a new descriptor of what a symbol worker needs. */
	int (*open)(struct origin *origin, struct error *error);
	void (*free)(struct origin *origin, struct opener *opener);
	bool is_changing; /* names may yet appear, or be replaced */
};

/* Of offsets in a file. */
struct extent {
	uint64_t start, end;
};

enum inspection {
	INSPECTION_NONE,
	INSPECTION_ASKED,
	INSPECTION_DONE
};

struct file {
	unsigned refs;
	enum file_state state;
	struct symbol_file source; /* its kind and path hold in any state */
	uint64_t identity;	   /* the same whenever these contents are seen again at this path */
	bool is_fresh;		   /* it was made a moment ago, so it may well be made again */
	char *problem;		   /* why it is unreadable, or NULL */

	int debug_fd; /* what `source.debug_fd` points to, once that is set */

	/* The unwinder's */
	struct rule_table rules;
	uint64_t retry_rules_at;
	unsigned rule_failures;

	/* The runtimes' */
	struct origin *origin;		/* or NULL; with one, there is no descriptor */
	struct stepper *stepper;	/* for generated code that a worker steps; or NULL */
	uint64_t open_deadline;		/* for generated code that a runtime has set to FILE_OPENING; or 0 */
	bool keeps_frame_pointers;	/* for generated code */
	enum inspection inspection;	/* for an interpreter */
	void *interpreter;		/* what its runtime found in it, from malloc; or NULL */
	uint8_t interpreter_runtime;	/* that runtime's id, or 0 */
	struct extent loop[LOOP_PARTS]; /* the parts of the interpreter's function that runs frames */
	enum inspection label_inspection;
	struct label_file *labels; /* where it keeps them, from malloc; or NULL */

	/* Our own */
	uint64_t key, generation, device, last_used, unchanged_at;
	bool may_block_on_close, is_shared;
	uint64_t size, modified;
	struct root *root;
};

struct files;

struct files *files_new(void);
/* Ordinary users will see the names in files that are opened from now on, which limits their debug files. */
void files_share(struct files *files);
/* Every reference must have been dropped. */
void files_free(struct files *files);

/* A new reference. `*root` is the process's root as last seen, and is brought up to date if it is needed. */
struct file *files_get(struct files *files, struct mapped *mapped, struct root **root);
/* A new reference to code that a runtime made. It takes over `origin`, which may be NULL. */
struct file *files_make(struct files *files, enum module_kind kind, const char *path, struct origin *origin);

typedef void files_observer(void *context, const struct mapped *mapped, struct file *file);

/* Has the one observer told of each mapping of a file on disk. */
void files_observe(struct files *files, files_observer *observer, void *context);
/* Replaces `*root` with the thread's, or returns false if the thread has gone. */
bool files_update_root(struct files *files, uint32_t tid, struct root **root);
/* The one file of a kind other than MODULE_FILE. It needs no reference. */
struct file *files_special(struct files *files, enum module_kind kind);

/* Where the kernel's text starts, or 0 if that is hidden. */
uint64_t files_kernel_base(const struct files *files);

/*
 * Closes the files that nobody has used for a few seconds, so that deleted ones and their mounts are
 * released.
 */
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

/* Keeps the file's debug file open for as long as the file is. It takes over `fd`, which may be -1. */
void file_keep_debug_file(struct file *file, int fd);
/* With NULL, the file is open. */
void file_set_problem(struct file *file, const char *problem);
/* Fails if an open file has been written over, which makes anything read from it suspect. For any thread. */
int file_check_unchanged(const struct file *file, struct error *error);
