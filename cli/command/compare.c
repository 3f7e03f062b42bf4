/*
 * Runs two commands in turn under `profctl run`, and prints the diff. The order is reversed in every second
 * round, so that a machine that is speeding up or slowing down favours neither.
 */
#include "cli/client/client.h"
#include "cli/command/command.h"
#include "cli/command/diff.h"
#include "cli/command/reporting.h"
#include "cli/terminal/print.h"
#include "cli/terminal/signals.h"
#include "lib/base/clock.h"
#include "lib/base/io.h"
#include "lib/base/program.h"
#include "lib/diff/diff.h"
#include "lib/filter/selection.h"
#include "lib/profile/reader.h"

#include <fcntl.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAST_ROUNDS 3
#define MOST_ROUNDS 10
#define MAX_ROUNDS 100
/* Rounds end once each side's mean is known this well. The outcome has no say, or false alarms would grow. */
#define ENOUGH_ERROR 0.02
#define ENOUGH_SAMPLES 1000
#define SHOWN_OUTPUT 2000

struct side_runs {
	const char *command;
	VEC(char *) files;
	double sum, sum_of_squares;
	uint64_t samples;
};

struct contest {
	const struct args *args;
	struct query query;
	struct signals signals;
	char *folder, *session; /* the name of each run's session, which is no other's */
	bool is_temporary;
	struct side_runs sides[SIDE_COUNT];
};

static const char *const side_words[SIDE_COUNT] = { "before", "after" };

static void contest_done(struct contest *contest)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		VEC_EACH(file, &contest->sides[side].files) {
			if (contest->is_temporary)
				unlink(*file);
			free(*file);
		}
		vec_done(&contest->sides[side].files);
	}
	if (contest->is_temporary)
		rmdir(contest->folder);
	free(contest->folder);
	free(contest->session);
	query_done(&contest->query);
}

static int make_folder(struct contest *contest, struct error *error)
{
	const char *kept = args_value(contest->args, "keep");

	contest->folder =
		kept ? str_dup(kept) : str_format("%s/profd-compare-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	contest->is_temporary = !kept && mkdtemp(contest->folder);

	int err = kept ? io_make_folders(kept, 0777) : contest->is_temporary ? 0 : last_error();

	return err ? error_set(error, err, "cannot make '%s': %s; name a directory with --keep",
			       contest->folder, strerror(-err))
		   : 0;
}

static int start_run(const struct contest *contest, const char *command, const char *file, int output,
		     pid_t *ret)
{
	static const char *const passed[] = { "socket", "frequency", "user" };
	AUTO_DONE(vec_done) VEC(const char *) words = { 0 };
	AUTO_DONE(intern_done) struct intern flags = { 0 };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	vec_push(&words, "profctl");
	vec_push(&words, "run");
	for (size_t i = 0; i < ARRAY_LEN(passed); i++) {
		AUTO(free)
		char *flag = str_format("--%s=%s", passed[i], args_value(contest->args, passed[i]) ?: "");

		if (args_has(contest->args, passed[i]))
			vec_push(&words, intern_str(&flags, flag));
	}

	const char *chosen = contest->query.filter.event ?: EVENT_CPU;
	AUTO(free) char *event = str_format("%.*s", (int)strcspn(chosen, ":"), chosen);
	const char *rest[] = { "--name", contest->session,
			       "-e",	 event_traits_of(event)->recorded_by ?: event,
			       "-o",	 file,
			       "--",	 "/bin/sh",
			       "-c",	 command,
			       NULL };

	for (size_t i = 0; i < ARRAY_LEN(rest); i++)
		vec_push(&words, rest[i]);
	program_spawn_attributes(&attributes, 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);

	int err = posix_spawn(ret, "/proc/self/exe", &actions, &attributes, (char **)words.at, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -err;
}

/* Returns false if we were asked to stop meanwhile. */
static bool wait_for_run(struct contest *contest, pid_t pid, int *ret_status)
{
	bool goes_on = true, from_terminal;

	while (waitpid(pid, ret_status, WNOHANG) == 0) {
		int number = signals_wait(&contest->signals, 0, &from_terminal);

		goes_on &= number == SIGCHLD;
		if (number != SIGCHLD && !from_terminal)
			kill(pid, number);
	}
	return goes_on;
}

/* A daemon keeps each session, and so many would push out others. With no daemon, this has nothing to do. */
static void remove_session(const struct contest *contest)
{
	AUTO(client_free) struct client *client = NULL;
	AUTO(json_decref) json_t *reply = NULL;
	AUTO(free) char *path = client_session_path(contest->session, "");
	struct error ignored;

	if (client_new(contest->args, &client, &ignored) == 0)
		client_call(client, "DELETE", path, NULL, &reply, &ignored);
}

static void show_output(int output)
{
	char text[SHOWN_OUTPUT + 1] = "", *rest = text;

	io_read_at(output, text, SHOWN_OUTPUT, 0);
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (*line)
			log_line("| %s", line);
}

static int record(struct contest *contest, enum side side, const char *file, struct error *error)
{
	const char *command = contest->sides[side].command;
	AUTO_FD int output = io_memory_file("output", NULL, 0);
	int status = 0;
	pid_t pid;
	int err = output < 0 ? output : start_run(contest, command, file, output, &pid);

	if (err)
		return error_set(error, err, "cannot start 'profctl run': %s", strerror(-err));

	bool goes_on = wait_for_run(contest, pid, &status);

	remove_session(contest);
	if (!goes_on)
		return error_set(error, -EINTR, "stopped, so nothing was compared");
	if (!status)
		return 0;
	show_output(output);
	return error_set(error, -EIO, "'%.200s' %s %d, so nothing was compared; a failed run would look fast",
			 command, WIFEXITED(status) ? "failed with status" : "was killed by signal",
			 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

static int add_total(struct contest *contest, struct side_runs *runs, const char *file, struct error *error)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(selection_free) struct selection *selection = NULL;
	int err = profile_open(file, WITH_SAMPLE_TIMES, &profile, error)
			  ?: selection_new(profile, &contest->query.filter, &selection, error);

	if (err)
		return err;
	runs->sum += selection->total.weight;
	runs->sum_of_squares += pow(selection->total.weight, 2);
	runs->samples += selection->total.samples;
	return 0;
}

static bool is_known_well(const struct side_runs *runs)
{
	double count = runs->files.len, mean = runs->sum / count;
	double variance = (runs->sum_of_squares - count * mean * mean) / (count - 1);

	return runs->samples >= ENOUGH_SAMPLES && variance / count <= pow(ENOUGH_ERROR * mean, 2);
}

static bool needs_round(const struct contest *contest, uint64_t asked)
{
	size_t done = contest->sides[BEFORE].files.len;

	if (asked)
		return done < asked;
	return done < LEAST_ROUNDS || (done < MOST_ROUNDS && !(is_known_well(&contest->sides[BEFORE]) &&
							       is_known_well(&contest->sides[AFTER])));
}

/* The first round runs each command once more, beforehand, to fill the caches. */
static int run_round(struct contest *contest, struct error *error)
{
	size_t round = contest->sides[BEFORE].files.len;
	int err = 0;

	if (isatty(STDERR_FILENO))
		log_line("round %zu", round + 1);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		vec_push(&contest->sides[side].files,
			 str_format("%s/%s.%zu.profd", contest->folder, side_words[side], round + 1));
	for (enum side side = 0;
	     side < SIDE_COUNT && !err && !round && !args_has(contest->args, "no-warm-up"); side++)
		err = record(contest, side, contest->sides[side].files.at[round], error);
	for (size_t turn = 0; turn < SIDE_COUNT && !err; turn++) {
		enum side side = (turn + round) % SIDE_COUNT;
		const char *file = contest->sides[side].files.at[round];

		err = record(contest, side, file, error)
			      ?: add_total(contest, &contest->sides[side], file, error);
	}
	return err;
}

static int run_compare(const struct args *args, struct error *error)
{
	AUTO_DONE(contest_done) struct contest contest = { .args = args };
	uint64_t asked = 0;
	int err = args_uint(args, "runs", 1, MAX_ROUNDS, &asked, error);

	contest.session = str_format("compare-%d-%" PRIu64, getpid(), clock_now());
	if (args_has(args, "remote"))
		return error_set(error, -EINVAL,
				 "compare cannot start commands on another machine; leave off -H");
	err = err ?: reporting_read_query(args, FOR_DIFF, NULL, &contest.query, error);
	err = err ?: diff_check(&contest.query, error);
	err = err ?: make_folder(&contest, error);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		contest.sides[side].command = args_operand(args, side);
	signals_hold(&contest.signals, (int[]){ SIGCHLD, SIGINT, SIGTERM, SIGHUP, 0 });
	while (!err && needs_round(&contest, asked))
		err = run_round(&contest, error);
	if (err)
		return err;
	return diff_files(args, contest.sides[BEFORE].files.at, contest.sides[AFTER].files.at,
			  contest.sides[BEFORE].files.len, error);
}

static void add_options(option_vec *all)
{
	reporting_add_options(all, FOR_DIFF);
}

const struct command compare_command = {
	.name = "compare",
	.operands = "'BEFORE' 'AFTER'",
	.min_operands = 2,
	.max_operands = 2,
	.summary = "Run two commands in turn, several times, and print the diff",
	.examples = "sudo profctl compare './old input' './new input'\n"
		    "sudo profctl compare 'main/app' 'branch/app' --fail-above 5 -f markdown\n"
		    "sudo profctl compare ./old ./new -e alloc --runs 3 --keep runs\n",
	.details =
		"Each is a shell command. Its stdin is empty and its output is dropped, and it must succeed.\n"
		"Without --runs, each runs 3 to 10 times, until its mean is known to 2%.\n"
		"The exit status is that of diff.\n",
	.options =
		(const struct option_spec[]){
			{ "runs", 0, "N", "Record each command this many times", OPTION_ONCE },
			{ "no-warm-up", 0, NULL, "Do not run each once beforehand", OPTION_ONCE },
			{ "keep", 0, "DIR", "Keep the recordings there, as before.1.profd and so on",
			  OPTION_ONCE },
			{ "frequency", 'F', "HZ", "Samples a second, as for run", OPTION_ONCE },
			{ "user", 'u', "NAME", "Run the commands as this user", OPTION_ONCE },
			{ 0 },
		},
	.add_options = add_options,
	.run = run_compare,
};
