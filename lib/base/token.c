#include "lib/base/token.h"

#include "lib/base/io.h"

#include <fcntl.h>
#include <sys/stat.h>

#define CURE "make one with 'openssl rand -hex 32'"
#define MAX_FILE_SIZE (4 * KIB)

static int read_private_file(const char *path, struct buf *out, struct error *error)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat st;

	if (fd < 0 || fstat(fd, &st))
		return error_set(error, last_error(),
				 "cannot open the token file '%s': %m; check the path and its owner", path);
	if (S_ISREG(st.st_mode) && (st.st_mode & (S_IROTH | S_IWOTH | S_IRGRP | S_IWGRP)))
		return error_set(error, -EPERM,
				 "the token file '%s' is open to other users (mode %03o); run: chmod 600 %s",
				 path, st.st_mode & 0777, path);

	int err = io_read_all(fd, MAX_FILE_SIZE, out);

	if (err && err != -EFBIG)
		return error_set(error, err, "cannot read the token file '%s': %s; check the path", path,
				 strerror(-err));
	return 0;
}

static bool is_one_word(const char *text)
{
	while (*text > ' ' && *text < 0x7f)
		text++;
	return !*text;
}

int token_read(const char *path, char **ret_token, struct error *error)
{
	AUTO_DONE(buf_done) struct buf file = { 0 };
	int err = read_private_file(path, &file, error);

	if (err)
		return err;
	if (memchr(buf_str(&file), '\0', file.len))
		return error_set(error, -EBADMSG,
				 "the token file '%s' is binary or UTF-16; save it as plain text, or " CURE,
				 path);

	const char *token = str_trim(file.data + str_bom_len(file.data));

	if (file.len > MAX_FILE_SIZE || strlen(token) > TOKEN_MAX_LEN)
		return error_set(error, -EFBIG, "the token in '%s' is over %d bytes, the limit; " CURE, path,
				 TOKEN_MAX_LEN);
	if (!*token)
		return error_set(error, -ENODATA, "the token file '%s' is empty; " CURE, path);
	if (!is_one_word(token))
		return error_set(error, -EBADMSG,
				 "the token in '%s' must be one word of printable ASCII; " CURE, path);
	*ret_token = str_dup(token);
	return 0;
}
