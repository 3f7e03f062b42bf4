#include "daemon/session/store.h"

#include "daemon/session/recover.h"
#include "lib/base/io.h"
#include "lib/base/parse.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SESSIONS "sessions"
#define LAST_ID "last-id" /* also the lock */
#define SUFFIX ".profd"

struct store {
	char *folder;
	int folder_fd, sessions_fd, last_id_fd;
	uint64_t last_id;
	struct disk *disk;
};

static int store_prepare(struct store *store, struct error *error)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };

	if (io_make_folders(store->folder, 0755) ||
	    (store->folder_fd = open(store->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    (mkdirat(store->folder_fd, SESSIONS, 0700) && errno != EEXIST) ||
	    (store->sessions_fd = openat(store->folder_fd, SESSIONS,
					 O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW)) < 0 ||
	    (store->last_id_fd =
		     openat(store->folder_fd, LAST_ID, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)) < 0)
		return error_set(error, last_error(),
				 "cannot keep state in '%s': %m; choose another with --state-dir",
				 store->folder);
	if (flock(store->last_id_fd, LOCK_EX | LOCK_NB))
		return error_set(
			error, -EBUSY,
			"another profd is using the state folder '%s'; stop it, or choose another with --state-dir",
			store->folder);
	if (io_read_all(store->last_id_fd, KIB, &text) == 0)
		parse_uint(buf_str(&text), 0, UINT32_MAX, &store->last_id);
	return 0;
}

int store_new(const char *folder, struct disk *disk, struct store **ret, struct error *error)
{
	struct store *store = NEW(struct store);

	*store = (struct store){ str_dup(folder), -1, -1, -1, 0, disk };

	int err = store_prepare(store, error);

	if (err)
		store_free(store, false);
	else
		*ret = store;
	return err;
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

typedef VEC(uint64_t) number_list;

static number_list list_numbers(const struct store *store)
{
	AUTO(free) char *path = str_format("%s/" SESSIONS, store->folder);
	DIR *dir = opendir(path);
	number_list numbers = { 0 };

	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		char *name = entry->d_name, *end;
		uint64_t number =
			name[0] == 's' && name[1] > '0' && name[1] <= '9' ? strtoull(name + 1, &end, 10) : 0;

		if (number && number <= UINT32_MAX && str_equal(end, SUFFIX))
			vec_push(&numbers, number);
	}
	if (dir)
		closedir(dir);
	vec_sort(&numbers, compare_numbers);
	return numbers;
}

static void format_id(uint64_t number, char ret[SESSION_NAME_SIZE])
{
	snprintf(ret, SESSION_NAME_SIZE, "s%" PRIu64, number);
}

static int open_session(const struct store *store, const char *id, int flags)
{
	AUTO(free) char *name = str_format("%s" SUFFIX, id);
	int fd = openat(store->sessions_fd, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);

	return fd < 0 ? last_error() : fd;
}

/* Only what we made is removed, whatever else the folder holds. */
static void store_erase(struct store *store)
{
	AUTO_DONE(vec_done) number_list numbers = list_numbers(store);
	struct error ignored;

	VEC_EACH(number, &numbers) {
		char id[SESSION_NAME_SIZE];

		format_id(*number, id);
		store_remove(store, id, &ignored);
	}
	unlinkat(store->folder_fd, SESSIONS, AT_REMOVEDIR);
	unlinkat(store->folder_fd, LAST_ID, 0);
	rmdir(store->folder);
}

void store_free(struct store *store, bool erase)
{
	if (!store)
		return;
	if (erase)
		store_erase(store);
	fd_close(&store->folder_fd);
	fd_close(&store->sessions_fd);
	fd_close(&store->last_id_fd);
	free(store->folder);
	free(store);
}

static void list_one(struct store *store, uint64_t number, session_rows *out)
{
	struct session_row row = { 0 };
	struct error error;

	format_id(number, row.id);

	AUTO_FD int fd = open_session(store, row.id, O_RDWR);

	if (recover_file(fd, row.id, &row, &error))
		log_line("leaving out a stored session: %s", error.text);
	else
		vec_push(out, row);
}

void store_list(struct store *store, session_rows *out)
{
	AUTO_DONE(vec_done) number_list numbers = list_numbers(store);

	VEC_EACH(number, &numbers) {
		store->last_id = MAX(store->last_id, *number);
		list_one(store, *number, out);
	}
}

int store_create(struct store *store, char ret_id[SESSION_NAME_SIZE], struct error *error)
{
	AUTO(free) char *text = str_format("%" PRIu64 "\n", ++store->last_id);

	format_id(store->last_id, ret_id);

	int fd = pwrite(store->last_id_fd, text, strlen(text), 0) < 0
			 ? last_error()
			 : open_session(store, ret_id, O_RDWR | O_CREAT | O_EXCL);

	if (fd < 0)
		return error_set(error, -EIO, "cannot create a session's file in '%s': %s; make room there",
				 store->folder, strerror(-fd));
	disk_sync(store->disk, store->last_id_fd);
	disk_sync(store->disk, store->sessions_fd);
	return fd;
}

int store_open(struct store *store, const char *id, struct error *error)
{
	int fd = open_session(store, id, O_RDONLY);

	if (fd < 0)
		return error_set(error, fd,
				 "cannot open the file of session %s: %s; forget it with 'profctl rm %s'", id,
				 strerror(-fd), id);
	return fd;
}

void store_sync(struct store *store, int fd)
{
	disk_sync(store->disk, fd);
}

int store_remove(struct store *store, const char *id, struct error *error)
{
	AUTO(free) char *name = str_format("%s" SUFFIX, id);
	AUTO_FD int last_use = open_session(store, id, O_RDONLY);

	if (unlinkat(store->sessions_fd, name, 0) && errno != ENOENT)
		return error_set(error, -EIO, "cannot remove '%s/" SESSIONS "/%s': %m", store->folder, name);
	disk_close(store->disk, take_fd(&last_use));
	return 0;
}
