/* profd's entry point. It starts the parts of struct daemon in order, runs the event loop, and stops them. */
#include "daemon/profd/control/always_on.h"
#include "daemon/profd/control/daemon.h"
#include "daemon/profd/control/pushing.h"
#include "daemon/profd/control/reload.h"
#include "daemon/profd/control/requests.h"
#include "daemon/profd/control/server.h"
#include "daemon/profd/control/storage.h"
#include "daemon/profd/control/triggers.h"
#include "daemon/profd/kernel/features.h"
#include "daemon/profd/kernel/user_reads.h"
#include "daemon/profd/session/user_limits.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define EXIT_USAGE 2
#define BUSY_TICK SECOND
#define IDLE_TICK (2 * SECOND)
#define STOP_NAME_WAIT (3 * SECOND)
#ifndef CPUS_PER_READER /* the sanitizers' builds have 1 */
#define CPUS_PER_READER 16
#endif

#define STACKS_OFF "user stacks are not copied, so samples have only their innermost frame, because "

static void prepare_process(void)
{
	struct rlimit files;

	/* A core dump would hold other programs' stacks. */
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	setpriority(PRIO_PROCESS, 0, URGENT_NICE);
	mallopt(M_ARENA_MAX, 1);
	/* Each mapped file is held open. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static void size_rings(const struct config *config, struct bpf_core_options *ret)
{
	unsigned cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);

	ret->ring_count = config->readers ?: MIN((cpus + CPUS_PER_READER - 1) / CPUS_PER_READER, MAX_RINGS);
	ret->cpus_per_ring = (cpus + ret->ring_count - 1) / ret->ring_count;
	ret->ring_size = config->ring_size ?: 8 * MIB;
	while (!config->ring_size && ret->ring_size < MIN(4 * MIB * ret->cpus_per_ring, 32 * MIB))
		ret->ring_size *= 2;
}

/* NULL if stacks may be copied. */
static const char *reason_not_to_copy_stacks(const struct config *config)
{
	if (config->copy_stacks == COPY_STACKS_NO)
		return STACKS_OFF "copy-stacks is 'no'";
	if (config->copy_stacks == COPY_STACKS_AUTO && !user_reads_are_safe(config->verbose))
		return STACKS_OFF
			"that may freeze this kernel; upgrade it, or set copy-stacks to 'yes' if it has the fix";
	return NULL;
}

static int start_collector(struct daemon *d, struct error *error)
{
	const char *reason = reason_not_to_copy_stacks(&d->config);
	struct collector_options options = {
		.bpf = { .read_user_memory = !reason,
			 .reads_labels = d->config.labels,
			 .verbose = d->config.verbose },
		.symbol_path = (const char *const *)d->config.symbol_path.at,
		.host_name = d->config.host_name,
	};

	size_rings(&d->config, &options.bpf);

	int err = collector_new(&options, &d->collector, error);

	if (!err)
		d->warning = reason ?: cgroups_problem(collector_tasks(d->collector)->cgroups) ?: collector_kernel_symbols_problem(d->collector) ?: "";
	return err;
}

static void on_tick(void *context)
{
	struct daemon *d = context;

	storage_check(d);
	if (storage_needs_restart(d)) {
		log_line(
			"the state folder has been deleted, and only systemd can make it again; exiting to be restarted");
		loop_exit(1);
	}

	uint64_t now = collector_tick(d->collector);

	syscall_counter_tick(&d->syscall_counter, now ?: clock_now());
	/* A stall can silence the whole machine, and triggers must still see it. */
	if (!now)
		triggers_tick(d, clock_now());
	/* profd's own counts are not worth waking the disk for. They go with the next full sweep. */
	if (!now)
		return;
	budget_tick(&d->budget, d->collector, d->config.cpu_budget, now);
	collector_read_cgroups(d->collector, now);
	user_limits_enforce(&d->sessions, now);
	if (d->budget.is_overloaded && user_limits_shed(&d->sessions, d->budget.records_per_second))
		d->budget.strained_ticks = d->budget.losing_ticks = 0;
	sessions_tick(&d->sessions, now);
	if (d->history)
		history_tick(d->history, now);
	triggers_tick(d, now);
	pauses_prune(&d->pauses);
	collector_expire(d->collector, now);
	malloc_trim(0);
}

/* Any event may be the one that another part was waiting for, so each gets a chance to advance. */
static void after_each_event(void *context)
{
	struct daemon *d = context;

	stalls_check(&d->stalls);
	if (d->history) {
		history_advance(d->history);
		lead_ups_advance(d->lead_ups);
	}
	sessions_advance(&d->sessions);
	syscall_counter_set(&d->syscall_counter, d->config.count_syscalls,
			    sessions_count_syscalls(&d->sessions));
	requests_advance(d->requests);
	collector_advance(d->collector);

	bool is_busy = d->sessions.live.len || syscall_counter_may_switch(&d->syscall_counter);

	watch_fire_by(&d->tick, clock_now() + (is_busy ? BUSY_TICK : IDLE_TICK));
	if (d->sessions.stopping && !d->sessions.live.len &&
	    (!d->history || history_settle(d->history, d->stopped_at, d->stopped_at + STOP_NAME_WAIT)))
		loop_exit(0);
}

static void on_stop(void *context)
{
	struct daemon *d = context;

	sd_notify(0, "STOPPING=1");
	watch_done(&d->parent);
	sessions_stop(&d->sessions);
	d->stopped_at = d->stopped_at ?: collector_sync(d->collector);
}

static int daemon_start(struct daemon *d, int argc, char **argv, struct error *error)
{
	AUTO(free) struct push_setup *push = NULL;

	loop_on_stop_signals(d->signals, on_stop, d);
	if (!d->config.private)
		d->reload = reload_new(d, argc, argv);
	d->triggers = triggers_new();
	d->disk = d->config.private ? NULL : disk_new();

	int err = listeners_prepare(&d->listeners, &d->config, error)
			  ?: pushing_prepare(&d->config, &push, error);

	err = err ?: triggers_check(&d->config, error);
	err = err ?: kernel_check(error);
	err = err ?: listeners_open(&d->listeners, &d->config, error);
	err = err ?: store_new(d->config.state_dir, d->disk, &d->store, error);
	err = err ?: start_collector(d, error);
	if (err)
		return err;
	if (d->listeners.users >= 0)
		files_share(collector_tasks(d->collector)->files);
	sessions_init(&d->sessions, d->collector, d->store);
	d->sessions.max_bytes = d->config.sessions_size;
	d->sessions.max_user_bytes = d->config.user_sessions_size;
	pauses_init(&d->pauses, &d->sessions);
	err = d->config.private ? 0 : always_on_start(d, error);
	if (err)
		return err;
	syscall_counter_init(&d->syscall_counter, d->collector, d->config.count_syscalls);
	d->requests = requests_new(d);
	watch_init_timer(&d->tick, on_tick, d);
	watch_init_after_others(&d->after_others, after_each_event, d);
	watch_fire_by(&d->tick, 0);
	err = push ? server_new_pusher(push, d->requests, &d->pusher, error) : 0;
	return err ?: server_new(&d->listeners, d->requests, &d->server, error);
}

static void announce(struct daemon *d)
{
	if (d->config.private) {
		/* profctl waits for this byte, and holds our stdin open for as long as it wants us. */
		watch_init_readable(&d->parent, STDIN_FILENO, on_stop, d);
		if (write(STDOUT_FILENO, "\n", 1) != 1)
			loop_exit(1);
		return;
	}
	sd_notify(0, "READY=1");
	log_line("ready on %s%s%s", d->config.socket, *d->listeners.url ? " and " : "", d->listeners.url);
	if (*d->warning)
		log_line("%s", d->warning);
}

static void daemon_stop(struct daemon *d)
{
	struct watch *watches[] = { &d->tick, &d->after_others, &d->signals[0], &d->signals[1], &d->parent };

	for (size_t i = 0; i < ARRAY_LEN(watches); i++)
		watch_done(watches[i]);
	listeners_done(&d->listeners);
	requests_free(d->requests);
	reload_free(d->reload);
	server_free(d->pusher);
	server_free(d->server);
	watch_list_done(&d->watched);
	syscall_counter_done(&d->syscall_counter);
	triggers_free(d->triggers);
	lead_ups_free(d->lead_ups);
	pauses_done(&d->pauses);
	sessions_done(&d->sessions);
	history_free(d->history);
	disk_free(d->disk);
	store_free(d->store, d->config.private);
	collector_free(d->collector);
}

/* Returns the exit status. */
static int daemon_run(struct daemon *d, int argc, char **argv)
{
	struct error error;

	d->started = clock_now();
	d->started_wall = clock_wall();
	prepare_process();

	int err = daemon_start(d, argc, argv, &error);

	if (err) {
		daemon_stop(d);
		log_line("%s", error.text);
		return err == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}
	announce(d);

	int status = loop_run();

	daemon_stop(d);
	return status;
}

int main(int argc, char **argv)
{
	static struct daemon daemon;
	struct error error;
	int result = config_read(&daemon.config, argc, argv, &error), status = EXIT_SUCCESS;

	if (result == 0) {
		status = daemon_run(&daemon, argc, argv);
	} else if (result < 0) {
		log_line("%s", error.text);
		status = EXIT_USAGE;
	}
	config_done(&daemon.config);
	return status;
}
