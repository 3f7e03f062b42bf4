#include "daemon/profd/session/sessions.h"

#include "daemon/profd/kernel/features.h"
#include "daemon/profd/method/methods.h"
#include "daemon/profd/session/targets.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"
#include "lib/profile/chunk.h"
#include "lib/profile/tracer.h"

#define DEFAULT_MAX_TIME HOUR
/* For an exiting thread's last CPU time. Freeing a large process takes a while, and so may RCU. */
#define EXIT_WAIT (2 * SECOND)
#define EXIT_POLL (5 * MILLISECOND)
/* How long a closing session waits for slow files. */
#define CLOSE_WAIT (45 * SECOND)
#define CLOSE_WAIT_ON_STOP (10 * SECOND)

/* A zombie's last CPU time shows only in a sweep. */
static void on_timer(void *context)
{
	collector_sync(((struct sessions *)context)->collector);
}

void sessions_init(struct sessions *sessions, struct collector *collector, struct store *store)
{
	AUTO_DONE(vec_done) session_rows rows = { 0 };

	*sessions = (struct sessions){ .collector = collector, .store = store };
	watch_init_timer(&sessions->timer, on_timer, sessions);
	store_list(store, &rows);
	VEC_EACH(row, &rows) {
		struct session *session = *vec_push(&sessions->all, NEW(struct session));

		*session = (struct session){ .state = SESSION_STORED, .row = *row, .fd = -1 };
	}
}

static void session_free(struct session *session)
{
	recorder_free(session->recorder);
	fd_close(&session->fd);
	free(session);
}

void sessions_done(struct sessions *sessions)
{
	VEC_EACH(session, &sessions->live)
		collector_release(sessions->collector, (*session)->consumer);
	VEC_EACH(session, &sessions->all)
		session_free(*session);
	vec_done(&sessions->all);
	vec_done(&sessions->live);
	watch_done(&sessions->timer);
}

static bool is_digits(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

/* A name must not be mistaken for a pid, an id or a file. */
int sessions_check_name(const char *name, struct error *error)
{
	AUTO_DONE(buf_done) struct buf printable = { 0 };

	text_add_printable(&printable, name);
	if (is_digits(name + (name[0] == 's')) || name[0] == '-' || strchr(name, '/') ||
	    str_ends(name, ".profd") || str_equal(name, ".") || str_equal(name, "..") ||
	    !str_equal(buf_str(&printable), name))
		return error_set(
			error, -EINVAL,
			"'%s' cannot name a session, because it looks like a pid, an id, a flag or a file, or "
			"is not plain text; choose a word such as 'before'",
			name);
	return 0;
}

bool session_is_visible(const struct session *session, uint64_t tracer)
{
	return !tracer || tracer_user(session->row.tracer) == tracer_user(tracer);
}

bool session_shares_owner(const struct session *session, uint64_t tracer)
{
	return tracer_user(session->row.tracer) == tracer_user(tracer);
}

static int check_name(const struct sessions *sessions, const char *name, uint64_t tracer, struct error *error)
{
	VEC_EACH(session, &sessions->live)
		if (*name && session_shares_owner(*session, tracer) && str_equal((*session)->row.name, name))
			return error_set(error, -EEXIST,
					 "the live session %s is named '%s'; choose another name",
					 (*session)->row.id, name);
	return sessions_check_name(name, error);
}

uint64_t sessions_bytes(const struct sessions *sessions)
{
	uint64_t total = 0;

	VEC_EACH(session, &sessions->all)
		total += session_bytes(*session);
	return total;
}

bool sessions_count_syscalls(const struct sessions *sessions)
{
	VEC_EACH(session, &sessions->live)
		if (!(*session)->row.tracer)
			return true;
	return false;
}

static int check_room(const struct sessions *sessions, struct error *error)
{
	uint64_t bytes = sessions_bytes(sessions);

	if (sessions->all.len >= MAX_KEPT_SESSIONS)
		return error_set(error, -EUSERS,
				 "%d sessions are kept, which is the limit; delete some with 'profctl rm'",
				 MAX_KEPT_SESSIONS);
	if (bytes >= sessions->max_bytes)
		return error_set(
			error, -EUSERS,
			"sessions take %" PRIu64 " KiB, and the limit is %" PRIu64
			" KiB; delete some with 'profctl rm', after 'profctl save' if they matter, or raise sessions-size",
			bytes / KIB, sessions->max_bytes / KIB);
	return 0;
}

static int check_request(const struct sessions *sessions, const struct control_request *request,
			 uint32_t frequency, struct error *error)
{
	if (sessions->stopping)
		return error_set(error, -ESHUTDOWN, "the daemon is stopping; try again once it is back");
	if (sessions->live.len >= MAX_SESSIONS)
		return error_set(error, -EUSERS,
				 "%d sessions are live, which is the limit; end one with 'profctl detach'",
				 MAX_SESSIONS);

	int err = check_room(sessions, error) ?: kernel_check_frequency(frequency, error);

	return err ?: check_name(sessions, request->attach.name, request->tracer, error);
}

static void expect_lead_up(struct session *session)
{
	AUTO_DONE(buf_done) struct buf notice = { 0 };

	chunk_announce_lead_up(&notice);
	recorder_add_chunks(session->recorder, &notice);
	session->awaits_lead_up = true;
}

/* Loading the methods takes a while, which is no part of the recording. */
static int prepare_recorder(struct collector *collector, struct session *session,
			    const struct control_request *request, const struct method_plan *plan,
			    struct consumer_options *consumer, struct error *error)
{
	const struct session_row *row = &session->row;
	struct recorder_options options = { .fd = session->fd,
					    .id = row->id,
					    .name = row->name,
					    .owner = row->owner,
					    .targets = row->targets,
					    .period_ns = consumer->period_ns,
					    .tracer = row->tracer,
					    .with_cmdlines = consumer->titled };

	session->recorder = consumer->recorder = collector_new_recorder(collector, options);
	collector_set_recorder(collector, session->consumer, session->recorder);

	int err =
		methods_start(collector, session->consumer, &request->attach, request->peer_pid, plan, error);

	if (!row->tracer)
		collector_count_every_syscall(collector);
	/* What is left in the ring is older than the session. */
	collector_sync(collector);
	recorder_restart(session->recorder, &options);
	return err;
}

static int session_start(struct sessions *sessions, struct session *session,
			 const struct control_request *request, const struct method_plan *plan,
			 const struct targets *targets, struct error *error)
{
	struct session_row *row = &session->row;
	struct consumer_options options = { .list = &targets->list,
					    .period_ns = row->frequency ? SECOND / row->frequency : 0,
					    .tracer = request->tracer,
					    .paused = request->attach.paused,
					    .titled = request->attach.cmdline };

	str_copy(row->name, sizeof(row->name), request->attach.name);
	str_copy(row->owner, sizeof(row->owner), request->who);
	str_copy(row->targets, sizeof(row->targets), targets->description);
	row->tracer = request->tracer;
	session->consumer = collector_unused_consumer(sessions->collector);

	int err = prepare_recorder(sessions->collector, session, request, plan, &options, error);

	if (err)
		return err;
	row->start_wall_ns = recorder_start_wall(session->recorder);
	if (request->attach.since_wall_ns)
		expect_lead_up(session);

	err = session_flush(session, 0, ENDING_NONE);
	if (err)
		return error_set(error, -EIO,
				 "cannot write the session's file: %s; make room in the state folder",
				 strerror(-err));
	err = collector_open(sessions->collector, session->consumer, &options, error);
	if (err)
		return err;
	session->opened_at = clock_now();

	/* A cgroup that is empty now is waiting for its work to arrive. */
	session->ends_with_targets =
		!targets->list.everything &&
		(targets->list.pids.len ||
		 tasks_live_threads(collector_tasks(sessions->collector), session->consumer));

	uint64_t max_time = request->attach.max_time_ns ?: DEFAULT_MAX_TIME;

	session->ending = request->duration_ns ? ENDING_DURATION : ENDING_MAX_TIME;
	session->deadline =
		recorder_start(session->recorder) + MIN(request->duration_ns ?: max_time, INT64_MAX);
	return 0;
}

int sessions_attach(struct sessions *sessions, const struct control_request *request, struct session **ret,
		    struct error *error)
{
	AUTO_DONE(targets_done) struct targets targets = { 0 };
	uint32_t frequency = request->attach.frequency ?: DEFAULT_SESSION_FREQUENCY;
	struct method_plan plan;
	int err = check_request(sessions, request, frequency, error);

	err = err ?: methods_plan(&request->attach, &plan, error);
	err = err ?: targets_resolve(sessions->collector, request, &targets, error);
	if (err)
		return err;

	struct session *session = NEW(struct session);
	struct error ignored;

	session->row.frequency = plan.uses_timer ? frequency : 0;
	session->fd = store_create(sessions->store, session->row.id, error);
	err = session->fd < 0 ? session->fd
			      : session_start(sessions, session, request, &plan, &targets, error);
	if (err) {
		if (session->recorder)
			collector_release(sessions->collector, session->consumer);
		if (session->fd >= 0)
			store_remove(sessions->store, session->row.id, &ignored);
		session_free(session);
		return err;
	}
	if (!sessions->live.len)
		sessions->gauges = (struct gauges){ 0 };
	vec_push(&sessions->all, session);
	vec_push(&sessions->live, session);
	gauges_read(&sessions->gauges, sessions->collector, clock_now());
	*ret = session;
	return 0;
}

/* Narrows the live sessions to those of a process or an owner. Fails if that leaves several. */
static int find_only_live(struct sessions *sessions, const struct process *process, struct asker asker,
			  struct session **ret, struct error *error)
{
	AUTO_DONE(buf_done) struct buf list = { 0 };
	size_t count = 0;

	VEC_EACH(slot, &sessions->live) {
		struct session *session = *slot;

		if (session->state != SESSION_RECORDING || !session_is_visible(session, asker.tracer) ||
		    !(process ? process_consumers(process) & consumer_bit(session->consumer)
			      : str_equal(session->row.owner, asker.who)))
			continue;
		buf_printf(&list, "%s%s on %.40s", count++ ? ", " : "", session->row.id,
			   session->row.targets);
		*ret = session;
	}
	if (count > 1)
		return error_set(error, -ENOTUNIQ, "%zu sessions are live; name one of them: %s", count,
				 list.data);
	return count ? 0 : -ENOENT;
}

static int find_by_process(struct sessions *sessions, const char *text, struct asker asker,
			   struct session **ret, struct error *error)
{
	uint64_t pid = 0;

	parse_uint(text, 1, INT32_MAX, &pid);

	const struct process *process = tasks_find_process(collector_tasks(sessions->collector), pid);
	int err = process ? find_only_live(sessions, process, asker, ret, error) : -ENOENT;

	if (err == -ENOENT)
		return error_set(error, err,
				 "process %s is in no live session; 'profctl list' shows the sessions", text);
	return err;
}

int sessions_find(struct sessions *sessions, const char *text, struct asker asker, struct session **ret,
		  struct error *error)
{
	if (is_digits(text))
		return find_by_process(sessions, text, asker, ret, error);

	int err = *text ? -ENOENT : find_only_live(sessions, NULL, asker, ret, error);

	if (err != -ENOENT)
		return err;
	for (size_t i = sessions->all.len; i-- > 0;) {
		const struct session *session = sessions->all.at[i];
		const struct session_row *row = &session->row;
		bool is_named = str_equal(row->name, text) && session_shares_owner(session, asker.tracer);

		if (session_is_visible(session, asker.tracer) &&
		    (*text ? str_equal(row->id, text) || is_named : str_equal(row->owner, asker.who))) {
			*ret = sessions->all.at[i];
			return 0;
		}
	}
	if (*text)
		return error_set(error, -ENOENT, "no session '%s'; 'profctl list' shows them", text);
	return error_set(
		error, -ENOENT,
		"%s has no session; start one with 'profctl attach', or name one from 'profctl list'",
		asker.who);
}

int sessions_find_recording(struct sessions *sessions, const char *text, struct asker asker,
			    struct session **ret, struct error *error)
{
	int err = sessions_find(sessions, text, asker, ret, error);

	if (!err && (*ret)->state != SESSION_RECORDING)
		return error_set(error, -EBUSY, "session %s has ended; name a live one from 'profctl list'",
				 (*ret)->row.id);
	return err;
}

static bool has_lost_its_targets(const struct sessions *sessions, const struct session *session)
{
	return session->ends_with_targets &&
	       !tasks_live_threads(collector_tasks(sessions->collector), session->consumer);
}

void sessions_close(struct sessions *sessions, struct session *session, enum ending ending)
{
	if (session->state != SESSION_RECORDING)
		return;
	session->end = session->closed_at = collector_close(sessions->collector, session->consumer);
	session->state = SESSION_CLOSING;
	session->ending = ending;
	session->give_up_at = session->closed_at + CLOSE_WAIT;
	if (has_lost_its_targets(sessions, session)) {
		session->ending = ENDING_TARGETS_EXITED;
		session->end =
			collector_tasks(sessions->collector)->last_exit[session->consumer] ?: session->end;
	}
}

static void session_store(struct sessions *sessions, struct session *session)
{
	collector_release(sessions->collector, session->consumer);
	session_flush(session, session->end, session->ending);
	session->row = *sessions_row(sessions, session);
	session->row.progress = session->flushed;
	session->row.size_bytes = session->flushed_size;
	session->row.live = session->row.paused = session->row.processes = 0;
	session->state = SESSION_STORED;
	session->awaits_lead_up = false;
	recorder_free(take(session->recorder));
	session_close_file(session, sessions->store);
}

/* Whether a thread of the session is in mid-exit, and is worth waiting for. */
static bool awaits_exits(struct sessions *sessions, const struct session *session, uint64_t until,
			 uint64_t now)
{
	if (!tasks_exiting_threads(collector_tasks(sessions->collector), session->consumer) || now >= until)
		return false;
	watch_fire_by(&sessions->timer, now + EXIT_POLL);
	return true;
}

static void session_advance(struct sessions *sessions, struct session *session, uint64_t now)
{
	if (session->state == SESSION_RECORDING) {
		uint64_t next = gauges_read_early(&session->early_gauges, sessions->collector,
						  session->consumer, now);
		uint64_t last_exit = collector_tasks(sessions->collector)->last_exit[session->consumer];

		if (now < session->deadline &&
		    (!has_lost_its_targets(sessions, session) ||
		     awaits_exits(sessions, session, last_exit + EXIT_WAIT, now))) {
			watch_fire_by(&sessions->timer, MIN(session->deadline, next));
			return;
		}
		sessions_close(sessions, session, session->ending);
	}

	bool is_settled = collector_settle(sessions->collector, session->consumer, session->closed_at);

	if (awaits_exits(sessions, session, MIN(session->closed_at + EXIT_WAIT, session->give_up_at), now))
		return;
	if ((is_settled && !session->awaits_lead_up) || now >= session->give_up_at)
		session_store(sessions, session);
	else
		watch_fire_by(&sessions->timer, session->give_up_at);
}

void sessions_advance(struct sessions *sessions)
{
	size_t kept = 0;

	VEC_EACH(session, &sessions->live) {
		session_advance(sessions, *session, clock_now());
		if ((*session)->state != SESSION_STORED)
			sessions->live.at[kept++] = *session;
	}
	sessions->live.len = kept;
}

void sessions_tick(struct sessions *sessions, uint64_t now)
{
	if (sessions->live.len)
		gauges_read(&sessions->gauges, sessions->collector, now);
	VEC_EACH(slot, &sessions->live) {
		struct session *session = *slot;

		if (session->state != SESSION_RECORDING)
			continue;
		recorder_name(session->recorder);
		if (session_flush(session, now, ENDING_NONE))
			sessions_close(sessions, session, ENDING_WRITE_FAILED);
		store_sync(sessions->store, session->row.id, session->fd);
	}
}

void sessions_check_files(struct sessions *sessions)
{
	bool has_changed = store_has_changed(sessions->store);
	size_t kept = 0;

	VEC_EACH(slot, &sessions->all) {
		struct session *session = *slot;

		if (has_changed && session->fd < 0 && store_lacks(sessions->store, session->row.id)) {
			log_line("the file of session %s has been deleted, but not by profd",
				 session->row.id);
			sessions->deleted++;
			session_free(session);
			continue;
		}
		session_check_file(session, sessions->store, has_changed);
		sessions->all.at[kept++] = session;
	}
	sessions->all.len = kept;
}

void sessions_stop(struct sessions *sessions)
{
	sessions->stopping = true;
	VEC_EACH(session, &sessions->live) {
		sessions_close(sessions, *session, ENDING_DAEMON_STOPPED);
		(*session)->give_up_at = MIN((*session)->give_up_at, clock_now() + CLOSE_WAIT_ON_STOP);
	}
}

int sessions_remove(struct sessions *sessions, struct session *session, struct error *error)
{
	size_t index = 0;

	if (session->state != SESSION_STORED)
		return error_set(error, -EBUSY, "session %s is live; end it first with 'profctl detach %s'",
				 session->row.id, session->row.id);

	int err = store_remove(sessions->store, session->row.id, error);

	if (err)
		return err;
	while (sessions->all.at[index] != session)
		index++;
	vec_remove(&sessions->all, index, 1);
	session_free(session);
	return 0;
}

int sessions_await_start(struct sessions *sessions, struct session *session, struct error *error)
{
	int result = session->state == SESSION_RECORDING
			     ? collector_methods_ready(sessions->collector, session->consumer, error)
			     : 0;

	if (result >= 0)
		return result;
	sessions_close(sessions, session, ENDING_DETACHED);
	session->give_up_at = 0;
	sessions_advance(sessions);
	sessions_remove(sessions, session, &(struct error){ "" });
	return result;
}

/* Whether the consumer has threads, and each is paused by itself or with its process. */
static bool has_only_paused_threads(const struct tasks *tasks, uint64_t bit)
{
	bool found = false;

	MAP_EACH(entry, &tasks->threads) {
		const struct thread *thread = entry->pointer;

		if (thread->state != THREAD_LIVE || !(thread->consumers & bit))
			continue;
		if (!thread->paused && !thread->process->paused)
			return false;
		found = true;
	}
	return found;
}

const struct session_row *sessions_row(struct sessions *sessions, struct session *session)
{
	const struct consumers *consumers = collector_consumers(sessions->collector);
	const struct tasks *tasks = collector_tasks(sessions->collector);
	struct session_row *row = &session->row;

	if (session->state == SESSION_STORED)
		return row;

	const struct writer *writer = recorder_writer(session->recorder);
	uint64_t start = recorder_start(session->recorder), bit = consumer_bit(session->consumer);
	uint64_t end = session->state == SESSION_RECORDING ? clock_now() : session->end;

	row->live = true;
	row->paused = consumers->all_paused || consumers->paused & bit || has_only_paused_threads(tasks, bit);
	row->processes = tasks_count_processes(tasks, bit);
	row->size_bytes = writer_size(writer);
	row->progress = *writer_progress(writer);
	row->progress.duration_ns = end - MIN(end, start);
	return row;
}

bool sessions_snapshot(struct sessions *sessions, struct session *session, uint64_t time,
		       struct file_row *ret)
{
	if (session->state == SESSION_CLOSING || session->awaits_lead_up)
		return false;
	if (session->state == SESSION_RECORDING) {
		if (!collector_settle(sessions->collector, session->consumer, time))
			return false;
		if (session_flush(session, time, ENDING_NONE)) {
			sessions_close(sessions, session, ENDING_WRITE_FAILED);
			return false;
		}
	}

	const struct session_row *row = sessions_row(sessions, session);

	*ret = (struct file_row){ row->size_bytes, row->live, row->progress, "" };
	str_copy(ret->id, sizeof(ret->id), row->id);
	if (row->live) {
		ret->progress = *writer_progress(recorder_writer(session->recorder));
		ret->progress.ending = ENDING_SNAPSHOT;
		recorder_hold(session->recorder, false);
	}
	return true;
}
