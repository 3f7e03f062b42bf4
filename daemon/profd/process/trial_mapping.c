#include "daemon/profd/process/trial_mapping.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Enough for a record with the longest path. */
#define DATA_PAGES 2

struct map_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
};

/* Neither trial is executable, so neither comes back to the collector as new code of its own. */
static void *map_one_page(int fd)
{
	return mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
}

bool trial_mapping_matches_in_proc(int fd, const struct mapped *mapped)
{
	AUTO_DONE(buf_done) struct buf maps = { 0 };
	void *memory = map_one_page(fd);
	char start[24];
	unsigned major, minor;
	uint64_t inode;

	if (memory == MAP_FAILED)
		return false;

	int err = procfs_read(getpid(), "maps", &maps);

	munmap(memory, 1);
	snprintf(start, sizeof(start), "%08" PRIxPTR "-", (uintptr_t)memory);

	char *rest = err ? NULL : maps.data, *line;

	while ((line = strsep(&rest, "\n")) && !str_starts(line, start))
		continue;
	return line && sscanf(line, "%*s %*s %*s %x:%x %" SCNu64, &major, &minor, &inode) == 3 &&
	       makedev(major, minor) == mapped->device && inode == mapped->inode;
}

/* The event sees only this thread, so the mapping's record is the next one. */
static bool next_record_matches(struct perf_event_mmap_page *buffer, int fd, const struct mapped *mapped)
{
	uint64_t before = __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE);
	void *memory = map_one_page(fd);
	const struct map_record *record = (const void *)((char *)buffer + buffer->data_offset + before);

	if (memory == MAP_FAILED)
		return false;
	munmap(memory, 1);
	return __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE) > before &&
	       record->header.type == PERF_RECORD_MMAP2 && record->start == (uintptr_t)memory &&
	       makedev(record->major, record->minor) == mapped->device && record->inode == mapped->inode &&
	       record->generation == mapped->generation;
}

bool trial_mapping_matches_in_perf(int fd, const struct mapped *mapped)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.mmap_data = 1,
					.mmap2 = 1 };
	size_t size = (1 + DATA_PAGES) * (size_t)getpagesize();
	AUTO_FD int event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	void *buffer =
		event < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

	if (buffer == MAP_FAILED)
		return false;

	bool matches = next_record_matches(buffer, fd, mapped);

	munmap(buffer, size);
	return matches;
}
