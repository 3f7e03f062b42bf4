#include "daemon/profd/method/requests/exchanges.h"

#include "daemon/profd/method/requests/connections.h"
#include "daemon/profd/method/waits/wait_kinds.h"
#include "lib/base/clock.h"

#define MAX_CONNECTIONS 200000
/* A server that only ever reads, as a collector of logs does, has requests that grow without end. */
#define MAX_OPEN_SPANS 1000000
#define FEW_SPANS 16
/* An answer that pauses for this long has ended. */
#define QUIET_TIME (10 * SECOND)
/* A connection's requests are trusted while fewer than one in this many are seen to overlap. */
#define OVERLAP_TOLERANCE 200
/* A server that closes an idle TLS connection first writes an alert, which is no part of the last answer. */
#define MIN_ALERT_SIZE 24
#define MAX_ALERT_SIZE 85
#define IDLE_BEFORE_ALERT SECOND
/* A read that follows a wake this closely is of what caused the wake. */
#define READ_DELAY (100 * MICROSECOND)

struct exchanges *exchanges_new(struct method *method)
{
	struct exchanges *exchanges = NEW(struct exchanges);

	exchanges->method = method;
	return exchanges;
}

/* Records the connection's request, if it has one with an answer. */
static void finish(struct exchanges *exchanges, struct connection *connection)
{
	struct open_request *open = &connection->open;

	work_stop(connection, connection->answered_at);
	work_uncount(exchanges, connection);
	work_forget_goroutine(exchanges, connection);
	if (connection->answered_at && !connection->is_spoiled && !connection->is_withdrawn &&
	    open->request.time_ns >= exchanges->broken_at)
		request_end(open, exchanges->method->recorder, connection->answered_at);
	if (open->work.cap > FEW_SPANS)
		vec_done(&open->work);
	open->is_open = false;
	connection->answered_at = 0;
}

static bool connection_free(void *pointer, void *exchanges)
{
	struct connection *connection = pointer;

	finish(exchanges, connection);
	open_request_done(&connection->open);
	free(connection);
	return true;
}

void exchanges_free(struct exchanges *exchanges)
{
	if (!exchanges)
		return;
	map_remove_if(&exchanges->connections, connection_free, exchanges);
	MAP_EACH(entry, &exchanges->workers)
		free(entry->pointer);
	map_done(&exchanges->connections);
	map_done(&exchanges->workers);
	map_done(&exchanges->goroutines);
	free(exchanges);
}

/* NULL if there are too many. */
static struct connection *connection_for(const struct act *act, const struct note *note)
{
	struct exchanges *exchanges = act->exchanges;
	struct connection *connection = map_get_ptr(&exchanges->connections, note->values[VALUE_SOCKET]);

	if (!connection && exchanges->connections.len >= MAX_CONNECTIONS) {
		recorder_add_notice(
			exchanges->method->recorder,
			"more than %d connections were in use at once, so the requests of some are missing",
			MAX_CONNECTIONS);
		return NULL;
	}
	if (!connection) {
		connection = NEW(struct connection);
		connection->socket = note->values[VALUE_SOCKET];
		connection->open.connection = ++exchanges->last_connection;
		map_put_ptr(&exchanges->connections, connection->socket, connection);
	}
	connection->last_seen = act->time;
	connection->is_served |=
		note->kind & NOTE_IS_SERVED || note->kind >> NOTE_TYPE_SHIFT == NOTE_ACCEPTED;
	if (connection->is_served && !connection->name) {
		AUTO(free) char *port = str_format(":%u", note->kind & NOTE_PORT);

		connection->name = recorder_request_name(exchanges->method->recorder,
							 note->kind & NOTE_PORT ? port : "unix");
	}
	return connection;
}

/* Where the kernel gave no time, a read that woke its thread tells one. */
static uint64_t arrival_of(const struct act *act)
{
	const struct wake *wake = &act->worker->last_io_wake;

	if (act->arrived)
		return MIN(act->arrived, act->time);
	return wake->running + READ_DELAY >= act->time ? wake->woken : act->time;
}

static void begin(const struct act *act, struct connection *connection)
{
	struct exchanges *exchanges = act->exchanges;
	/* A TLS client sends its first request without waiting for the last message of the handshake. */
	bool may_overlap = connection->is_new && connection->exchanges == 2;
	uint64_t time = act->arrived ? arrival_of(act) : MAX(arrival_of(act), connection->answered_at);

	finish(exchanges, connection);
	request_begin(&connection->open, REQUEST_OF_SOCKET, connection->name,
		      recorder_task(exchanges->method->recorder, thread_info_of(act->thread)), time);
	connection->exchange = ++exchanges->last_exchange;
	connection->exchanges++;
	connection->is_overlapped = connection->had_unread && !may_overlap;
	connection->is_spoiled = connection->is_overlapped;
	connection->had_unread = connection->ends_with_alert = false;
	connection->reader = act->worker->key;
	connection->pid = act->thread->process->identity.pid;
}

static void see_request_bytes(const struct act *act, struct connection *connection, uint64_t goroutine)
{
	bool is_new = !is_unanswered(connection);

	if (is_new)
		begin(act, connection);
	work_settle(act, connection, goroutine);
	work_turn_to(act, connection);
	/* An earlier read only peeked. */
	if (!is_new && act->arrived && act->arrived < connection->open.request.time_ns)
		connection->open.request.time_ns = act->arrived;
	act->worker->has_read = true;
	act->worker->wake_count = 0;
	act->worker->last_io_wake = (struct wake){ 0 };
}

static void count_overlap(const struct act *act, struct connection *connection)
{
	struct recorder *recorder = act->exchanges->method->recorder;

	connection->is_overlapped = false;
	if (connection->is_withdrawn)
		return;
	recorder_add_notice(
		recorder,
		"some requests to %s (%s) overlap on one connection, as with pipelining or HTTP/2, so they cannot be told apart and are left out; mark them with profd_request_begin",
		thread_info_of(act->thread)->task.comm, connection->name);
	connection->is_withdrawn = ++connection->overlaps * OVERLAP_TOLERANCE >= connection->exchanges;
	if (connection->is_withdrawn)
		recorder_withdraw_connection(recorder, connection->open.connection);
}

static void see_answer_begin(const struct act *act, struct connection *connection, const struct note *note)
{
	bool is_open = connection->open.is_open;

	work_settle(act, is_open ? connection : NULL, note->values[VALUE_GOROUTINE]);
	if (!is_open)
		return;
	/* Until now those bytes could have been the rest of a request that was answered early. */
	if (connection->is_overlapped)
		count_overlap(act, connection);
	work_turn_to_answer(act, connection);
	work_uncount(act->exchanges, connection);
	connection->paused_since = connection->answered_at;
	connection->answered_at = act->time;
	connection->had_unread |= note->kind & NOTE_HAS_UNREAD;
	act->worker->wake_count = 0;
}

/* On a busy CPU the reader often runs before the write returns, so the delivery is the better end. */
static void see_written(const struct act *act, const struct note *note)
{
	struct connection *connection = map_get_ptr(&act->exchanges->connections, note->values[VALUE_SOCKET]);
	uint64_t size = note->values[VALUE_SIZE];

	if (!connection || !connection->answered_at || connection->worker != act->worker)
		return;
	connection->ends_with_alert = size >= MIN_ALERT_SIZE && size <= MAX_ALERT_SIZE &&
				      connection->paused_since &&
				      connection->paused_since + IDLE_BEFORE_ALERT < connection->answered_at;
	connection->answered_at = MAX(connection->answered_at, note->values[VALUE_TIME] ?: act->time);
	connection->last_seen = act->time;
}

/* The connection whose request that is, if it is still open. */
static struct connection *find_request(const struct exchanges *exchanges, struct request_ref ref)
{
	struct connection *connection = map_get_ptr(&exchanges->connections, ref.socket);

	return connection && connection->open.is_open && connection->exchange == ref.exchange ? connection
											      : NULL;
}

/* A write to another server, or a connection to it, is for the request that the thread is working for. */
static void see_call(const struct act *act, struct connection *callee, const struct note *note)
{
	bool connects = note->kind >> NOTE_TYPE_SHIFT == NOTE_CONNECTED;
	struct connection *earlier = find_request(act->exchanges, callee->used_for);
	/* An event loop writes only once the connection is made, after other work. */
	struct connection *known = callee->is_unused && !connects ? earlier : NULL;

	work_settle(act, known, note->values[VALUE_GOROUTINE]);
	if (known)
		work_turn_to(act, known);

	struct connection *caller = act->worker->connection;

	callee->is_shared |= callee->awaits_reply && earlier && is_unanswered(earlier) && earlier != caller;
	callee->used_for =
		caller ? (struct request_ref){ caller->socket, caller->exchange } : (struct request_ref){ 0 };
	callee->is_unused = connects;
	callee->awaits_reply = !connects;
}

static void see_reply(const struct act *act, struct connection *callee, uint64_t goroutine)
{
	struct connection *caller = callee->is_shared ? NULL : find_request(act->exchanges, callee->used_for);

	/* Another thread or goroutine may read for all, and pass the replies on. */
	if (caller && !work_is_own(act, caller, goroutine))
		caller = NULL;
	callee->awaits_reply = false;
	work_settle(act, caller, goroutine);
	if (caller)
		work_turn_to(act, caller);
	else if (!goroutine && act->worker->unanswered > 1)
		work_stop(act->worker->connection, act->time);
}

/* A server that forks closes its own copy of a connection that the child goes on with. */
static void see_close(const struct act *act, const struct note *note)
{
	struct exchanges *exchanges = act->exchanges;
	struct connection *connection = map_get_ptr(&exchanges->connections, note->values[VALUE_SOCKET]);

	work_settle(act, NULL, note->values[VALUE_GOROUTINE]);
	if (!connection ||
	    (connection->open.is_open && connection->pid != act->thread->process->identity.pid))
		return;
	if (connection->ends_with_alert && connection->answered_at)
		connection->answered_at = connection->paused_since;
	map_remove(&exchanges->connections, connection->socket);
	connection_free(connection, exchanges);
}

static void see_socket(struct act *act, enum request_note type, const struct note *note)
{
	struct connection *connection = connection_for(act, note);
	uint64_t goroutine = note->values[VALUE_GOROUTINE];

	if (!connection) {
		work_stop(act->worker->connection, act->polled ?: act->time);
	} else if (type == NOTE_ACCEPTED) {
		connection->is_new = true;
		work_settle(act, connection, goroutine);
	} else if (type == NOTE_READ_NOTHING) {
		if (connection->answered_at && connection->worker == act->worker &&
		    goroutine == act->worker->goroutine)
			finish(act->exchanges, connection);
		work_settle(act, NULL, goroutine);
	} else if (type == NOTE_READ) {
		act->arrived = note->values[VALUE_TIME];
		act->sender = note->values[VALUE_SENDER];
		if (connection->is_served)
			see_request_bytes(act, connection, goroutine);
		else
			see_reply(act, connection, goroutine);
	} else if (connection->is_served) {
		see_answer_begin(act, connection, note);
	} else {
		see_call(act, connection, note);
	}
}

/* While a thread is paused its waits are not recorded, so a request that it touches cannot be explained. */
static void see_unrecorded(const struct act *act, enum request_note type, const struct note *note)
{
	struct connection *touched =
		type >= NOTE_ACCEPTED ? map_get_ptr(&act->exchanges->connections, note->values[VALUE_SOCKET])
				      : NULL;

	act->worker->unrecorded_at = act->time;
	work_stop(act->worker->connection, act->time);
	if (!touched)
		return;
	touched->is_spoiled |= type == NOTE_WRITING;
	finish(act->exchanges, touched);
}

/* The open request may have lost its answer, or may go on to take the answer of the next one. */
static void see_missed(const struct act *act, const struct note *note)
{
	struct connection *connection = map_get_ptr(&act->exchanges->connections, note->values[VALUE_SOCKET]);

	if (!connection || !connection->is_served)
		return;
	recorder_add_notice(
		act->exchanges->method->recorder,
		"the kernel skipped some of the server's reads and writes, so their requests are missing");
	connection->is_spoiled = true;
	finish(act->exchanges, connection);
}

static struct worker *worker_for(struct exchanges *exchanges, const struct thread *thread)
{
	struct worker *worker = map_get_ptr(&exchanges->workers, thread->key);

	if (worker)
		return worker;
	worker = NEW(struct worker);
	worker->key = thread->key;
	map_put_ptr(&exchanges->workers, thread->key, worker);
	return worker;
}

void exchanges_see(struct exchanges *exchanges, struct thread *thread, const struct method_record *record)
{
	/* A thread can still be preempted after its exit, and nothing would forget it a second time. */
	if (thread->state != THREAD_LIVE)
		return;

	const struct note *note = &record->note;
	enum request_note type = note->kind >> NOTE_TYPE_SHIFT;
	struct act act = { exchanges, thread, worker_for(exchanges, thread), record->header.time,
			   .polled = type >= NOTE_ACCEPTED ? note->values[VALUE_POLLED] : 0 };

	if (!method_records(exchanges->method, thread))
		see_unrecorded(&act, type, note);
	else if (type == NOTE_OFF_CPU)
		work_see_wake(&act,
			      (struct wake){ note->values[WAIT_WAKER], note->values[WAIT_WOKEN],
					     MAX(note->values[WAIT_UNTIL], note->values[WAIT_WOKEN]) },
			      wait_kind_of(note));
	else if (type == NOTE_GOROUTINE)
		work_see_goroutine(&act, note->values[VALUE_GOROUTINE]);
	else if (type == NOTE_WROTE)
		see_written(&act, note);
	else if (type == NOTE_CLOSING)
		see_close(&act, note);
	else if (type == NOTE_MISSED)
		see_missed(&act, note);
	else
		see_socket(&act, type, note);
}

void exchanges_break(struct exchanges *exchanges, uint64_t time)
{
	exchanges->broken_at = time;
}

void exchanges_forget_thread(struct exchanges *exchanges, const struct thread *thread, uint64_t time)
{
	struct worker *worker = map_get_ptr(&exchanges->workers, thread->key);

	if (!worker)
		return;
	work_stop(worker->connection, time);
	map_remove(&exchanges->workers, thread->key);
	free(worker);
}

static void shed_spans(struct connection *connection, uint64_t time)
{
	struct open_request *open = &connection->open;

	work_stop(connection, time);
	open->request.is_unfollowed = true;
	vec_done(&open->work);
}

static bool free_if_quiet(void *pointer, void *context)
{
	struct exchanges *exchanges = context;
	struct connection *connection = pointer;

	if (exchanges->sheds_spans && connection->open.work.cap > FEW_SPANS)
		shed_spans(connection, exchanges->now);
	exchanges->spans += connection->open.work.cap;
	if (connection->last_seen + QUIET_TIME > exchanges->now)
		return false;
	if (is_unanswered(connection) && tasks_find_process(method_tasks(exchanges->method), connection->pid))
		return false;
	return !find_request(exchanges, connection->used_for) && connection_free(connection, exchanges);
}

void exchanges_tidy(struct exchanges *exchanges, uint64_t time)
{
	exchanges->now = time;
	exchanges->sheds_spans = exchanges->spans > MAX_OPEN_SPANS;
	exchanges->spans = 0;
	map_remove_if(&exchanges->connections, free_if_quiet, exchanges);
}
