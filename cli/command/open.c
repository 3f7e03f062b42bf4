#include "cli/client/source.h"
#include "cli/command/command.h"
#include "cli/command/reporting.h"
#include "cli/site/access.h"
#include "cli/site/site.h"
#include "cli/terminal/print.h"
#include "cli/terminal/signals.h"
#include "lib/base/program.h"
#include "lib/http/listener.h"
#include "lib/render/human.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

#define CONNECTIONS 64
#define IDLE_SECONDS 60

/* Threads of the listener use these until the process ends. */
static struct website site;
static struct access gate;

static const struct option_spec options[] = {
	{ "port", 'p', "PORT", "Listen on this port of 127.0.0.1 (default: any free one)", OPTION_ONCE },
	{ "since", 0, "TIME|MARK", "Open history from 10m ago, 03:10, a date or a mark", OPTION_ONCE },
	{ "until", 0, "TIME|MARK", "Open history up to a time or a mark", OPTION_ONCE },
	{ "no-browser", 0, NULL, "Only print the address", OPTION_ONCE },
	{ "source-dir", 0, "DIR", "Read source files only under here (default: .)", OPTION_ONCE },
	{ "symbol-path", 0, "DIR", "Also look here for the binaries that disassembly needs",
	  OPTION_REPEATED },
	{ 0 },
};

static int open_files(const struct args *args, struct error *error)
{
	int err = 0;

	VEC_EACH(operand, &args->operands) {
		if (err || !source_is_file(*operand))
			continue;

		struct site_file *file = vec_push(&site.files, (struct site_file){ .name = *operand });

		err = source_open(args, *operand, &file->profile, error);
		if (!err && *file->profile->damage.text)
			log_line("%s", file->profile->damage.text);
	}
	return err;
}

static bool asks_for_history(const struct args *args)
{
	return args_has(args, "since") || args_has(args, "until");
}

/* The page asks for history by time, and only the daemon can turn a mark into one. */
static int describe_history(const struct args *args, struct buf *state, struct error *error)
{
	AUTO(profile_free) struct profile *profile = NULL;
	int err = source_open(args, NULL, &profile, error);

	if (err)
		return err;

	uint64_t start = profile->recording.start_wall_ns;

	buf_printf(state, "source=history&since=%s&until=%s", human_timestamp(start).text,
		   human_timestamp(start + profile->progress.duration_ns).text);
	return 0;
}

/* What the page opens on. A session goes by its id, which no later one can take. */
static int describe_start(const struct args *args, struct buf *state, struct error *error)
{
	const char *first = args_operand(args, 0);

	if (asks_for_history(args))
		return describe_history(args, state, error);
	if (first ? source_is_file(first) : !site_has_kept_sessions(&site)) {
		buf_add_str(state, first ? "source=file:0" : "page=live");
		return 0;
	}

	AUTO(free) char *path = client_session_path(first, "");
	AUTO(json_decref) json_t *session = NULL;
	int err = client_call(site.control.client, "GET", path, NULL, &session, error);

	buf_add_str(state, "source=session:");
	url_add_escaped(state, json_get_text(session, "id"));
	return err;
}

static int listen_on_loopback(const struct args *args, uint16_t *ret_port, struct error *error)
{
	uint64_t port = 0;
	int err = args_uint(args, "port", 0, UINT16_MAX, &port, error);
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
	AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (err)
		return err;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, CONNECTIONS) ||
	    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }))
		return error_set(error, last_error(),
				 "cannot listen on 127.0.0.1:%" PRIu64 ": %m; choose another --port", port);
	*ret_port = ntohs(address.sin_port);
	return take_fd(&fd);
}

static void print_address(const char *address)
{
	print_line(stdout, "%s", address);
	fflush(stdout);
}

static void print_address_as_json(const char *address)
{
	AUTO(json_decref) json_t *object = json_pack("{ss}", "url", address);

	print_json(stdout, object);
	fflush(stdout);
}

/* NULL if there is none. Root's is never started, since a browser should not run as root. */
static const char *find_browser(const struct args *args)
{
	if (args_has(args, "no-browser") || geteuid() == 0)
		return NULL;
	if (*(getenv("BROWSER") ?: ""))
		return getenv("BROWSER");
	return getenv("DISPLAY") || getenv("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
}

/* In a session of its own, so that Ctrl-C here does not close it. */
static void start_browser(const char *browser, char *address)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	pid_t pid;

	program_spawn_attributes(&attr, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

	int code = posix_spawnp(&pid, browser, &actions, &attr, (char *[]){ (char *)browser, address, NULL },
				environ);

	if (code)
		log_line("cannot start '%s': %s; open the address yourself, or set BROWSER", browser,
			 strerror(code));
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attr);
}

static void admit(struct call *call, void *context)
{
	(void)context;
	access_admit(&gate, call);
}

static void serve(struct call *call, void *context)
{
	(void)context;
	site_serve(&site, call);
}

static int serve_until_stopped(const struct args *args, const char *state, struct error *error)
{
	static struct listener listener = { .name = "127.0.0.1",
					    .connections.all = CONNECTIONS,
					    .idle_seconds = IDLE_SECONDS,
					    .admit = admit,
					    .serve = serve };
	const char *browser = find_browser(args);
	struct signals signals;

	gate = (struct access){ .state = state,
				.own_user_only = browser,
				.announce = args_has(args, "json") ? print_address_as_json : print_address };
	access_init(&gate);
	signals_hold(&signals, (int[]){ SIGINT, SIGTERM, SIGHUP, 0 });
	listener.socket = listen_on_loopback(args, &gate.port, error);

	int err = listener.socket < 0 ? listener.socket : listener_start(&listener, error);

	if (err)
		return err;

	AUTO(free) char *address = access_address(&gate);

	log_line("serving until Ctrl-C. Each address works once, and then a new one is printed");
	gate.announce(address);
	if (browser)
		start_browser(browser, address);
	while (!signals_wait(&signals, 0, NULL))
		continue;
	/* Requests may still be in the libraries, whose destructors must not run under them. */
	_exit(0);
}

static int run_open(const struct args *args, struct error *error)
{
	AUTO_DONE(buf_done) struct buf state = { 0 };

	site.symbol_path = reporting_symbol_path(args);
	site.source_dir = args_value(args, "source-dir") ?: ".";
	if (asks_for_history(args) && args->operands.len)
		return error_set(
			error, -EINVAL,
			"--since and --until open history, so leave out the SOURCE; in a recording, drag along the timeline");

	int err = reporting_check_source_dir(site.source_dir, error) ?: open_files(args, error);

	if (!err && (!site.files.len || site.files.len < args->operands.len))
		err = site_connect(&site, args, error);
	err = err ?: describe_start(args, &state, error);
	return err ?: serve_until_stopped(args, state.data, error);
}

const struct command open_command = {
	.name = "open",
	.operands = "[SOURCE...]",
	.max_operands = ANY_NUMBER,
	.summary = "Show recordings, or the daemon, in the browser",
	.examples = "profctl open app.profd\n"
		    "profctl open before.profd after.profd     # to compare them\n"
		    "profctl open                              # live processes, history and sessions\n"
		    "profctl open --since 03:10 --until 03:15\n"
		    "profctl -H https://db1:7447 --token-file token open\n",
	.details =
		"A SOURCE is a .profd file, or a session's id or name. It serves on 127.0.0.1 only; from\n"
		"another machine, forward --port with 'ssh -L'. It starts $BROWSER or xdg-open, except as root.\n",
	.options = options,
	.run = run_open,
};
