#include "daemon/profd/control/requests.h"

#include "daemon/profd/control/audit.h"
#include "daemon/profd/control/push_position.h"
#include "daemon/profd/control/pushing.h"
#include "daemon/profd/control/status.h"
#include "daemon/profd/control/storage.h"
#include "daemon/profd/session/user_limits.h"
#include "daemon/protocol/session_rows.h"
#include "lib/base/io.h"

#include <fcntl.h>
#include <unistd.h>

#define NOT_YET 1
/* How long a query waits for names, before history is handed over without them. */
#define NAME_WAIT (25 * SECOND)

/* One request, from its arrival until it is answered. */
struct call {
	struct daemon *daemon;
	enum control_op op;
	int reply_fd;
	struct buf rows;
	int file; /* to send along, and then to close; or negative */
	struct error error;

	/* For one that waits */
	char session[SESSION_NAME_SIZE];
	uint64_t time, give_up_at;
	bool awaits_cut; /* of history, whose time it will take */
};

struct requests {
	struct daemon *daemon;
	VEC(struct call) waiting;
};

static void add_session_row(struct call *call, struct session *session)
{
	buf_add(&call->rows, sessions_row(&call->daemon->sessions, session), sizeof(struct session_row));
}

static int find_session(struct call *call, const struct control_request *request, struct session **ret)
{
	collector_drain(call->daemon->collector);
	return sessions_find(&call->daemon->sessions, request->session, ASKER_OF(request), ret, &call->error);
}

static int get_status(struct call *call, const struct control_request *request)
{
	collector_drain(call->daemon->collector);
	status_add_rows(call->daemon, request->tracer, &call->rows);
	return 0;
}

static int get_processes(struct call *call, const struct control_request *request)
{
	collector_refresh(call->daemon->collector, collector_sync(call->daemon->collector));
	status_add_process_rows(call->daemon, request->tracer, &call->rows);
	return 0;
}

static int get_sessions(struct call *call, const struct control_request *request)
{
	collector_drain(call->daemon->collector);
	VEC_EACH(session, &call->daemon->sessions.all)
		if (session_is_visible(*session, request->tracer))
			add_session_row(call, *session);
	return 0;
}

static int get_session(struct call *call, const struct control_request *request)
{
	struct session *session;
	int err = find_session(call, request, &session);

	if (!err)
		add_session_row(call, session);
	return err;
}

int requests_attach(struct daemon *daemon, const struct control_request *request, struct session **ret,
		    struct error *error)
{
	const struct attach_request *attach = &request->attach;

	if (attach->since_wall_ns && (!daemon->history || attach->kind == TARGET_COMMAND))
		return error_set(error, -EINVAL, "%s has no history; leave out --since",
				 daemon->history ? "a new command" : "a private daemon");

	int err = user_limits_check(&daemon->sessions, request, error)
			  ?: sessions_attach(&daemon->sessions, request, ret, error);

	if (err)
		return err;
	pauses_add_session(&daemon->pauses, *ret, request);
	if (attach->since_wall_ns) {
		recorder_add_mark((*ret)->recorder, (struct mark){ 0, "attach", request->who });
		lead_ups_begin(daemon->lead_ups, *ret, attach);
	}
	return 0;
}

static int attach(struct call *call, const struct control_request *request)
{
	struct session *session;
	int err = requests_attach(call->daemon, request, &session, &call->error);

	if (err)
		return err;
	str_copy(call->session, sizeof(call->session), session->row.id);
	return NOT_YET;
}

static int finish_attach(struct call *call)
{
	struct sessions *sessions = &call->daemon->sessions;
	struct session *session;
	int result = sessions_find(sessions, call->session, DAEMON_ITSELF, &session, &call->error)
			     ?: sessions_await_start(sessions, session, &call->error);

	if (!result && session->awaits_lead_up)
		return NOT_YET;
	if (!result)
		add_session_row(call, session);
	return result > 0 ? NOT_YET : result;
}

/* For CONTROL_DETACH and CONTROL_OPEN. It is kept by its id, because it may be removed meanwhile. */
static int await_session(struct call *call, const struct control_request *request)
{
	struct session *session;
	int err = find_session(call, request, &session);

	if (err)
		return err;
	str_copy(call->session, sizeof(call->session), session->row.id);
	if (call->op == CONTROL_DETACH)
		sessions_close(&call->daemon->sessions, session, ENDING_DETACHED);
	else if (session->state == SESSION_RECORDING)
		call->time = collector_sync(call->daemon->collector);
	return NOT_YET;
}

static int finish_session(struct call *call)
{
	struct sessions *sessions = &call->daemon->sessions;
	struct session *session;
	struct file_row row;
	int err = sessions_find(sessions, call->session, DAEMON_ITSELF, &session, &call->error);

	if (err)
		return err;
	if (call->op == CONTROL_DETACH) {
		if (session->state != SESSION_STORED)
			return NOT_YET;
		add_session_row(call, session);
		return 0;
	}
	if (!sessions_snapshot(sessions, session, call->time, &row))
		return NOT_YET;

	int fd = store_open(call->daemon->store, call->session, session->fd, &call->error);

	if (fd < 0)
		return fd;
	call->file = fd;
	buf_add(&call->rows, &row, sizeof(row));
	return 0;
}

static int remove_session(struct call *call, const struct control_request *request)
{
	struct session *session;
	int err = find_session(call, request, &session);

	if (err)
		return err;
	add_session_row(call, session);
	str_copy(call->session, sizeof(call->session), session->row.id);
	return sessions_remove(&call->daemon->sessions, session, &call->error);
}

static int mark(struct call *call, const struct control_request *request)
{
	struct daemon *daemon = call->daemon;
	struct session *only = NULL;

	if (!*request->text || strlen(request->text) >= MARK_SIZE)
		return error_set(&call->error, -EINVAL, "a mark needs a text of 1 to %d bytes",
				 MARK_SIZE - 1);

	struct mark new_mark = { collector_sync(daemon->collector), request->text, request->who };
	int err = *request->session ? sessions_find_recording(&daemon->sessions, request->session,
							      ASKER_OF(request), &only, &call->error)
				    : 0;

	if (err)
		return err;

	struct error why;

	err = !only && !request->tracer && daemon->history ? history_add_mark(daemon->history, new_mark, &why)
							   : 0;
	VEC_EACH(session, &daemon->sessions.live) {
		if ((*session)->state == SESSION_RECORDING &&
		    (only ? *session == only : session_shares_owner(*session, request->tracer))) {
			recorder_add_mark((*session)->recorder, new_mark);
			add_session_row(call, *session);
		}
	}
	if (request->tracer && !call->rows.len)
		return error_set(
			&call->error, -ENOENT,
			"your marks go only into your own live sessions, and you have none; start one with 'profctl attach'");
	if (err && !call->rows.len)
		return error_set(&call->error, err, "the mark was not kept: %s", why.text);
	return 0;
}

static int pause_or_resume(struct call *call, const struct control_request *request)
{
	struct history *history = call->daemon->history;
	bool is_for_history = history && call->op == CONTROL_PAUSE && !*request->session && !request->tracer;
	int err = is_for_history ? history_admit_pause(history, request->who, &call->error) : 0;

	return err ?: pauses_change(&call->daemon->pauses, request, &call->error) ?: get_status(call, request);
}

static int list_history(struct call *call)
{
	call->file = history_list(call->daemon->history, call->time, &call->rows);
	if (call->file < 0)
		return error_set(&call->error, -EIO, "cannot open history's folder: %s",
				 strerror(-call->file));
	return 0;
}

static int await_history(struct call *call, const struct control_request *request)
{
	if (!call->daemon->history)
		return error_set(
			&call->error, -ENOENT,
			"a private daemon keeps no history; start one with 'sudo systemctl start profd'");
	call->time = collector_sync(call->daemon->collector);
	call->awaits_cut = !history_admit_query(call->daemon->history, call->time);
	if (call->awaits_cut && request->duration_ns == HISTORY_NO_WAIT)
		return list_history(call);
	if (!request->duration_ns)
		history_demand_lines(call->daemon->history, call->time);
	call->give_up_at = call->time + MIN(request->duration_ns ?: NAME_WAIT, NAME_WAIT);
	return NOT_YET;
}

static int finish_history(struct call *call)
{
	if (call->awaits_cut) {
		uint64_t cut = history_last_cut(call->daemon->history);

		if (cut < call->time)
			return NOT_YET;
		call->give_up_at += cut - call->time;
		call->time = cut;
		call->awaits_cut = false;
	}
	return history_settle(call->daemon->history, call->time, call->give_up_at) ? list_history(call)
										   : NOT_YET;
}

static int get_accounts(struct call *call, const struct control_request *request)
{
	struct collector *collector = call->daemon->collector;

	(void)request;
	collector_refresh(collector, collector_sync(collector));
	collector_add_account_rows(collector, &call->rows);
	return 0;
}

static int get_cgroups(struct call *call, const struct control_request *request)
{
	(void)request;
	cgroups_add_rows(collector_cgroups(call->daemon->collector), &call->rows);
	return 0;
}

static int take_push_news(struct call *call, const struct control_request *request)
{
	uint64_t before = call->daemon->pushed.until_boot_ns;

	pushing_add_news(&call->daemon->pushed, &request->pushed);
	if (call->daemon->pushed.until_boot_ns != before)
		push_position_save(call->daemon);
	buf_add(&call->rows, &call->daemon->pushed, sizeof(call->daemon->pushed));
	return 0;
}

/* Each returns 0, a negative errno, or NOT_YET to have `finish` tried until it returns something else. */
static const struct {
	int (*begin)(struct call *call, const struct control_request *request);
	int (*finish)(struct call *call);
	bool serves_users; /* it keeps to the request's tracer. For history, the server does that */
} handlers[CONTROL_OP_COUNT] = {
	[CONTROL_STATUS] = { get_status, NULL, true },
	[CONTROL_PROCESSES] = { get_processes, NULL, true },
	[CONTROL_SESSIONS] = { get_sessions, NULL, true },
	[CONTROL_SESSION] = { get_session, NULL, true },
	[CONTROL_ATTACH] = { attach, finish_attach, true },
	[CONTROL_DETACH] = { await_session, finish_session, true },
	[CONTROL_REMOVE] = { remove_session, NULL, true },
	[CONTROL_MARK] = { mark, NULL, true },
	[CONTROL_PAUSE] = { pause_or_resume, NULL, true },
	[CONTROL_RESUME] = { pause_or_resume, NULL, true },
	[CONTROL_OPEN] = { await_session, finish_session, true },
	[CONTROL_HISTORY] = { await_history, finish_history, true },
	[CONTROL_CGROUPS] = { get_cgroups, NULL, false },
	[CONTROL_ACCOUNTS] = { get_accounts, NULL, false },
	[CONTROL_PUSHED] = { take_push_news, NULL, false },
};

static void answer(struct call *call, int err)
{
	AUTO_FD int rows = err ? -1 : io_memory_file("rows", call->rows.data, call->rows.len);
	int fds[] = { rows, call->file };

	if (!err && rows < 0)
		err = error_set(&call->error, -EIO, "cannot send the answer: %s", strerror(-rows));

	struct control_reply reply = { .err = err };

	str_copy(reply.error.text, sizeof(reply.error.text), err ? call->error.text : "");
	/* The socket is the server's choice, and must not be able to block us. */
	if (fcntl(call->reply_fd, F_SETFL, O_NONBLOCK) == 0)
		message_send(call->reply_fd, &reply, sizeof(reply), fds, err ? 0 : 1 + (call->file >= 0));
	fd_close(&call->file);
	close(call->reply_fd);
	buf_done(&call->rows);
}

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static bool make_safe(struct control_request *request)
{
	struct attach_request *targets = &request->attach;

	TERMINATE(request->who);
	TERMINATE(request->session);
	TERMINATE(request->text);
	TERMINATE(request->pushed.problem);
	TERMINATE(request->pushed.warning);
	TERMINATE(targets->name);
	for (size_t i = 0; i < MAX_TARGETS; i++)
		TERMINATE(targets->names[i]);
	for (size_t i = 0; i < MAX_EVENTS; i++) {
		TERMINATE(targets->events[i]);
		TERMINATE(targets->counted[i]);
	}
	for (size_t i = 0; i < MAX_PATTERNS; i++) {
		TERMINATE(targets->traced[i]);
		TERMINATE(targets->within[i]);
	}
	return request->op < CONTROL_OP_COUNT && targets->pid_count <= MAX_TARGETS &&
	       targets->name_count <= MAX_TARGETS;
}

void requests_handle(struct requests *requests, struct control_request *request, int reply_fd)
{
	struct call call = {
		.daemon = requests->daemon, .op = request->op, .reply_fd = reply_fd, .file = -1
	};

	storage_check(requests->daemon);

	bool is_sound = make_safe(request) && (!request->tracer || handlers[call.op].serves_users);
	int result = is_sound ? handlers[call.op].begin(&call, request)
			      : error_set(&call.error, -EINVAL, "the request is malformed");

	if (is_sound && !call.daemon->config.private)
		audit_request(request, call.session, result < 0 ? call.error.text : NULL);
	if (result == NOT_YET)
		vec_push(&requests->waiting, call);
	else
		answer(&call, result);
}

void requests_advance(struct requests *requests)
{
	size_t kept = 0;

	VEC_EACH(call, &requests->waiting) {
		int result = handlers[call->op].finish(call);

		if (result == NOT_YET)
			requests->waiting.at[kept++] = *call;
		else
			answer(call, result);
	}
	requests->waiting.len = kept;
}

struct requests *requests_new(struct daemon *daemon)
{
	struct requests *requests = NEW(struct requests);

	requests->daemon = daemon;
	return requests;
}

void requests_free(struct requests *requests)
{
	if (!requests)
		return;
	VEC_EACH(call, &requests->waiting)
		answer(call, error_set(&call->error, -ESHUTDOWN,
				       "the daemon is stopping; try again once it is back"));
	vec_done(&requests->waiting);
	free(requests);
}
