#include "daemon/server/past.h"

#include "daemon/server/errand.h"
#include "daemon/server/extract.h"
#include "daemon/server/viewer.h"
#include "lib/base/io.h"
#include "lib/base/parse.h"
#include "lib/filter/match.h"
#include "lib/filter/stretch.h"
#include "lib/history/archive.h"

#include <strings.h>
#include <unistd.h>

#define RECENT "1m"
#define DEFAULT_PPROF_SECONDS 30
#define MAX_PPROF_SECONDS 600
/* Parca allows three seconds more than it asks for. */
#define PPROF_NAME_WAIT (1500 * MILLISECOND)

static bool is_bound(const char *name)
{
	return strcasecmp(name, "since") == 0 || strcasecmp(name, "until") == 0;
}

static void add_option(struct buf *options, const char *name, const char *value)
{
	buf_add_cstr(options, name);
	buf_add_cstr(options, value);
}

/* Returns the file that the child made. */
static int extract(const struct call *call, const struct findings *found, enum extract_product product,
		   bool compact, const struct buf *options, struct error *error)
{
	AUTO(free) struct extract_request *request = NEW(struct extract_request);
	AUTO_FD int output = io_memory_file("history", NULL, 0),
		    rows = io_memory_file("rows", found->rows, found->size);
	int fds[] = { [EXTRACT_OUTPUT] = output, [EXTRACT_ROWS] = rows, [EXTRACT_FOLDER] = found->files[0] };
	struct control_reply reply;

	if (output < 0 || rows < 0 || !found->file_count)
		return error_set(error, -EIO,
				 "profd-server has no descriptor left for history; raise its limit");
	if (options->len > sizeof(request->options))
		return error_set(error, -EINVAL, "the query is over %zu KiB, the limit; send less",
				 sizeof(request->options) / KIB);
	request->product = product;
	request->compact = compact;
	request->options_size = options->len;
	memcpy(request->options, buf_str(options), options->len);

	int err = errand_run(&(struct errand){ EXTRACT_ARGUMENT, call, request, sizeof(*request), fds,
					       ARRAY_LEN(fds), &reply, sizeof(reply) },
			     error);

	if (err == -ECHILD)
		return error_set(
			error, -EAGAIN,
			"that much history cannot be read within %d s, %d s of CPU and %zu MiB; ask for less time",
			EXTRACT_WALL_SECONDS, EXTRACT_CPU_SECONDS, ERRAND_MEMORY / MIB);
	if (!err && reply.err)
		return error_set(error, reply.err == -EFBIG ? -EAGAIN : reply.err, "%s", reply.error.text);
	return err ?: take_fd(&output);
}

static int reply_with(struct call *call, int fd)
{
	if (fd < 0)
		return fd;
	call->file = fd;
	call->file_size = lseek(fd, 0, SEEK_END);
	str_copy(call->type, sizeof(call->type), "application/octet-stream");
	return 0;
}

static int refuse_parameter(const struct parameter *parameter, const char *own, struct error *error)
{
	return error_set(
		error, -EINVAL,
		"bad parameter '%.64s'; give %s, and any of pid, tid, comm, thread, exe, unit, cgroup and container",
		parameter->name, own);
}

int past_reply_file(struct call *call, struct findings *found, struct error *error)
{
	AUTO_DONE(buf_done) struct buf options = { 0 };
	bool compact = false;

	VEC_EACH(parameter, &call->parameters) {
		if (is_bound(parameter->name) && !*parameter->value)
			continue;
		if (is_bound(parameter->name) || match_option_picks_tasks(parameter->name))
			add_option(&options, parameter->name, parameter->value);
		else if (!str_equal(parameter->name, "compact") ||
			 parse_bool(*parameter->value ? parameter->value : "yes", &compact))
			return refuse_parameter(parameter, "since, until, compact=true", error);
	}
	return reply_with(call, extract(call, found, EXTRACT_FILE, compact, &options, error));
}

int past_reply_view(struct call *call, struct findings *found, struct error *error)
{
	AUTO_DONE(buf_done) struct buf options = { 0 };
	struct file_row row = { 0 };
	size_t kept = 0;

	VEC_EACH(parameter, &call->parameters) {
		if (is_bound(parameter->name) && !*parameter->value)
			continue;
		if (is_bound(parameter->name) || match_option_picks_tasks(parameter->name))
			add_option(&options, parameter->name, parameter->value);
		call->parameters.at[kept++] = *parameter;
	}
	call->parameters.len = kept;

	AUTO_FD int fd = extract(call, found, EXTRACT_FILE, true, &options, error);

	if (fd < 0)
		return fd;
	row.size_bytes = lseek(fd, 0, SEEK_END);
	return viewer_run(call, path_base(call->path), &(struct findings){ &row, sizeof(row), { fd }, 1 },
			  error);
}

static int check_sampling(const struct findings *found, struct error *error)
{
	if (((const struct history_row *)found->rows)->period_ns)
		return 0;
	return error_set(
		error, -ENOENT,
		"always-on sampling is off; use 'profctl attach', or give profd a --frequency above 0");
}

int past_reply_recent_view(struct call *call, struct findings *found, struct error *error)
{
	vec_push(&call->parameters, (struct parameter){ "since", RECENT });
	return check_sampling(found, error) ?: past_reply_view(call, found, error);
}

static void add_bound(struct buf *options, const char *name, uint64_t wall_ns)
{
	AUTO(free) char *text = moment_spell(wall_ns);

	add_option(options, name, text);
}

int past_reply_pprof(struct call *call, struct findings *found, struct error *error)
{
	AUTO_DONE(buf_done) struct buf options = { 0 };
	AUTO_DONE(findings_done) struct findings later = { 0 };
	uint64_t seconds = DEFAULT_PPROF_SECONDS;
	int err = check_sampling(found, error);

	VEC_EACH(parameter, &call->parameters) {
		if (match_option_picks_tasks(parameter->name))
			add_option(&options, parameter->name, parameter->value);
		else if (!str_equal(parameter->name, "seconds") ||
			 parse_uint(parameter->value, 1, MAX_PPROF_SECONDS, &seconds))
			return refuse_parameter(parameter, "seconds from 1 to 600", error);
	}
	if (err)
		return err;

	/* Times since boot are kept, because the wall clock may step meanwhile. */
	uint64_t start = ((const struct history_row *)found->rows)->boot_ns, end = start + seconds * SECOND;

	for (uint64_t now; (now = clock_read(CLOCK_BOOTTIME)) <= end + MILLISECOND;)
		if (!errand_wait(call, -1, (end + MILLISECOND - now) / MILLISECOND + 1))
			return error_set(error, -EINVAL,
					 "the request was given up; keep the connection open");
	err = ask_history(PPROF_NAME_WAIT, &later, error);
	if (err)
		return err;

	const struct history_row *head = later.rows;

	add_bound(&options, "since", head->now_ns - head->boot_ns + start);
	add_bound(&options, "until", head->now_ns - head->boot_ns + end);
	return reply_with(call, extract(call, &later, EXTRACT_PPROF, false, &options, error));
}

int past_find_start(const char *since, uint64_t *ret_wall_ns, struct error *error)
{
	AUTO_DONE(findings_done) struct findings found = { 0 };
	struct span span;
	int err = ask_history(HISTORY_NO_WAIT, &found, error);

	if (err)
		return err;

	struct archive archive = archive_over(found.files[0], found.rows, found.size);

	err = archive_find(&archive, since, NULL, &span, error);
	if (!err && span.from >= archive.head.now_ns)
		return error_set(error, -EINVAL, "--since '%.60s' is not in the past; give a time such as 5m",
				 since);
	if (!err)
		*ret_wall_ns = MAX(span.from, 1);
	return err;
}
