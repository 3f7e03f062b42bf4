#include "daemon/profd/process/opener.h"

#include "daemon/profd/base/pool.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

struct opener {
	struct pool *opening, *closing;
	struct map last_by_device; /* the end of each file system's queue */
	struct map asked_at;	   /* by device: when the first of that queue was submitted */
	bool stopping;
};

struct open_job {
	struct job job;
	struct opener *opener;
	struct open_job *behind;
	struct mapped mapped;
	int root_fd;
	opener_fn *done;
	void *context;
	struct opened opened;
};

struct close_job {
	struct job job;
	int fd;
};

static void open_run(struct job *job, struct symbols *symbols)
{
	struct open_job *open = (struct open_job *)job;
	struct opened *opened = &open->opened;
	struct statfs fs;

	(void)symbols;
	opened->fd = locate_file(&open->mapped, open->root_fd, &opened->located, &opened->error);
	/* FUSE tells its server of every close, and an overlay may lie on FUSE. */
	opened->may_block_on_close =
		opened->fd >= 0 && (fstatfs(opened->fd, &fs) || fs.f_type == FUSE_SUPER_MAGIC ||
				    fs.f_type == OVERLAYFS_SUPER_MAGIC);
}

static void submit(struct open_job *open)
{
	map_put(&open->opener->asked_at, open->mapped.device, clock_now());
	pool_submit(open->opener->opening, &open->job);
}

static void open_done(struct job *job)
{
	struct open_job *open = (struct open_job *)job;
	struct opener *opener = open->opener;

	map_remove(&opener->asked_at, open->mapped.device);
	if (!open->behind)
		map_remove(&opener->last_by_device, open->mapped.device);
	do {
		struct open_job *behind = open->behind;

		open->done(open->context, &open->opened);
		free(open->opened.located.path);
		free(open->mapped.path);
		free(open);
		open = behind;
	} while (open && opener->stopping);
	if (open)
		submit(open);
}

void opener_open(struct opener *opener, const struct mapped *mapped, int root_fd, opener_fn *done,
		 void *context)
{
	struct open_job *open = NEW(struct open_job),
			*last = map_get_ptr(&opener->last_by_device, mapped->device);

	*open = (struct open_job){
		{ open_run, open_done, NULL }, opener, NULL, *mapped, root_fd, done, context,
		.opened.fd = -ECANCELED
	};
	open->mapped.path = str_dup(mapped->path);
	map_put_ptr(&opener->last_by_device, mapped->device, open);
	if (last)
		last->behind = open;
	else
		submit(open);
}

bool opener_has_waited_since(const struct opener *opener, uint64_t device, uint64_t time)
{
	uint64_t asked_at = map_get(&opener->asked_at, device);

	return asked_at && asked_at < time;
}

static void close_run(struct job *job, struct symbols *symbols)
{
	(void)symbols;
	close(((struct close_job *)job)->fd);
}

static void close_done(struct job *job)
{
	free(job);
}

void opener_close(struct opener *opener, int fd, bool may_block)
{
	if (!may_block) {
		fd_close(&fd);
		return;
	}

	struct close_job *job = NEW(struct close_job);

	*job = (struct close_job){ { close_run, close_done, NULL }, fd };
	pool_submit(opener->closing, &job->job);
}

struct opener *opener_new(void)
{
	struct pool_options options = { .max_threads = 16,
					.patience_ns = 20 * MILLISECOND,
					.nice = URGENT_NICE };
	struct opener *opener = NEW(struct opener);

	opener->opening = pool_new(&options);
	opener->closing = pool_new(&options);
	return opener;
}

void opener_stop(struct opener *opener)
{
	opener->stopping = true;
	pool_free(take(opener->opening));
}

void opener_free(struct opener *opener)
{
	pool_free(opener->closing);
	map_done(&opener->last_by_device);
	map_done(&opener->asked_at);
	free(opener);
}
