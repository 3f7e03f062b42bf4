#include "daemon/runtime/python_sleeper.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* BPF's helpers take no context, so theirs is kept here. */
static __thread struct {
	uint32_t tid;
	struct buf *records;
	size_t last_start; /* of the last record */
	__u64 slot;
} reading;

static long python_read(void *to, size_t size, uint64_t address)
{
	ssize_t got = process_vm_readv(reading.tid, &(struct iovec){ to, size }, 1,
				       &(struct iovec){ (void *)address, size }, 1, 0);

	if (got == (ssize_t)size)
		return 0;
	memset(to, 0, size);
	return -EFAULT;
}

static uint64_t user_word(uint64_t address)
{
	uint64_t word;

	python_read(&word, sizeof(word), address);
	return word;
}

static void *python_reserve(size_t size)
{
	reading.last_start = reading.records->len;
	return sleeper_record_add(reading.records, size);
}

static long python_output(const void *record, size_t size)
{
	memcpy(python_reserve(size), record, size);
	return 0;
}

/* Nothing is cached. */
static __u64 *python_told_slot(uint64_t hash)
{
	(void)hash;
	reading.slot = 0;
	return &reading.slot;
}

#define PYTHON_STEP static
#define PYTHON_NO_UNROLL
#define barrier_var(value) (void)(value)
#define python_thread_slot python_told_slot
#define python_submit(record) (void)(record)
#define python_discard(record) buf_truncate(reading.records, reading.last_start)

#include "bpf/python_frames.h"

void python_read_sleeper(const struct sleeping_thread *thread, struct buf *records)
{
	struct python_reader reader = { .thread_pointer = thread->thread_pointer,
					.record.header = *thread->sample };
	AUTO_FD int pidfd = syscall(SYS_pidfd_open, thread->pid, 0);

	if (pidfd < 0 ||
	    bpf_map_lookup_elem(probes_map_fd(thread->probes, PYTHON_PROCESS_MAP), &pidfd, &reader.process))
		return;
	reading.tid = thread->tid;
	reading.records = records;
	python_read_thread(&reader);
}
