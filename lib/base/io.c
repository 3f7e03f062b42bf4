#include "lib/base/io.h"

#include "lib/base/error.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

union fd_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

int io_write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (written < 0)
			return last_error();
		done += written;
	}
	return 0;
}

int io_read_all(int fd, size_t limit, struct buf *out)
{
	for (size_t total = 0; total <= limit;) {
		size_t len = out->len, step = MAX(4 * KIB, MIN(total, MIB));
		void *space = buf_extend(out, step);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, space, step));

		buf_truncate(out, len + MAX(got, 0));
		if (got <= 0)
			return got ? last_error() : 0;
		total += got;
	}
	return -EFBIG;
}

int io_read_file(const char *path, size_t limit, struct buf *out)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? last_error() : io_read_all(fd, limit, out);
}

ssize_t io_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, (char *)data + done, size - done, offset + done));

		if (got < 0)
			return last_error();
		if (!got)
			break;
		done += got;
	}
	return done;
}

char *io_read_link(const char *path)
{
	char target[PATH_MAX] = "";

	return readlink(path, target, sizeof(target) - 1) > 0 ? str_dup(target) : NULL;
}

int io_make_folders(const char *path, mode_t mode)
{
	AUTO(free) char *copy = str_format("%s/", path);

	for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(copy, mode) && errno != EEXIST)
			return last_error();
		*slash = '/';
	}
	return 0;
}

int io_memory_file(const char *name, const void *data, size_t size)
{
	AUTO_FD int fd = memfd_create(name, MFD_CLOEXEC);
	int err = fd < 0 ? last_error() : io_write(fd, data, size);

	if (err)
		return err;
	return lseek(fd, 0, SEEK_SET) ? last_error() : take_fd(&fd);
}

/* -ECONNREFUSED if nothing listens, and -ESRCH if something does although the process that began to has gone.
 */
static int try_socket(const char *path)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct ucred peer;

	str_copy(address.sun_path, sizeof(address.sun_path), path);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    (peer.pid && kill(peer.pid, 0)))
		return last_error();
	return 0;
}

bool io_socket_is_dead(const char *path)
{
	struct stat st;

	if (stat(path, &st) || !S_ISSOCK(st.st_mode))
		return false;

	int result = try_socket(path);

	/* A daemon's server outlives it by a moment. */
	for (int naps = 0; result == -ESRCH && naps < 200; naps++) {
		usleep(10000);
		result = try_socket(path);
	}
	return result == -ECONNREFUSED;
}

int message_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count)
{
	union fd_space space = { .bytes = { 0 } };
	struct iovec iov = { (void *)data, size };
	struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };

	assert(fd_count <= MESSAGE_MAX_FDS);
	if (fd_count) {
		message.msg_control = &space;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		space.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		memcpy(CMSG_DATA(&space.header), fds, fd_count * sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0 ? last_error() : 0;
}

ssize_t message_receive(int socket, void *data, size_t size, int *ret_fds, size_t fd_count)
{
	union fd_space space;
	struct iovec iov = { data, size };
	struct msghdr message = {
		.msg_iov = &iov, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof(space)
	};

	for (size_t i = 0; i < fd_count; i++)
		ret_fds[i] = -1;

	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	if (got < 0)
		return last_error();
	if (message.msg_flags & MSG_TRUNC)
		got = -EMSGSIZE;

	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	bool has_fds = header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS;

	for (size_t i = 0; has_fds && CMSG_LEN((i + 1) * sizeof(int)) <= header->cmsg_len; i++) {
		int fd;

		memcpy(&fd, CMSG_DATA(header) + i * sizeof(int), sizeof(fd));
		if (got > 0 && i < fd_count)
			ret_fds[i] = fd;
		else
			close(fd);
	}
	return got;
}
