/*
 * Keeps uprobes on every process of a session, through forks, execs and dlopen. A method says what to probe
 * and which program is to run there:
 *
 *	static const struct probe_spec specs[] = {
 *		{ SPEC_NAME, "malloc", .with_exits = true, .cookie = 1 },
 *		{ SPEC_USDT, "profd:mark", .cookie = 2 },
 *	};
 *	struct uprobe_manager_options options = { "alloc", specs, 2, .program = get_program };
 *
 *	links_prepare(bpf->progs.on_probe);		(SEC("uprobe"), before method_load)
 *	uprobe_manager_start(&mine->method, &options);
 *
 * One instruction can be both an entry and an exit, so one program serves all. It takes its attach cookie
 * apart with COOKIE_NUMBER and COOKIE_ROLES, from bpf/method/uprobe.h. An exit may be shared by several
 * functions, so it is matched to its entry by sp, not by number.
 *
 * The manager is a method of its own, so the collector owns it and it ends with the session. It makes the
 * attach wait for the probes, and reports what went wrong as notices. No hook in the options is called after
 * the session has stopped.
 */
#pragma once

#include "daemon/profd/uprobe/links.h"
#include "daemon/profd/uprobe/uprobe_options.h"

struct uprobe_manager;

struct uprobe_manager *uprobe_manager_start(struct method *owner,
					    const struct uprobe_manager_options *options);
/* Whether the code that was there at the start has its probes, or has been waited for long enough. */
bool uprobe_manager_is_ready(struct uprobe_manager *manager);
/* Whether some process has yet to get its probes, which can be so although the manager is ready. */
bool uprobe_manager_is_busy(const struct uprobe_manager *manager);
