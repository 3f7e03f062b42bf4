#include "cli/source.h"

#include "cli/client.h"
#include "lib/profile/reader.h"
#include "lib/render/escape.h"

#include <strings.h>
#include <unistd.h>

bool source_is_file(const char *source)
{
	const char *extension = source ? strrchr(source, '.') : NULL;

	return source && (strchr(source, '/') || str_equal(source, "-") ||
			  (extension && strcasecmp(extension, ".profd") == 0));
}

static int open_session(const struct args *args, const char *session, struct profile **ret,
			struct error *error)
{
	AUTO(client_free) struct client *client = NULL;
	AUTO(free) char *path = client_session_path(session, "/file");
	int err = client_new(args, &client, error);

	if (err)
		return err;

	AUTO_FD int fd = client_download(client, path, error);
	AUTO(profile_free) struct profile *profile = profile_new();

	err = fd < 0 ? fd : profile_read(profile, fd, 0, session ?: "the latest session", error);
	if (!err)
		*ret = take(profile);
	return err;
}

int source_open(const struct args *args, const char *source, struct profile **ret, struct error *error)
{
	if (source_is_file(source))
		return profile_open(str_equal(source, "-") ? "/dev/stdin" : source, ret, error);
	if (source && !*source)
		return error_set(error, -EINVAL, "the source is empty; name a .profd file or a session");

	int err = open_session(args, source, ret, error);

	if ((err == -ENOENT || err == -EHOSTUNREACH) && source && access(source, F_OK) == 0)
		return error_set(error, -ENOENT,
				 "found no session '%s'; for the file of that name, write './%s'", source,
				 source);
	return err;
}

char *source_flags(const struct args *args, const char *source)
{
	static const char *const addressing[] = { "socket", "host", "token-file", "ca-file" };
	struct buf flags = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(addressing) && !source_is_file(source); i++) {
		if (args_has(args, addressing[i])) {
			buf_printf(&flags, " --%s ", addressing[i]);
			escape_shell(&flags, args_value(args, addressing[i]));
		}
	}
	return flags.data;
}
