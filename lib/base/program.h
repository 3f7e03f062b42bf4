/* Starting profd's other programs. */
#pragma once

#include "lib/base/error.h"

#include <spawn.h>
#include <sys/types.h>

/* Where a started program finds the socket to its parent. */
#define PROGRAM_CHANNEL_FD 3
/* Starting a program does not touch descriptors from here on. Keep there any whose close might block. */
#define PROGRAM_UNCOPIED_FD 64

/*
 * The path of one of our programs, which the caller frees: beside this one, as in the build folder, or else
 * in the same prefix's libexec/profd or sbin.
 */
int program_find(const char *name, char **ret_path, struct error *error);

/*
 * Starts the helper `name` with an empty environment, default signals, no stdin or stdout, and a process
 * group of its own, so that Ctrl-C does not reach it. It shares a SOCK_SEQPACKET socket with the caller, and
 * nothing else but stderr. It ends when that socket closes. `argument` may be NULL. Safe on any thread.
 */
int program_start_with(const char *name, const char *argument, pid_t *ret_pid, int *ret_channel,
		       struct error *error);
/* Likewise starts this program again, with one argument, even if its path is now out of reach. */
int program_start_self(const char *argument, pid_t *ret_pid, int *ret_channel, struct error *error);

/*
 * For a started program: be killed when the parent ends, even while busy or stopped. It waits for the
 * parent's first message, because until then the end of the thread that started it would count. A change of
 * user undoes it.
 */
void program_end_with_parent(void);

/* Initializes `attr` for default signals, none of them blocked, and any further POSIX_SPAWN_ flags. */
void program_spawn_attributes(posix_spawnattr_t *attr, short flags);
