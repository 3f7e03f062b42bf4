/*
 * A debug file is opened with the rights of its module's owner, who is often root. So its mode, and that of
 * each folder above it, must let in all who can read the module. A closed folder is no obstacle if the module
 * is in it too, as in a private home folder.
 *
 * Users can choose their own mounts and links. So folders are reached by descriptor and compared by inode,
 * never by path.
 */
#include "lib/symbols/sharing.h"

#include "lib/base/io.h"
#include "lib/symbols/handle.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool admits_readers(const struct stat *st, const struct symbol_file *module)
{
	mode_t others = S_ISDIR(st->st_mode) ? S_IXOTH : S_IROTH, group = others << 3;

	if (st->st_mode & others || !(module->shared_mode & (S_IRGRP | S_IROTH)))
		return true;
	return !(module->shared_mode & S_IROTH) && st->st_mode & group && st->st_gid == module->gid;
}

static char *path_of(int fd)
{
	AUTO(free) char *link = str_format("/proc/thread-self/fd/%d", fd);

	return io_read_link(link);
}

/* The folder that holds an open file now, whatever links led to it. Negative if it is not within `root`. */
static int find_folder(int fd, int root)
{
	AUTO(free) char *path = path_of(fd);
	AUTO(free) char *top = path_of(root);
	struct stat opened, listed;

	if (!path || !top || !str_starts(path, top))
		return -1;

	const char *within = path + strlen(top), *name = path_base(within);
	AUTO(free) char *above = str_format("%.*s.", (int)(name - within), within);
	AUTO_FD int folder = handle_find(root, above, O_DIRECTORY, RESOLVE_IN_ROOT);

	if (folder < 0 || fstat(fd, &opened) || fstatat(folder, name, &listed, AT_SYMLINK_NOFOLLOW))
		return -1;
	return is_same_file(&opened, &listed) ? take_fd(&folder) : -1;
}

typedef VEC(struct stat) folder_list;

/* Lists the folders above an open file, from its own up to `root`. Returns whether it got there. */
static bool list_folders(int fd, int root, folder_list *ret)
{
	AUTO_FD int folder = find_folder(fd, root);
	struct stat top, st;

	if (fstat(root, &top))
		return false;
	while (ret->len < PATH_MAX / 2 && folder >= 0 && fstat(folder, &st) == 0) {
		AUTO_FD int below = folder;

		vec_push(ret, st);
		folder = openat(below, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (is_same_file(&st, &top))
			return true;
	}
	return false;
}

static bool holds_module(const struct stat *folder, const struct symbol_file *module)
{
	AUTO_DONE(vec_done) folder_list above = { 0 };

	list_folders(module->fd, module->root_fd, &above);
	VEC_EACH(each, &above)
		if (is_same_file(each, folder))
			return true;
	return false;
}

bool debug_file_is_as_open(int fd, int root, const struct symbol_file *module)
{
	AUTO_DONE(vec_done) folder_list above = { 0 };
	struct stat st;

	if (fstat(fd, &st) || !admits_readers(&st, module) || !list_folders(fd, root, &above))
		return false;
	VEC_EACH(folder, &above)
		if (!admits_readers(folder, module))
			return holds_module(folder, module);
	return true;
}
