/* What the collector reads from /proc. A thread's id works wherever a pid does. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/vec.h"

/* Executable memory, as /proc or perf describes it. */
struct mapped {
	uint32_t pid, tid;
	uint64_t time; /* it was there by then */
	uint64_t start, end, offset;
	uint64_t device, inode;
	uint64_t generation; /* of the inode; 0 if unknown */
	char *path;
};

struct procfs_status {
	uint32_t pid, parent_pid;
	uint32_t inner_pid; /* in its own PID namespace */
	uint32_t file_uid;  /* who owns the files that it makes */
	uint64_t anonymous_bytes;
};

typedef VEC(uint32_t) pid_list;

/* Replaces `out` with /proc/PID/NAME. */
int procfs_read(uint32_t pid, const char *name, struct buf *out);
int procfs_status(uint32_t pid, struct procfs_status *ret);
/* The caller frees it. NULL for a kernel thread, or a process that has gone. */
char *procfs_exe(uint32_t pid);
/* 0 if the process has gone. */
uint64_t procfs_resident_bytes(uint32_t pid);
/* `found` may change the path, which lasts only for the call. */
void procfs_each_mapping(uint32_t pid, uint32_t tid, void (*found)(void *context, struct mapped *mapped),
			 void *context);
/* Appends the numbers that name the entries of a folder, such as /proc. */
void procfs_list(const char *folder, pid_list *out);
/* The number after `label` at the start of a line, or 0. */
uint64_t procfs_field(const char *text, const char *label);

/* The kernel adds " (deleted)" to the path of a file that is gone. Returns whether it had. */
bool procfs_strip_deleted(char *path);
/* The path of a link in /proc, less that mark. The caller frees it. NULL if the link cannot be read. */
char *procfs_path_behind(const char *link);
