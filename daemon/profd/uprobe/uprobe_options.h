/* What a method asks to have probed, and the hooks through which it learns what was found. */
#pragma once

#include "daemon/profd/collector/method.h"
#include "daemon/protocol/probe_sites.h"

struct uprobe_manager_options {
	const char *what;		/* names the method in messages */
	const struct probe_spec *specs; /* fewer than MAX_PROBE_SPECS. They are copied */
	size_t spec_count;
	/*
	 * Holds each process until its new code has its probes, and reports files that cannot be read.
	 * Otherwise a process runs on meanwhile, and only children of those that have probes are held.
	 */
	bool is_exact;
	const bool *may_begin; /* nothing is placed until this is true; may be NULL */

	/* The descriptor of the program. It is first asked for when there is something to probe. */
	int (*program)(struct method *owner, struct error *error);
	/*
	 * The rest may be NULL. This is called once for each file with matches. `sites` lasts only for the
	 * call.
	 */
	void (*found)(struct method *owner, struct file *file, const struct probe_sites *sites);
	/*
	 * After `found`: makes the cookie for all the sites at one instruction. By default its number is the
	 * `cookie` of the first spec that matched.
	 */
	uint64_t (*cookie)(struct method *owner, const struct probe_site *sites, size_t count);
	/* For a file that could not be searched. */
	void (*unread)(struct method *owner, const struct file *file, const char *cause);
	/* In time order: a thread has been held for so long. */
	void (*held)(struct method *owner, struct thread *thread, uint64_t duration_ns);
};
