#include "daemon/profd/session/user_limits.h"

#include "daemon/profd/method/methods.h"
#include "daemon/protocol/user_limits.h"
#include "lib/profile/tracer.h"

struct tally {
	size_t live, kept;
	uint64_t bytes, records_per_second;
};

/* For one user, or with 0 for all of them. */
static struct tally tally_sessions(const struct sessions *sessions, uint32_t user)
{
	struct tally tally = { 0 };

	VEC_EACH(slot, &sessions->all) {
		const struct session *session = *slot;

		if (!session->row.tracer || (user && tracer_user(session->row.tracer) != user))
			continue;
		tally.kept++;
		tally.live += session->state != SESSION_STORED;
		tally.bytes += session_bytes(session);
		tally.records_per_second +=
			session->state == SESSION_RECORDING ? session->records_per_second : 0;
	}
	return tally;
}

static int check_rates(const struct attach_request *attach, struct error *error)
{
	struct method_plan plan;
	int err = methods_plan(attach, &plan, error);

	if (err)
		return err;
	if (attach->kind != TARGET_PROCESSES && attach->kind != TARGET_COMMAND)
		return error_set(error, -EPERM,
				 "the group " USER_GROUP
				 " may not profile the machine, a cgroup or a unit; name your processes");
	if (attach->frequency > USER_MAX_FREQUENCY)
		return error_set(error, -EPERM,
				 "the group " USER_GROUP " may sample at up to %d Hz; lower -F",
				 USER_MAX_FREQUENCY);
	for (const struct method_choice *choice = plan.choices; choice < plan.choices + plan.count; choice++)
		if (choice->period < method_least_shared_period(choice))
			return error_set(
				error, -EPERM,
				"the group " USER_GROUP
				" may not sample %s more often than by default; leave off the period",
				choice->event);
	return 0;
}

static int check_share(const struct sessions *sessions, uint32_t user, struct error *error)
{
	struct tally own = tally_sessions(sessions, user), all = tally_sessions(sessions, 0);

	if (own.live >= USER_MAX_LIVE_SESSIONS)
		return error_set(
			error, -EUSERS,
			"you have %d live sessions, which is the limit for one user; end one with 'profctl detach'",
			USER_MAX_LIVE_SESSIONS);
	if (own.kept >= USER_MAX_KEPT_SESSIONS || own.bytes >= sessions->max_user_bytes)
		return error_set(error, -EUSERS,
				 "you keep %zu sessions in %" PRIu64
				 " KiB, and the limits for one user are %d and %" PRIu64
				 " KiB; delete some with 'profctl rm'",
				 own.kept, own.bytes / KIB, USER_MAX_KEPT_SESSIONS,
				 sessions->max_user_bytes / KIB);
	if (all.live >= MAX_SESSIONS / 2 || all.kept >= MAX_KEPT_SESSIONS / 2 ||
	    all.bytes >= sessions->max_bytes / 2)
		return error_set(
			error, -EUSERS,
			"users have half of profd's room for sessions, which is their limit; try later, or ask the administrator");
	return 0;
}

int user_limits_check(const struct sessions *sessions, const struct control_request *request,
		      struct error *error)
{
	if (!request->tracer)
		return 0;
	return check_rates(&request->attach, error)
		       ?: check_share(sessions, tracer_user(request->tracer), error);
}

static void measure_rate(struct sessions *sessions, struct session *session, uint64_t now)
{
	uint64_t records = collector_consumers(sessions->collector)->records[session->consumer];
	uint64_t elapsed = now - MIN(now, MAX(session->records_at, session->opened_at));

	if (elapsed < SECOND / 2)
		return;
	session->records_per_second = (records - session->records) * SECOND / elapsed;
	session->records = records;
	session->records_at = now;
}

/* Adds a notice if it is over a limit. */
static bool is_over(const struct sessions *sessions, struct session *session)
{
	struct tally own = tally_sessions(sessions, tracer_user(session->row.tracer));

	if (own.bytes > sessions->max_user_bytes)
		recorder_add_notice(session->recorder,
				    "This session was ended early, because your sessions passed %" PRIu64
				    " KiB, the limit for one user. Delete some with 'profctl rm'.",
				    sessions->max_user_bytes / KIB);
	else if (tally_sessions(sessions, 0).bytes > sessions->max_bytes / 2)
		recorder_add_notice(
			session->recorder,
			"This session was ended early, because users have half of profd's room for sessions, which is their limit. Ask the administrator.");
	else if (own.records_per_second > USER_MAX_RECORDS_PER_SECOND &&
		 session->records_per_second > USER_MAX_RECORDS_PER_SECOND / USER_MAX_LIVE_SESSIONS)
		recorder_add_notice(
			session->recorder,
			"This session was ended early, because it passed %d events a second, the limit for one user. Trace or record less.",
			USER_MAX_RECORDS_PER_SECOND);
	else
		return false;
	return true;
}

void user_limits_enforce(struct sessions *sessions, uint64_t now)
{
	VEC_EACH(slot, &sessions->live) {
		struct session *session = *slot;

		if (session->state != SESSION_RECORDING || !session->row.tracer)
			continue;
		measure_rate(sessions, session, now);
		if (is_over(sessions, session))
			sessions_close(sessions, session, ENDING_INTERRUPTED);
	}
}

bool user_limits_shed(struct sessions *sessions, uint64_t records_per_second)
{
	struct session *heaviest = NULL;

	if (tally_sessions(sessions, 0).records_per_second <= records_per_second / 4)
		return false;
	VEC_EACH(slot, &sessions->live)
		if ((*slot)->state == SESSION_RECORDING &&
		    (*slot)->records_per_second > (heaviest ? heaviest->records_per_second : 0))
			heaviest = *slot;
	if (!heaviest)
		return false;
	recorder_add_notice(
		heaviest->recorder,
		"This session was ended early, because it overloaded profd, which others share. Lower -F, or record less.");
	sessions_close(sessions, heaviest, ENDING_INTERRUPTED);
	return true;
}
