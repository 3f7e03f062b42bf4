/*
 * /proc/PID/map_files reaches a file that was deleted, replaced or never had a name, but only while the
 * mapping lasts. After that the path is tried inside the process's root. Either way may lead to another file
 * by now, so each result is checked against what the kernel said was mapped.
 */
#include "daemon/profd/process/locate.h"

#include "daemon/profd/process/trial_mapping.h"
#include "lib/base/clock.h"
#include "lib/base/program.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum match {
	MATCH_NONE,
	MATCH_FILE,
	MATCH_LAYER, /* perf described the file that lies under it */
};

static enum match match_inode(int fd, const struct stat *st, const struct mapped *mapped)
{
	struct statfs fs;
	long generation = 0;

	if (fstatfs(fd, &fs))
		return MATCH_NONE;
	/* A new file often gets the number of one that was just deleted. */
	if ((fs.f_type == EXT4_SUPER_MAGIC || fs.f_type == XFS_SUPER_MAGIC) && mapped->generation &&
	    ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != (uint32_t)mapped->generation)
		return MATCH_NONE;
	if ((st->st_ino == mapped->inode && st->st_dev == mapped->device) ||
	    trial_mapping_matches_in_proc(fd, mapped))
		return MATCH_FILE;
	return fs.f_type == OVERLAYFS_SUPER_MAGIC && trial_mapping_matches_in_perf(fd, mapped) ? MATCH_LAYER
											       : MATCH_NONE;
}

/*
 * Neither mtime nor ctime proves a write by itself: anyone can set the first, and a rename changes the
 * second. A write changes both. An overlay has no generations, so there only its birth gives away a new file
 * that has an old one's number and mtime.
 */
static bool made_or_written_since(int fd, const struct stat *st, uint64_t time)
{
	uint64_t wall = clock_wall(), then = wall - (clock_now() - time) + MILLISECOND, born = 0;
	struct statx more;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &more) == 0 && more.stx_mask & STATX_BTIME)
		born = more.stx_btime.tv_sec * SECOND + more.stx_btime.tv_nsec;
	return (born > then && born <= wall) ||
	       (timespec_ns(&st->st_mtim) > then && timespec_ns(&st->st_ctim) > then &&
		timespec_ns(&st->st_ctim) <= wall);
}

/*
 * Closing a target's file may block, so it is kept among the descriptors that starting a helper does not
 * touch.
 */
static int move_up(int opened)
{
	AUTO_FD int low = opened;

	return low < 0 || low >= PROGRAM_UNCOPIED_FD ? take_fd(&low)
						     : fcntl(low, F_DUPFD_CLOEXEC, PROGRAM_UNCOPIED_FD);
}

/*
 * Takes an O_PATH descriptor, or -1 with errno set. Opening a FIFO or a device for reading could block or
 * harm.
 */
static int open_if_same(int found, const struct mapped *mapped, struct located *ret)
{
	AUTO_FD int handle = found;
	char path[32];

	if (handle < 0 || fstat(handle, &ret->st))
		return last_error();
	if (!S_ISREG(ret->st.st_mode))
		return -ESTALE;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);

	AUTO_FD int fd = move_up(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));

	if (fd < 0)
		return last_error();

	enum match match = match_inode(fd, &ret->st, mapped);

	if (match == MATCH_NONE || made_or_written_since(fd, &ret->st, mapped->time))
		return -ESTALE;
	if (match == MATCH_LAYER)
		ret->path = procfs_path_behind(path);
	return take_fd(&fd);
}

int locate_file(const struct mapped *mapped, int root_fd, struct located *ret, struct error *error)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	char path[96];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapped->tid, mapped->start,
		 mapped->end);

	int fd = open_if_same(open(path, O_PATH | O_CLOEXEC), mapped, ret);

	/* A rename or a mount anywhere on the machine can make the kernel ask for another try. */
	for (int tries = 0; root_fd >= 0 && fd < 0 && (tries == 0 || (fd == -EAGAIN && tries < 8)); tries++)
		fd = open_if_same(syscall(SYS_openat2, root_fd, mapped->path, &how, sizeof(how)), mapped,
				  ret);
	if (fd == -ENOENT || fd == -ESTALE || fd == -ESRCH)
		return error_set(error, fd, "it was deleted or replaced before profd could open it");
	return fd < 0 ? error_set(error, fd, "it could not be opened: %s", strerror(-fd)) : fd;
}
