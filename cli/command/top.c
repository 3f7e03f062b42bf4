#include "cli/command/command.h"
#include "cli/terminal/print.h"
#include "cli/top/screen.h"
#include "lib/base/clock.h"
#include "lib/view/choice.h"

#include <unistd.h>

#define SHORTEST_INTERVAL (100 * MILLISECOND)

static int read_order(const char *text, const struct activity_order **ret, struct error *error)
{
	for (*ret = activity_orders; (*ret)->name; ++*ret)
		if (str_equal((*ret)->column, text))
			return 0;

	int found = choice_find(text, "order", activity_orders, SIZE_MAX, sizeof(*activity_orders), error);

	*ret = activity_orders + MAX(found, 0);
	return MIN(found, 0);
}

static int read_options(const struct args *args, struct activity_options *options, struct error *error)
{
	int err = read_order(args_value(args, "sort") ?: "cpu", &options->order, error)
			  ?: group_parse(args_value(args, "group-by") ?: "none", &options->group_by, error);

	options->threads = args_has(args, "threads");
	if (!err && options->group_by == GROUP_CMDLINE)
		return error_set(error, -EINVAL,
				 "only a session keeps command lines; use 'profctl attach --cmdline'");
	if (!err && options->group_by && options->threads)
		return error_set(error, -EINVAL,
				 "--group-by joins processes and --threads splits them; keep one");
	return err;
}

static int print_once(const struct args *args, struct client *client, const struct activity_options *options,
		      uint64_t interval, struct error *error)
{
	AUTO(json_decref) json_t *earlier = NULL, *now = NULL;
	uint64_t limit = 0;
	int err = args_uint(args, "limit", 0, INT32_MAX, &limit, error);

	if (!err && interval)
		err = processes_fetch(client, options->threads, &earlier, error);
	if (!err && interval)
		nanosleep(&(struct timespec){ interval / SECOND, interval % SECOND }, NULL);
	err = err ?: processes_fetch(client, options->threads, &now, error);
	if (err)
		return err;

	AUTO(table_free) struct table *table = activity_table(now, earlier, options);

	table_limit(table, limit);
	print_table(table, args_has(args, "json"));
	return 0;
}

static void warn_of_pauses(struct client *client)
{
	AUTO(json_decref) json_t *status = NULL;

	client_call(client, "GET", "/v1/status", NULL, &status, &(struct error){ "" });
	pauses_log(status, "");
}

static bool wants_screen(const struct args *args)
{
	return !args_has(args, "json") && !args_has(args, "once") && !args_has(args, "limit") &&
	       isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !str_equal(getenv("TERM") ?: "dumb", "dumb");
}

static int run_top(const struct args *args, struct error *error)
{
	AUTO(client_free) struct client *client = NULL;
	struct activity_options options = { 0 };
	uint64_t interval = 0;
	int err = read_options(args, &options, error) ?: args_duration(args, "interval", &interval, error);

	err = err ?: client_new(args, &client, error);
	if (err)
		return err;
	err = wants_screen(args)
		      ? screen_run(client, &options, MAX(interval ?: SECOND, SHORTEST_INTERVAL), error)
		      : -ENOTTY;
	if (err != -ENOTTY)
		return err;
	err = print_once(args, client, &options, interval, error);
	/* In a shared pipe, the warning must not land in mid-row. */
	if (!err && !args_has(args, "json") && fflush(stdout) == 0)
		warn_of_pauses(client);
	return err;
}

const struct command top_command = {
	.name = "top",
	.summary = "Show who uses CPU, faults and system calls now",
	.examples = "profctl top\n"
		    "profctl top --group-by comm --sort syscalls\n"
		    "profctl top --once -d 5s -n 10   # the ten busiest over the next five seconds\n"
		    "profctl top --json               # totals for each process\n",
	.details =
		"Keys: Enter shows a row's hottest functions, and Esc goes back. < and > change the order,\n"
		"as do c (cpu), s (syscalls), f (faults), m (major), w (switches), r (read), o (written),\n"
		"u (queued), M (memory), R (disk-read), W (disk-written), T (throttled), a (samples), p (pid)\n"
		"and n (name). g changes the grouping, t shows threads, q quits.\n"
		"Without a terminal it prints once: the totals so far, or with -d the totals for that interval.\n",
	.options =
		(const struct option_spec[]){
			{ "sort", 's', "ORDER",
			  "cpu, syscalls, faults, major, switches, read, written, queued, memory, disk-read, disk-written, throttled, samples, pid or name",
			  OPTION_ONCE },
			{ "group-by", 'g', "KEY",
			  "comm, exe, parent, unit, cgroup, container, container_name, pod or namespace",
			  OPTION_ONCE },
			{ "threads", 't', NULL, "A row for each thread", OPTION_ONCE },
			{ "interval", 'd', "TIME", "The time between readings (default 1s)", OPTION_ONCE },
			{ "once", 0, NULL, "Print once, even on a terminal", OPTION_ONCE },
			{ "limit", 'n', "ROWS", "Print once, and only the first rows", OPTION_ONCE },
			{ 0 },
		},
	.run = run_top,
};
