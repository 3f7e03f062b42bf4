/*
 * The main BPF object, which is always loaded: its programs, its rings, and the per-CPU timers that drive
 * sampling. The collector owns it. Methods load objects of their own, which share its maps.
 */
#pragma once

#include "bpf/core/records.h"
#include "daemon/profd/kernel/perf.h"
#include "lib/base/buf.h"

struct bpf_link;
struct bpf_object;
struct bpf_core;

struct bpf_core_options {
	size_t ring_size; /* a power of two */
	unsigned ring_count, cpus_per_ring;
	bool reads_labels;
	bool read_user_memory;
	bool verbose; /* pass on libbpf's messages */
};

/* Loads and attaches everything. Nothing is watched until the settings say so. */
int bpf_core_new(const struct bpf_core_options *options, struct bpf_core **ret, struct error *error);
void bpf_core_free(struct bpf_core *core);

/* Memory that is shared with the programs. */
struct settings *bpf_core_settings(struct bpf_core *core);
const volatile struct totals *bpf_core_totals(const struct bpf_core *core);
/* How often the kernel did not run a program, because it was already running on that CPU. */
uint64_t bpf_core_skipped(const struct bpf_core *core);
const fd_list *bpf_core_rings(const struct bpf_core *core);
/* A map of the main object. */
int bpf_core_map_fd(const struct bpf_core *core, const char *name);
unsigned bpf_core_cpus(const struct bpf_core *core);

/* Runs the timers fast enough for the highest rate that a sampling consumer wants, or stops them. */
void bpf_core_retime(struct bpf_core *core);
/* On the CPUs that are online now. */
int bpf_core_reopen_timers(struct bpf_core *core, struct error *error);
/* Whether the kernel stops at each system call, to count it. */
void bpf_core_hook_syscalls(struct bpf_core *core, bool is_hooked);
/* Whether the hook is on, and is not limited to the windows of an estimate. */
bool bpf_core_sees_every_syscall(struct bpf_core *core);
/* Sets whether a consumer watches a cgroup and those below it. */
int bpf_core_watch_cgroup(struct bpf_core *core, uint64_t cgroup, unsigned consumer, bool watch);
/* The processes that will join a consumer, in a sweep with `joining` set in the settings. */
int bpf_core_add_target(struct bpf_core *core, uint32_t pid);
void bpf_core_clear_targets(struct bpf_core *core);
/* As printk's "NAME+0xOFFSET/0xSIZE [MODULE]", or else with no "+". It lasts until the next call. */
const char *bpf_core_describe_address(struct bpf_core *core, uint64_t address);
/* Appends a task record for each task that changed; or with a `tid`, for that one. */
int bpf_core_sweep(struct bpf_core *core, uint32_t tid, struct buf *out);

/*
 * Call it before a method's object is loaded. It sets the object's owner, and has it reuse the maps that
 * bpf/core/shared.h declares. From libbpf 1.5, the object's own skeleton does not show the shared data.
 */
int bpf_core_share(const struct bpf_core *core, struct bpf_object *object, struct owner owner);
/* As bpf_core_skipped and bpf_core_sweep, for any object or iterator. */
uint64_t bpf_object_skipped(const struct bpf_object *object);
int bpf_iterate(const struct bpf_link *link, struct buf *out);
