#include "daemon/profd/kernel/bpf_core.h"

#include "daemon/profd/kernel/features.h"
#include "daemon/profd/kernel/sampling_clock.h"
#include "lib/base/io.h"

#include "profd.skel.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

struct bpf_core {
	struct profd_bpf *bpf;
	fd_list rings, timers, module_hooks;
	struct sampling_clock clock;
};

static int load(struct bpf_core *core, const struct bpf_core_options *options, struct error *error)
{
	if (!options->verbose)
		libbpf_set_print(NULL);
	core->bpf = profd_bpf__open();
	if (!core->bpf)
		return error_set(error, last_error(), "cannot open the BPF programs: %m; build profd again");
	bpf_core_settings(core)->slowdown = 1;
	bpf_core_settings(core)->ring_size = options->ring_size;
	bpf_core_settings(core)->ring_count = options->ring_count;
	bpf_core_settings(core)->cpus_per_ring = options->cpus_per_ring;
	bpf_core_settings(core)->read_user_memory = options->read_user_memory;
	bpf_core_settings(core)->reads_labels = options->reads_labels;
	bpf_core_settings(core)->forgoes_lookups = kernel_forgoes("storage-lookup");
	bpf_core_settings(core)->max_kernel_frames = MIN(kernel_max_stack_depth(), MAX_KERNEL_FRAMES);

	int err = profd_bpf__load(core->bpf) ?: profd_bpf__attach(core->bpf);

	if (err == -EPERM)
		return error_set(
			error, err,
			"the kernel refused to load BPF programs; run profd as the machine's root, outside any "
			"user namespace, and without lockdown=confidentiality");
	if (err)
		return error_set(
			error, -EIO,
			"cannot load the BPF programs: %s; profd --verbose shows the kernel's reasons",
			strerror(-err));
	return 0;
}

static int make_rings(struct bpf_core *core, const struct bpf_core_options *options, struct error *error)
{
	for (uint32_t i = 0; i < options->ring_count; i++) {
		int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "profd_ring", 0, 0, options->ring_size, NULL);

		if (fd >= 0)
			vec_push(&core->rings, fd);
		if (fd < 0 || bpf_map_update_elem(bpf_map__fd(core->bpf->maps.rings), &i, &fd, BPF_ANY))
			return error_set(error, -ENOMEM,
					 "cannot make a ring: %m; lower ring-size or readers");
	}
	return 0;
}

static int open_timers(struct bpf_core *core, struct error *error)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = SECOND,
		.disabled = 1,
		.exclude_idle = 1,
	};
	int err = perf_open_everywhere(&attr, &core->timers, error);

	if (err)
		return err;
	VEC_EACH(fd, &core->timers)
		if (ioctl(*fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(core->bpf->progs.profd_sample)))
			return error_set(error, last_error(),
					 "cannot attach the sampling program to a timer: %m");
	return 0;
}

static int hook_modules(struct bpf_core *core, struct error *error)
{
	static const char *const tracepoints[] = { "module_load", "module_free" };

	for (size_t i = 0; i < ARRAY_LEN(tracepoints); i++) {
		int fd = bpf_raw_tracepoint_open(tracepoints[i],
						 bpf_program__fd(core->bpf->progs.profd_module));

		if (fd >= 0)
			vec_push(&core->module_hooks, fd);
		else if (fd != -ENOENT)
			return error_set(error, -EIO, "cannot follow kernel modules: %s", strerror(-fd));
	}
	return 0;
}

int bpf_core_new(const struct bpf_core_options *options, struct bpf_core **ret, struct error *error)
{
	struct bpf_core *core = NEW(struct bpf_core);
	int err = load(core, options, error);

	err = err ?: make_rings(core, options, error);
	err = err ?: open_timers(core, error);
	err = err ?: hook_modules(core, error);
	if (err) {
		bpf_core_free(core);
		return err;
	}
	sampling_clock_init(&core->clock, &core->timers, &bpf_core_settings(core)->timer_tick);
	*ret = core;
	return 0;
}

void bpf_core_free(struct bpf_core *core)
{
	if (!core)
		return;
	sampling_clock_done(&core->clock);
	fd_list_done(&core->timers);
	fd_list_done(&core->module_hooks);
	fd_list_done(&core->rings);
	profd_bpf__destroy(core->bpf);
	free(core);
}

struct settings *bpf_core_settings(struct bpf_core *core)
{
	return &core->bpf->data_shared->settings;
}

const volatile struct totals *bpf_core_totals(const struct bpf_core *core)
{
	return &core->bpf->data_shared->totals;
}

int bpf_core_share(const struct bpf_core *core, struct bpf_object *object, struct owner owner)
{
	struct bpf_map *map;
	int err = 0;

	bpf_object__for_each_map(map, object)
	{
		const char *name = bpf_map__name(map);
		const struct bpf_map *ours = bpf_object__find_map_by_name(core->bpf->obj, name);

		if (str_equal(name, ".data.owner"))
			err = err ?: bpf_map__set_initial_value(map, &owner, sizeof(owner));
		else if (ours && (bpf_map__is_internal(map) ? str_equal(name, ".data.shared")
							    : !str_starts(name, "own_")))
			err = err ?: bpf_map__reuse_fd(map, bpf_map__fd(ours));
	}
	return err;
}

uint64_t bpf_object_skipped(const struct bpf_object *object)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, object) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			skipped += info.recursion_misses;
	}
	return skipped;
}

uint64_t bpf_core_skipped(const struct bpf_core *core)
{
	return bpf_object_skipped(core->bpf->obj);
}

const fd_list *bpf_core_rings(const struct bpf_core *core)
{
	return &core->rings;
}

int bpf_core_map_fd(const struct bpf_core *core, const char *name)
{
	return bpf_object__find_map_fd_by_name(core->bpf->obj, name);
}

unsigned bpf_core_cpus(const struct bpf_core *core)
{
	return core->timers.len;
}

void bpf_core_retime(struct bpf_core *core)
{
	struct settings *settings = bpf_core_settings(core);
	uint64_t period = 0;

	BITS_EACH(consumer, settings->sampling)
		period = MIN(period ?: UINT64_MAX, settings->periods[consumer]);
	settings->timer_period = period;
	sampling_clock_set(&core->clock, period * settings->slowdown);
}

int bpf_core_reopen_timers(struct bpf_core *core, struct error *error)
{
	fd_list_done(&core->timers);

	int err = open_timers(core, error);

	sampling_clock_restart(&core->clock);
	return err;
}

void bpf_core_hook_syscalls(struct bpf_core *core, bool is_hooked)
{
	struct bpf_link **link = &core->bpf->links.profd_syscall;

	if (!is_hooked) {
		bpf_link__destroy(take(*link));
		return;
	}
	*link = *link ?: bpf_program__attach(core->bpf->progs.profd_syscall);
	if (!*link)
		log_line("cannot count system calls: %m");
}

bool bpf_core_sees_every_syscall(struct bpf_core *core)
{
	return core->bpf->links.profd_syscall && !bpf_core_settings(core)->syscall_window.weight;
}

int bpf_core_watch_cgroup(struct bpf_core *core, uint64_t cgroup, unsigned consumer, bool watch)
{
	int map = bpf_map__fd(core->bpf->maps.cgroups);
	uint64_t consumers = 0, bit = UINT64_C(1) << consumer;

	bpf_map_lookup_elem(map, &cgroup, &consumers);
	consumers = watch ? consumers | bit : consumers & ~bit;
	return consumers ? bpf_map_update_elem(map, &cgroup, &consumers, BPF_ANY)
			 : bpf_map_delete_elem(map, &cgroup);
}

int bpf_core_add_target(struct bpf_core *core, uint32_t pid)
{
	return bpf_map_update_elem(bpf_map__fd(core->bpf->maps.targets), &pid, &(uint32_t){ 1 }, BPF_ANY);
}

void bpf_core_clear_targets(struct bpf_core *core)
{
	int map = bpf_map__fd(core->bpf->maps.targets);
	uint32_t pid, next;

	/* Asking for the first key each time would scan the emptied buckets again and again. */
	for (bool more = bpf_map_get_next_key(map, NULL, &next) == 0; more;) {
		pid = next;
		more = bpf_map_get_next_key(map, &pid, &next) == 0;
		bpf_map_delete_elem(map, &pid);
	}
}

const char *bpf_core_describe_address(struct bpf_core *core, uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	int err = bpf_prog_test_run_opts(bpf_program__fd(core->bpf->progs.profd_name), &run);

	return err || run.retval ? "" : core->bpf->bss->kernel_name;
}

int bpf_core_sweep(struct bpf_core *core, uint32_t tid, struct buf *out)
{
	if (!tid)
		return bpf_iterate(core->bpf->links.profd_sweep, out);

	union bpf_iter_link_info which = { .task.tid = tid };
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &which, .link_info_len = sizeof(which));
	struct bpf_link *link = bpf_program__attach_iter(core->bpf->progs.profd_sweep, &options);
	int err = link ? bpf_iterate(link, out) : last_error();

	bpf_link__destroy(link);
	return err;
}

int bpf_iterate(const struct bpf_link *link, struct buf *out)
{
	AUTO_FD int iterator = bpf_iter_create(bpf_link__fd(link));
	int err = iterator < 0 ? iterator : -EAGAIN;

	/* An iterator returns EAGAIN after a million tasks without output. */
	while (err == -EAGAIN)
		err = io_read_all(iterator, SIZE_MAX - 1, out);
	return err;
}
