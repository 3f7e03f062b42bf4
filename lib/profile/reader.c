#include "lib/profile/reader.h"

#include "lib/base/clock.h"
#include "lib/base/io.h"
#include "lib/profile/allowance.h"
#include "lib/profile/unpacker.h"

#include <fcntl.h>
#include <unistd.h>

/* The most that one file's chunks may inflate to. */
#define MAX_INFLATED (1024 * MIB)
/* No deflate stream inflates by more. */
#define MAX_DEFLATE_RATIO 1032
/* Any file's records may take this much memory, and a large file's so many times its size. */
#define ASSURED_ROOM (1024 * MIB)
#define MAX_EXPANSION 256

#define NOT_OURS "; profd writes no such file, so copy or record it again"

struct reading {
	struct profile *profile;
	const char *name;
	size_t allowance, limit; /* of memory: for any file, and for this one */
	size_t room;		 /* what is left of `limit` */
};

static int refuse_size(const struct reading *r, struct error *error)
{
	if (r->limit < r->allowance)
		return error_set(
			error, -EFBIG,
			"'%s' would take more than %zu MiB of memory, the limit for a file of its size" NOT_OURS,
			r->name, r->limit / MIB);
	return error_set(
		error, -EFBIG,
		"'%s' would take more than %zu MiB, half of the memory that this process may use; read it where there is more, or record for less time",
		r->name, r->limit / MIB);
}

static int refuse_excess(const struct reading *r, enum excess excess, struct error *error)
{
	static const struct {
		const char *what, *unit;
		size_t limit;
	} limits[] = {
		[EXCESS_DEPTH] = { "a stack", "frames", MAX_STACK_DEPTH },
		[EXCESS_INLINING] = { "a frame", "inlined functions", MAX_INLINE_DEPTH },
		[EXCESS_STRING] = { "a string", "bytes", MAX_STRING_SIZE },
	};

	if (excess == EXCESS_MEMORY)
		return refuse_size(r, error);
	return error_set(error, -EFBIG, "'%s' has %s of more than %zu %s, the limit" NOT_OURS, r->name,
			 limits[excess].what, limits[excess].limit, limits[excess].unit);
}

static int refuse_unreadable(const struct reading *r, int err, struct error *error)
{
	return error_set(error, err, "cannot read '%s': %s", r->name, strerror(-err));
}

/* Checks the header, and what the chunks say that they inflate to, before any is inflated. */
static int open_chunks(const struct reading *r, int fd, uint64_t size, struct chunk_reader *chunks,
		       struct error *error)
{
	int err = chunk_reader_init(chunks, fd, size, r->name, error);

	if (err || chunks->size <= MAX_INFLATED / MAX_DEFLATE_RATIO)
		return err;
	for (uint64_t inflated = 0; chunk_next(chunks) > 0;) {
		inflated += chunks->inflated_size;
		if (inflated > MAX_INFLATED)
			return error_set(
				error, -EFBIG,
				"'%s' inflates to more than %zu MiB, the limit; record for less time",
				r->name, MAX_INFLATED / MIB);
	}
	chunk_rewind(chunks);
	return 0;
}

/* Returns 0 at the end chunk. Otherwise *ret_good is how many bytes were valid. */
static int unpack_chunks(struct unpacker *unpacker, struct chunk_reader *chunks, uint64_t *ret_good)
{
	while (!unpacker_has_ended(unpacker)) {
		*ret_good = chunks->offset;

		int got = chunk_next(chunks);
		int err = got > 0 ? unpacker_add(unpacker, chunks) : got ?: -ENODATA;

		if (err)
			return err;
	}
	return 0;
}

static int read_file(struct reading *r, struct chunk_reader *chunks, struct error *error)
{
	AUTO(unpacker_free) struct unpacker *unpacker = unpacker_new(r->profile, r->room);
	uint64_t good = 0;
	int err = unpack_chunks(unpacker, chunks, &good);
	struct unpacked got = unpacker_finish(unpacker);

	r->room = got.room;
	if (got.excess)
		return refuse_excess(r, got.excess, error);
	if (!err)
		return 0;
	if (err != -ENODATA && err != -EBADMSG)
		return refuse_unreadable(r, err, error);

	const char *fault = err == -ENODATA ? "cut short" : "damaged";

	if (!got.latest_ns)
		return error_set(error, err,
				 "'%s' is %s at byte %" PRIu64 ", before any sample; copy or save it again",
				 r->name, fault, good);
	r->profile->is_damaged = err == -EBADMSG;
	error_format(&r->profile->damage,
		     "'%s' is %s at byte %" PRIu64
		     ", so this shows only its first %.1f s; copy or save it again",
		     r->name, fault, good, (double)(got.latest_ns - got.start_ns) / SECOND);
	return 0;
}

static int read_lead_up(struct reading *r, struct chunk_reader *outer, struct error *error)
{
	AUTO_DONE(chunk_reader_done) struct chunk_reader chunks = { 0 };
	AUTO_FD int fd = chunk_find_lead_up(outer);

	chunk_rewind(outer);
	if (fd == -EFBIG)
		return error_set(error, fd, "'%s' has a lead-up of more than %zu MiB, the limit" NOT_OURS,
				 r->name, MAX_LEAD_UP_SIZE / MIB);
	if (fd < 0)
		return fd == -ENOENT ? 0 : refuse_unreadable(r, fd, error);

	int err = open_chunks(r, fd, 0, &chunks, error) ?: read_file(r, &chunks, error);

	r->profile->lead_up_ns = r->profile->progress.duration_ns;
	r->profile->recording.start_wall_ns = 0;
	return err;
}

int profile_read(struct profile *profile, int fd, uint64_t size, const char *name, struct error *error)
{
	AUTO_DONE(chunk_reader_done) struct chunk_reader chunks = { 0 };
	struct reading r = { .profile = profile, .name = name, .allowance = allowance_bytes() };
	int err = open_chunks(&r, fd, size, &chunks, error);

	r.room = r.limit = MIN(r.allowance, MAX(ASSURED_ROOM, chunks.size * MAX_EXPANSION));
	if (!err && !profile->recording.start_wall_ns)
		err = read_lead_up(&r, &chunks, error);
	return err ?: read_file(&r, &chunks, error);
}

int profile_load(int fd, const char *name, enum sample_times times, struct profile **ret, struct error *error)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	profile->forgets_times = times == WITH_PHASES_ONLY;

	int err = profile_read(profile, fd, 0, name, error);

	if (!err && profile->has_wrong_sums) {
		profile_free(profile);
		profile = profile_new();
		err = profile_read(profile, fd, 0, name, error);
	}
	if (!err)
		*ret = take(profile);
	return err;
}

/*
 * Chunks are read by offset, so a pipe is copied first. Copying stops early if it does not begin like a
 * profile.
 */
static int copy_pipe(int from)
{
	AUTO_FD int copy = io_memory_file("profile", NULL, 0);
	AUTO_DONE(chunk_reader_done) struct chunk_reader chunks = { 0 };
	AUTO(free) char *piece = mem_resize(NULL, 64, KIB);

	if (copy < 0)
		return copy;
	for (size_t total = 0; total <= MAX_INFLATED;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(from, piece, 64 * KIB));
		int err = got < 0 ? last_error() : io_write(copy, piece, got);

		if (err)
			return err;
		if (!got ||
		    (!total && chunk_reader_init(&chunks, copy, 0, "", &(struct error){ "" }) == -EBADMSG))
			return take_fd(&copy);
		total += got;
	}
	return -EFBIG;
}

int profile_open(const char *path, enum sample_times times, struct profile **ret, struct error *error)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return error_set(error, last_error(),
				 "cannot open '%s': %s; check the path and its permissions", path,
				 strerror(errno));

	bool is_pipe = lseek(fd, 0, SEEK_CUR) < 0;
	AUTO_FD int whole = is_pipe ? copy_pipe(fd) : take_fd(&fd);

	if (whole < 0)
		return error_set(error, whole, "cannot read '%s' as a stream: %s; save it to a file first",
				 path, strerror(-whole));
	return profile_load(whole, path, times, ret, error);
}
