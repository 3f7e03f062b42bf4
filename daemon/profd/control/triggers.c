#include "daemon/profd/control/triggers.h"

#include "daemon/profd/control/daemon.h"
#include "daemon/profd/control/requests.h"
#include "daemon/profd/control/trigger_conditions.h"
#include "daemon/profd/kernel/features.h"
#include "daemon/profd/method/methods.h"
#include "daemon/protocol/control.h"
#include "daemon/protocol/extract.h"
#include "lib/filter/match.h"

#include <stdio.h>
#include <unistd.h>

/* Over less than this, CPU time is too coarse for a rate. */
#define MIN_CHECK_INTERVAL (900 * MILLISECOND)

/* The process that is furthest beyond one trigger's conditions. */
struct offender {
	uint32_t pid;
	uint32_t target; /* of the session: itself, or its parent if it was killed */
	struct breach breach;
	char comm[COMM_SIZE];
};

struct triggers {
	struct map processes;	/* a struct watched for each, by a hash of its identity */
	struct map quiet_until; /* by a hash of the trigger's name, so that it outlasts a reload */
	uint64_t last_check;
};

struct triggers *triggers_new(void)
{
	return NEW(struct triggers);
}

void triggers_start_over(struct triggers *triggers)
{
	MAP_EACH(entry, &triggers->processes)
		free(entry->pointer);
	map_done(&triggers->processes);
	triggers->last_check = 0;
}

void triggers_free(struct triggers *triggers)
{
	if (!triggers)
		return;
	triggers_start_over(triggers);
	map_done(&triggers->quiet_until);
	free(triggers);
}

/* Returns false if its events do not fit. */
static bool describe_session(const struct trigger *trigger, struct attach_request *attach)
{
	AUTO(free) char *events = trigger->events ? str_dup(trigger->events) : NULL;
	size_t count = 0;

	attach->frequency = trigger->frequency;
	str_copy(attach->name, sizeof(attach->name), trigger->name);
	for (char *rest = events; rest;)
		if (count == MAX_EVENTS ||
		    !str_copy(attach->events[count++], EVENT_SIZE, str_trim(strsep(&rest, ","))))
			return false;
	return true;
}

int triggers_check(const struct config *config, struct error *error)
{
	VEC_EACH(trigger, &config->triggers) {
		AUTO(free) struct attach_request *attach = NEW(struct attach_request);
		struct error cause = { "its events are too many or too long; leave some out" };

		if (!describe_session(trigger, attach) || sessions_check_name(trigger->name, &cause) ||
		    methods_plan(attach, &(struct method_plan){ 0 }, &cause) ||
		    kernel_check_frequency(trigger->frequency, &cause))
			return error_set(error, -EINVAL, "[trigger %s]: %s", trigger->name, cause.text);
	}
	return 0;
}

static bool matches(const struct trigger *trigger, const struct process *process)
{
	struct task task = { .comm = process->comm,
			     .cgroup = process->cgroup->path,
			     .unit = process->cgroup->unit,
			     .container = process->cgroup->container,
			     .pod = process->cgroup->pod.name,
			     .pod_namespace = process->cgroup->pod.pod_namespace,
			     .container_name = process->cgroup->pod.container_name };
	struct filter filter = {
		.comms = { (const char **)trigger->comms.at, trigger->comms.len, 0 },
		.units = { (const char **)trigger->units.at, trigger->units.len, 0 },
		.cgroups = { (const char **)trigger->cgroups.at, trigger->cgroups.len, 0 },
		.containers = { (const char **)trigger->containers.at, trigger->containers.len, 0 },
		.pods = { (const char **)trigger->pods.at, trigger->pods.len, 0 },
		.namespaces = { (const char **)trigger->namespaces.at, trigger->namespaces.len, 0 },
	};

	return match_labels(&filter, &task);
}

/* The counts of a paused thread stand still, which is not a fall. */
static bool is_paused(const struct daemon *daemon, const struct process *process)
{
	const struct thread *thread;

	LIST_FOREACH(thread, &process->threads, link)
		if (thread->paused)
			return true;
	return process->paused || collector_consumers(daemon->collector)->all_paused;
}

/* The processes of a cgroup share its throttling and pressure, so the one that wants most CPU stands for it.
 */
static bool is_worse(const struct breach *a, const struct breach *b)
{
	bool is_shared = a->condition == b->condition && a->condition >= CONDITION_THROTTLED &&
			 a->condition <= CONDITION_IO_PRESSURE;

	if (is_shared && b->excess && a->excess == b->excess)
		return a->demand > b->demand;
	return a->excess > b->excess;
}

static void check_process(struct daemon *daemon, const struct process *process, uint64_t now,
			  struct offender *offenders)
{
	struct triggers *triggers = daemon->triggers;
	struct process_identity identity = { process->identity.pid, process->identity.process_start };
	uint64_t key = hash_bytes(&identity, sizeof(identity));
	struct watched *watched = map_get_ptr(&triggers->processes, key);

	if (!watched)
		map_put_ptr(&triggers->processes, key, watched = watched_new(daemon->config.triggers.len));
	watched_measure(watched, process, triggers->last_check, now);
	for (size_t i = 0; triggers->last_check && i < daemon->config.triggers.len; i++) {
		const struct trigger *trigger = &daemon->config.triggers.at[i];

		if (!matches(trigger, process)) {
			watched_skip(watched, i);
			continue;
		}
		if (is_paused(daemon, process))
			watched_forget_usual(watched, i);

		struct breach breach = watched_judge(watched, i, trigger);

		if (!is_worse(&breach, &offenders[i].breach))
			continue;
		offenders[i] = (struct offender){ identity.pid,
						  process->is_oom_killed ? process->identity.parent_pid
									 : identity.pid,
						  breach, "" };
		str_copy(offenders[i].comm, sizeof(offenders[i].comm), process->comm);
	}
}

static void fire(struct daemon *daemon, const struct trigger *trigger, const struct offender *offender,
		 uint64_t now)
{
	AUTO(free) struct control_request *request = NEW(struct control_request);
	uint64_t key = hash_bytes(trigger->name, strlen(trigger->name)), wall = clock_wall();
	struct session *session;
	struct error error;

	if (now < map_get(&daemon->triggers->quiet_until, key))
		return;
	map_put(&daemon->triggers->quiet_until, key, now + trigger->duration_ns + trigger->cool_down_ns);
	snprintf(request->who, sizeof(request->who), "trigger %s", trigger->name);
	request->op = CONTROL_ATTACH;
	request->duration_ns = trigger->duration_ns;
	request->attach.pids[request->attach.pid_count++] = offender->target;
	request->attach.since_wall_ns = trigger->lead_up_ns ? wall - MIN(wall - 1, trigger->lead_up_ns) : 0;
	describe_session(trigger, &request->attach);

	AUTO(free) char *breach = breach_describe(&offender->breach);
	AUTO(free) char *cause = str_format("%s (%u) %s", offender->comm, offender->pid, breach);

	if (requests_attach(daemon, request, &session, &error)) {
		log_line("%s: %s, but no session started: %s", request->who, cause, error.text);
		return;
	}
	daemon->triggered_sessions++;
	recorder_add_notice(session->recorder, "Started by %s: %s.", request->who, cause);
	log_line("%s: attach %s, because %s", request->who, session->row.id, cause);
}

static bool forget_if_gone(void *pointer, void *now)
{
	bool is_gone = watched_last_seen(pointer) != *(uint64_t *)now;

	if (is_gone)
		free(pointer);
	return is_gone;
}

void triggers_tick(struct daemon *daemon, uint64_t now)
{
	struct triggers *triggers = daemon->triggers;
	struct offender offenders[MAX_TRIGGERS] = { 0 };
	struct process *process;
	struct departed *departed;
	uint32_t self = getpid();

	if (!daemon->config.triggers.len || !daemon->history ||
	    now < triggers->last_check + MIN_CHECK_INTERVAL)
		return;
	collector_refresh(daemon->collector, now);
	/* A session makes profd and its helpers work, so one on them would keep itself going. */
	TAILQ_FOREACH(process, &collector_tasks(daemon->collector)->present, link)
		if ((process_consumers(process) & consumer_bit(ALWAYS_ON) || process->is_oom_killed) &&
		    process->identity.pid != self && process->identity.parent_pid != self &&
		    !str_starts(process->comm, "profd-"))
			check_process(daemon, process, now, offenders);
	STAILQ_FOREACH(departed, &collector_tasks(daemon->collector)->departed, link) {
		if (!departed->is_oom_killed)
			continue;

		struct process gone = departed_as_process(departed);

		check_process(daemon, &gone, now, offenders);
	}
	map_remove_if(&triggers->processes, forget_if_gone, &now);
	triggers->last_check = now;
	for (size_t i = 0; i < daemon->config.triggers.len; i++)
		if (offenders[i].breach.excess > 0)
			fire(daemon, &daemon->config.triggers.at[i], &offenders[i], now);
}
