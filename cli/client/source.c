#include "cli/client/source.h"

#include "cli/client/client.h"
#include "cli/client/foreign_file.h"
#include "lib/filter/match.h"
#include "lib/filter/time_range.h"
#include "lib/profile/merge.h"
#include "lib/profile/reader.h"
#include "lib/render/escape.h"
#include "lib/report/report.h"

#include <strings.h>
#include <unistd.h>

bool source_is_file(const char *source)
{
	const char *extension = source ? strrchr(source, '.') : NULL;

	return source &&
	       (strchr(source, '/') || str_equal(source, "-") ||
		(extension && strcasecmp(extension, ".profd") == 0) || foreign_file_is_named(source));
}

static int download(struct client *client, const char *path, const char *name, enum sample_times times,
		    struct profile **ret, struct error *error)
{
	AUTO_FD int fd = client_download(client, path, error);

	return fd < 0 ? fd : profile_load(fd, name, times, ret, error);
}

/* A report that left a host out would mislead, so each failure is printed, and any one fails the command. */
static int download_all(const struct args *args, const host_list *hosts, const char *path, const char *name,
			struct profile **ret, struct error *error)
{
	AUTO(free) struct merge_part *parts = mem_zalloc(hosts->len, sizeof(*parts));
	size_t failures = 0;
	int err = 0;

	for (size_t i = 0; i < hosts->len; i++) {
		AUTO(client_free) struct client *client = NULL;
		int failure =
			client_new_remote(args, hosts->at[i], &client, error)
				?: download(client, path, name, WITH_SAMPLE_TIMES, &parts[i].profile, error);

		if (!failure)
			continue;
		log_line("%s: %s", hosts->at[i], error->text);
		err = !failures++ || err == failure ? failure : -EIO;
	}
	if (err)
		error_format(error, "%zu of %zu hosts failed; leave them out of -H to see the rest", failures,
			     hosts->len);
	else
		err = profile_merge(parts, hosts->len, 0, UINT64_MAX, ret, error);
	for (size_t i = 0; i < hosts->len; i++)
		profile_free(parts[i].profile);
	return err;
}

static int fetch(const struct args *args, const char *path, const char *name, enum sample_times times,
		 struct profile **ret, struct error *error)
{
	AUTO_DONE(hosts_done) host_list hosts = client_hosts(args);
	AUTO(client_free) struct client *client = NULL;

	if (hosts.len > 1)
		return download_all(args, &hosts, path, name, ret, error);
	return client_new(args, &client, error) ?: download(client, path, name, times, ret, error);
}

static int open_session(const struct args *args, const char *session, enum sample_times times,
			struct profile **ret, struct error *error)
{
	AUTO(free) char *path = client_session_path(session, "/file");

	return fetch(args, path, session ?: "the latest session", times, ret, error);
}

/* The daemon may be in another time zone, and a time of day means the caller's. */
static void add_bound(struct buf *path, const char *name, const char *bound)
{
	AUTO(free) char *spelt = bound ? time_range_spell_for_others(bound) : NULL;

	url_add_parameter(path, name, spelt ?: "");
}

/* `picks` has the options that may pick tasks. */
static int fetch_history(const struct args *args, const struct args *picks, const char *since,
			 const char *until, bool compact, struct profile **ret, struct error *error)
{
	AUTO_DONE(buf_done) struct buf path = { 0 };

	buf_printf(&path, "/v1/history/file?compact=%s", compact ? "true" : "false");
	add_bound(&path, "since", since);
	add_bound(&path, "until", until);
	VEC_EACH(arg, &picks->options)
		if (match_option_picks_tasks(arg->name))
			url_add_parameter(&path, arg->name, arg->value);

	int err = fetch(args, path.data, "history", WITH_SAMPLE_TIMES, ret, error);

	if (!err)
		(*ret)->is_time_range = true;
	return err;
}

static int open_history(const struct args *args, const char *since, const char *until, bool compact,
			struct profile **ret, struct error *error)
{
	return fetch_history(args, args, since, until, compact, ret, error);
}

int source_open_all_history(const struct args *args, const char *since, const char *until,
			    struct profile **ret, struct error *error)
{
	return fetch_history(args, &(struct args){ 0 }, since, until, true, ret, error);
}

static int open_named(const struct args *args, const char *source, enum sample_times times,
		      struct profile **ret, struct error *error)
{
	if (source_is_file(source) && !str_equal(source, "-") && foreign_file_is_at(source))
		return foreign_file_open(source, NULL, ret, error);
	if (source_is_file(source))
		return profile_open(str_equal(source, "-") ? "/dev/stdin" : source, times, ret, error);
	if (source && !*source)
		return error_set(error, -EINVAL, "the source is empty; name a .profd file or a session");

	int err = open_session(args, source, times, ret, error);

	if ((err == -ENOENT || err == -EHOSTUNREACH) && source && access(source, F_OK) == 0)
		return error_set(error, -ENOENT,
				 "found no session '%s'; for the file of that name, write './%s'", source,
				 source);
	return err;
}

static int open_any(const struct args *args, const char *source, bool compact, enum sample_times times,
		    struct profile **ret, struct error *error)
{
	const char *since = args_value(args, "since"), *until = args_value(args, "until");

	if (!source && (since || until))
		return open_history(args, since, until, compact, ret, error);
	return open_named(args, source, times, ret, error);
}

int source_open(const struct args *args, const char *source, struct profile **ret, struct error *error)
{
	return open_any(args, source, true, WITH_SAMPLE_TIMES, ret, error);
}

int source_open_to_report(const struct args *args, const char *source, const struct query *query,
			  struct profile **ret, struct error *error)
{
	return open_any(args, source, true, report_needs_times(query) ? WITH_SAMPLE_TIMES : WITH_PHASES_ONLY,
			ret, error);
}

int source_open_to_keep(const struct args *args, const char *source, struct profile **ret,
			struct error *error)
{
	return open_any(args, source, false, WITH_SAMPLE_TIMES, ret, error);
}

int source_open_time_range(const struct args *args, const char *source, const char *since, const char *until,
			   struct profile **ret, struct error *error)
{
	AUTO(profile_free) struct profile *whole = NULL;
	struct span span;

	if (!source)
		return open_history(args, since, until, true, ret, error);

	int err = open_named(args, source, WITH_SAMPLE_TIMES, &whole, error)
			  ?: time_range_find_in(whole, since, until, &span, error);

	err = err ?: profile_merge(&(struct merge_part){ whole, NULL }, 1, span.from, span.to, ret, error);
	if (!err)
		(*ret)->is_time_range = true;
	return err;
}

char *source_flags(const struct args *args, const char *source)
{
	static const char *const addressing[] = { "socket", "token-file", "ca-file" };
	struct buf flags = { 0 };

	if (source_is_file(source))
		return NULL;
	VEC_EACH(arg, &args->options) {
		if (str_equal(arg->name, "remote")) {
			buf_add_str(&flags, " -H ");
			escape_shell(&flags, arg->value);
		}
	}
	for (size_t i = 0; i < ARRAY_LEN(addressing); i++) {
		if (args_has(args, addressing[i])) {
			buf_printf(&flags, " --%s ", addressing[i]);
			escape_shell(&flags, args_value(args, addressing[i]));
		}
	}
	return flags.data;
}
