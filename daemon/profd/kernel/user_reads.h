/*
 * Whether reading user memory in an interrupt can freeze the kernel.
 *
 * From Linux 5.19, CONFIG_HARDENED_USERCOPY looks up the destination of each copy with find_vmap_area, which
 * takes a spinlock. If the interrupted code holds that lock, the CPU waits for ever. Linux 6.1.36, 6.3.10 and
 * 6.4 skip the lookup for a copy that may not fault, as BPF's are. Vendors backport either change, and the
 * fix adds no type or symbol. So unless the version number proves the fix, a trial watches what a read does.
 */
#pragma once

#include <stdbool.h>

enum read_trial {
	TRIAL_IMPOSSIBLE,
	TRIAL_LOCKS,
	TRIAL_FIXED,	 /* only a copy that may fault makes the lookup */
	TRIAL_NO_LOOKUP, /* no copy was seen to make it */
};

/* These take uname's release and version. */
bool user_reads_need_trial(const char *release, const char *version);
bool user_reads_may_freeze(const char *release, const char *version, enum read_trial trial);

/* Decides for the running kernel. */
bool user_reads_are_safe(bool verbose);
