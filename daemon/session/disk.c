#include "daemon/session/disk.h"

#include "daemon/pool.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* One that may be running, and one that has yet to start and so covers every write until then. */
#define MAX_SYNCS_OF_A_FILE 2

struct disk {
	struct pool *pool;
	struct map syncs; /* how many are asked for, by inode */
	int err;
};

struct disk_job {
	struct job job;
	struct disk *disk;
	int fd;
	uint64_t inode; /* to sync, or 0 */
	char *name;	/* to remove from the folder `fd`, or NULL */
	int err;
};

struct disk *disk_new(void)
{
	struct disk *disk = NEW(struct disk);

	disk->pool = pool_new(&(struct pool_options){ .max_threads = 1, .patience_ns = HOUR });
	return disk;
}

void disk_free(struct disk *disk)
{
	if (!disk)
		return;
	pool_free(disk->pool);
	map_done(&disk->syncs);
	free(disk);
}

static void job_run(struct job *job, struct symbols *symbols)
{
	struct disk_job *work = (struct disk_job *)job;

	(void)symbols;
	/* Some file systems cannot sync a folder, and need not. */
	if (work->inode && fdatasync(work->fd) && errno != EINVAL)
		work->err = last_error();
	if (work->name)
		unlinkat(work->fd, work->name, 0);
	fd_close(&work->fd);
}

static void job_done(struct job *job)
{
	AUTO(free) struct disk_job *work = (struct disk_job *)job;
	struct disk *disk = work->disk;
	uint64_t asked = map_get(&disk->syncs, work->inode);

	if (work->fd >= 0)
		job_run(job, NULL);
	if (asked > 1)
		map_put(&disk->syncs, work->inode, asked - 1);
	else
		map_remove(&disk->syncs, work->inode);
	disk->err = work->err ?: disk->err;
	free(work->name);
}

static void submit(struct disk *disk, int fd, uint64_t inode, const char *name)
{
	struct disk_job *work = NEW(struct disk_job);

	*work = (struct disk_job){ { job_run, job_done, NULL }, disk, fd, inode,
				   name ? str_dup(name) : NULL, 0 };
	pool_submit(disk->pool, &work->job);
}

void disk_sync(struct disk *disk, int fd)
{
	struct stat st;

	if (!disk || fstat(fd, &st) || map_get(&disk->syncs, st.st_ino) >= MAX_SYNCS_OF_A_FILE)
		return;
	map_put(&disk->syncs, st.st_ino, map_get(&disk->syncs, st.st_ino) + 1);
	submit(disk, fcntl(fd, F_DUPFD_CLOEXEC, 0), st.st_ino, NULL);
}

void disk_remove(struct disk *disk, int folder, const char *name)
{
	submit(disk, fcntl(folder, F_DUPFD_CLOEXEC, 0), 0, name);
}

void disk_close(struct disk *disk, int fd)
{
	if (disk && fd >= 0)
		submit(disk, fd, 0, NULL);
	else
		fd_close(&fd);
}

int disk_take_error(struct disk *disk)
{
	int err = disk->err;

	disk->err = 0;
	return err;
}
