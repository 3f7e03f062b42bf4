#include "daemon/profd/uprobe/exec_gate.h"

#include "daemon/profd/kernel/features.h"
#include "daemon/profd/uprobe/links.h"
#include "lib/base/clock.h"

#include "exec_gate.skel.h"

#include <bpf/bpf.h>

static struct exec_gate_bpf *load(struct method *method, bool all, bool at_birth)
{
	struct exec_gate_bpf *bpf = exec_gate_bpf__open();
	struct error ignored;

	if (!bpf)
		return NULL;
	bpf->rodata->gates_all = all;
	links_prepare(bpf->progs.profd_loaded);
	bpf_program__set_autoload(bpf->progs.profd_loaded, !at_birth);
	bpf_program__set_flags(bpf->progs.profd_returning, BPF_F_SLEEPABLE);
	bpf_program__set_autoload(bpf->progs.profd_returning, at_birth);
	bpf_program__set_autoload(bpf->progs.profd_forked, at_birth);
	bpf_program__set_autoload(bpf->progs.profd_execed, at_birth && all);
	if (!method_load(method, bpf->skeleton, "", &ignored) && !method_attach(bpf->skeleton, "", &ignored))
		return bpf;
	method->object = NULL;
	exec_gate_bpf__destroy(bpf);
	return NULL;
}

void exec_gate_init(struct exec_gate *gate, struct method *method, bool all)
{
	gate->bpf = kernel_forgoes("sleepable-tracepoints") ? NULL : load(method, all, true);
	gate->at_birth = gate->bpf;
	if (!gate->bpf && all)
		gate->bpf = load(method, all, false);
}

void exec_gate_done(struct exec_gate *gate)
{
	if (gate->bpf)
		gate->bpf->bss->daemon_is_silent = true;
	exec_gate_bpf__destroy(take(gate->bpf));
}

int exec_gate_loader_program(const struct exec_gate *gate)
{
	return gate->bpf ? MAX(bpf_program__fd(gate->bpf->progs.profd_loaded), -1) : -1;
}

void exec_gate_keep(struct exec_gate *gate)
{
	if (!gate->bpf)
		return;
	gate->bpf->bss->daemon_seen_at = clock_now();
	gate->bpf->bss->daemon_is_silent = false;
}

void exec_gate_release(struct exec_gate *gate, uint32_t pid, uint64_t time)
{
	if (gate->bpf)
		bpf_map_update_elem(bpf_map__fd(gate->bpf->maps.own_releases), &pid, &time, BPF_ANY);
}

void exec_gate_forget(struct exec_gate *gate, uint32_t pid)
{
	if (gate->bpf)
		bpf_map_delete_elem(bpf_map__fd(gate->bpf->maps.own_releases), &pid);
}
