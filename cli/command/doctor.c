/* What works on this machine, and how to fix what does not. */
#include "cli/client/client.h"
#include "cli/client/private_daemon.h"
#include "cli/command/command.h"
#include "cli/terminal/print.h"
#include "lib/base/io.h"
#include "lib/base/kernel_floor.h"
#include "lib/base/program.h"

#include <grp.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* profiles can be made, but something is missing from them or from the service */
	VERDICT_FAILED,
};

static const char *const verdict_names[] = { "ok", "warning", "failed" };

/* Adds a row of {check, verdict, finding, cure}. The fix is dropped when all is well. */
static void PRINTF(5, 6)
	note(json_t *rows, const char *check, enum verdict verdict, const char *fix, const char *format, ...)
{
	char finding[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(finding, sizeof(finding), format, args);
	va_end(args);
	json_array_append_new(rows, json_pack("{ss ss so so}", "check", check, "verdict",
					      verdict_names[verdict], "finding", json_text(finding), "cure",
					      json_text(verdict ? fix : "")));
}

/* For our own errors, which are "CAUSE; FIX". */
static void note_error(json_t *rows, const char *check, enum verdict verdict, const char *text)
{
	const char *end = strstr(text, "; ");

	note(rows, check, verdict, end ? end + 2 : "", "%.*s",
	     (int)(end ? (size_t)(end - text) : strlen(text)), text);
}

/* A small file's text, which the caller frees; "" if there is none. */
static char *read_setting(const char *path)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };

	return str_dup(io_read_file(path, 4 * KIB, &text) ? "" : str_trim(text.data));
}

/* Returns whether the kernel is new enough. */
static bool check_release(json_t *rows)
{
	struct utsname system;
	struct error error;

	uname(&system);
	if (kernel_check_floor(system.release, KERNEL_BTF, &error)) {
		note_error(rows, "kernel", VERDICT_FAILED, error.text);
		return false;
	}

	bool is_backported = kernel_predates_floor(system.release);

	note(rows, "kernel", is_backported ? VERDICT_WARNING : VERDICT_OK,
	     "if something fails, boot Linux " OLDEST_KERNEL " or later", "Linux %s on %s%s", system.release,
	     system.machine,
	     is_backported ? ", which has the features of " OLDEST_KERNEL " but is untested" : "");
	return true;
}

static void check_kernel(json_t *rows)
{
	struct statfs cgroups;
	bool has_btf = access(KERNEL_BTF, R_OK) == 0;
	bool unified = statfs("/sys/fs/cgroup", &cgroups) == 0 && cgroups.f_type == CGROUP2_SUPER_MAGIC;
	bool has_v2 = unified || access("/sys/fs/cgroup/unified/cgroup.procs", F_OK) == 0;

	note(rows, "BTF", has_btf ? VERDICT_OK : VERDICT_FAILED,
	     "mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y", KERNEL_BTF " is %s",
	     has_btf ? "there" : "missing");
	note(rows, "cgroup v2", has_v2 ? VERDICT_OK : VERDICT_WARNING,
	     "boot with systemd.unified_cgroup_hierarchy=1", "%s",
	     has_v2 ? "mounted"
		    : "not mounted under /sys/fs/cgroup, so --cgroup and --unit may find nothing");
}

static void check_settings(json_t *rows)
{
	AUTO(free) char *paranoid = read_setting("/proc/sys/kernel/perf_event_paranoid");
	AUTO(free) char *restricted = read_setting("/proc/sys/kernel/kptr_restrict");
	AUTO(free) char *lockdown = read_setting("/sys/kernel/security/lockdown");
	bool hidden = str_equal(restricted, "2"), locked = strstr(lockdown, "[confidentiality]");

	note(rows, "perf_event_paranoid", *paranoid ? VERDICT_OK : VERDICT_FAILED,
	     "mount /proc, or boot a kernel built with CONFIG_PERF_EVENTS=y", "%s%s", paranoid,
	     *paranoid ? ", which does not restrict root" : "missing, so there are no perf events");
	note(rows, "kptr_restrict", hidden ? VERDICT_WARNING : VERDICT_OK,
	     "sudo sysctl kernel.kptr_restrict=1", "%s, so kernel functions %s",
	     *restricted ? restricted : "absent", hidden ? "have no names" : "can be named");
	note(rows, "lockdown", locked ? VERDICT_FAILED : VERDICT_OK, "boot with lockdown=integrity", "%s",
	     locked			       ? "confidentiality, which stops BPF from reading kernel memory"
	     : strstr(lockdown, "[integrity]") ? "integrity, which allows profiling"
	     : *lockdown		       ? "off"
					       : "not reported by this kernel");
}

static void check_programs(json_t *rows, bool needed)
{
	static const char *const names[] = { "profd", "profd-server", "profd-worker" };
	struct error error;

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		AUTO(free) char *path = NULL;

		if (program_find(names[i], &path, &error)) {
			note_error(rows, "programs", needed ? VERDICT_FAILED : VERDICT_WARNING, error.text);
			return;
		}
	}
	note(rows, "programs", VERDICT_OK, "", "profd, profd-server and profd-worker are installed");
}

static void check_privilege(json_t *rows, bool has_daemon)
{
	const struct group *group = getgrnam("profd");

	if (can_collect())
		note(rows, "privilege", VERDICT_OK, "", "enough to collect without a daemon");
	else if (group && group_member(group->gr_gid))
		note(rows, "privilege", VERDICT_OK, "",
		     "a member of the group profd, who may use the daemon");
	else if (has_daemon)
		note(rows, "privilege", VERDICT_OK, "", "enough to use the daemon");
	else if (!geteuid())
		note(rows, "privilege", VERDICT_FAILED, "in a container, run it with --privileged",
		     "root, but without CAP_SYS_ADMIN");
	else
		note(rows, "privilege", VERDICT_FAILED,
		     group ? "use sudo, or run 'sudo usermod -aG profd-users $USER' and log in again"
			   : "use sudo",
		     "neither root nor a member of the group profd or profd-users");
}

/* Returns whether it answered. */
static bool check_daemon(json_t *rows, const char *check, struct client *client, enum verdict if_absent)
{
	AUTO(json_decref) json_t *status = NULL;
	struct error error;

	if (client_call(client, "GET", "/v1/status", NULL, &status, &error)) {
		note_error(rows, check, if_absent, error.text);
		return false;
	}

	const char *version = json_get_text(status, "version"), *warning = json_get_text(status, "warning");

	note(rows, check, str_equal(version, PROFD_VERSION) ? VERDICT_OK : VERDICT_WARNING,
	     "this profctl is " PROFD_VERSION "; upgrade the older one, and restart profd",
	     "profd %s has loaded its BPF programs, and answers at %s", version, client_address(client));
	if (*warning)
		note_error(rows, "collection", VERDICT_WARNING, warning);
	JSON_EACH(pause, json_object_get(status, "pauses")) {
		AUTO_DONE(buf_done) struct buf text = { 0 };

		pause_describe(&text, pause);
		note(rows, "pause", VERDICT_WARNING, "see 'profctl help resume'", "%s", text.data);
	}
	return true;
}

/* Only the kernel can say whether it takes our programs. */
static void try_private_daemon(json_t *rows)
{
	AUTO_DONE(private_daemon_stop) struct private_daemon daemon = { 0 };
	struct error error;

	if (private_daemon_start(&daemon, &error)) {
		note_error(rows, "private daemon", VERDICT_FAILED,
			   *error.text ? error.text : "did not start; see profd's message above");
		return;
	}

	AUTO(client_free) struct client *client = client_new_local(daemon.socket);

	check_daemon(rows, "private daemon", client, VERDICT_FAILED);
}

static void check_machine(json_t *rows, struct client *client)
{
	bool can_do_without = can_collect() && daemon_is_missing(client_socket(client));
	bool is_new_enough = check_release(rows);

	check_kernel(rows);
	check_settings(rows);

	bool answers =
		check_daemon(rows, "daemon", client, can_do_without ? VERDICT_WARNING : VERDICT_FAILED);

	check_privilege(rows, answers);
	check_programs(rows, !answers);
	if (can_do_without && is_new_enough)
		try_private_daemon(rows);
}

static void print_rows(const json_t *rows)
{
	JSON_EACH(row, rows) {
		print_line(stdout, "%-8s %-20s %s", json_get_text(row, "verdict"),
			   json_get_text(row, "check"), json_get_text(row, "finding"));
		if (*json_get_text(row, "cure"))
			print_line(stdout, "%-29s -> %s", "", json_get_text(row, "cure"));
	}
}

static int run_doctor(const struct args *args, struct error *error)
{
	AUTO(client_free) struct client *client = NULL;
	AUTO(json_decref) json_t *result = json_pack("{ss s[]}", "view", "doctor", "rows");
	json_t *rows = json_object_get(result, "rows");
	int err = client_new(args, &client, error);

	if (err)
		return err;
	if (client_socket(client))
		check_machine(rows, client);
	else if (!check_daemon(rows, "daemon", client, VERDICT_FAILED))
		err = EXIT_UNREACHABLE;
	if (args_has(args, "json"))
		print_json(stdout, result);
	else
		print_rows(rows);
	JSON_EACH(row, rows)
		if (str_equal(json_get_text(row, "verdict"), verdict_names[VERDICT_FAILED]))
			return err ?: EXIT_FAILED;
	return 0;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Check that profiling works here, and suggest fixes",
	.examples = "sudo profctl doctor\n"
		    "profctl -H https://db1:7447 --token-file token doctor   # what that daemon says\n",
	.details = "It exits 1 if a check failed, which means that profiling cannot work. Warnings exit 0.\n",
	.run = run_doctor,
};
