#include "daemon/record/gauges.h"

#include "lib/base/io.h"

static void add(struct collector *collector, uint64_t consumers, const struct labels *labels,
		struct gauge gauge)
{
	BITS_EACH(consumer, consumers & ~consumer_bit(ALWAYS_ON))
		recorder_add_gauge(collector->recorders[consumer], labels, gauge);
}

static const char *read_text(const char *path, struct buf *text)
{
	buf_truncate(text, 0);
	return io_read_file(path, MIB, text) ? "" : buf_str(text);
}

/* Returns false if there is no earlier reading to compare with. */
static bool cpu_permille(struct gauges *gauges, const char *stat, uint64_t *ret)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IOWAIT,
		IRQ,
		SOFTIRQ,
		STEAL,
		COLUMNS
	};
	struct gauges before = *gauges, now = { 0 };
	char *at = (char *)stat + strcspn(stat, " ");

	for (int column = USER; column < COLUMNS; column++) {
		uint64_t ticks = strtoull(at, &at, 10);

		now.total += ticks;
		now.busy += column == IDLE || column == IOWAIT ? 0 : ticks;
	}
	if (now.total <= before.total)
		return false;
	*gauges = now;
	*ret = MIN(1000, 1000 * (now.busy - MIN(now.busy, before.busy)) / (now.total - before.total));
	return before.total != 0;
}

static void read_machine(struct gauges *gauges, struct collector *collector, uint64_t time)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };
	uint64_t takers = collector_takers(collector), permille;

	if (cpu_permille(gauges, read_text("/proc/stat", &text), &permille))
		add(collector, takers, NULL, (struct gauge){ time, GAUGE_MACHINE_CPU_PERMILLE, 0, permille });

	const char *memory = read_text("/proc/meminfo", &text);
	uint64_t used = (procfs_field(memory, "MemTotal:") - procfs_field(memory, "MemAvailable:")) * KIB;

	if (*memory)
		add(collector, takers, NULL, (struct gauge){ time, GAUGE_MACHINE_MEMORY_BYTES, 0, used });

	const char *load = read_text("/proc/loadavg", &text);

	if (*load)
		add(collector, takers, NULL,
		    (struct gauge){ time, GAUGE_MACHINE_LOAD_MILLI, 0,
				    (uint64_t)(strtod(load, NULL) * 1000) });
}

void gauges_read(struct gauges *gauges, struct collector *collector, uint64_t time)
{
	struct process *process;

	read_machine(gauges, collector, time);
	TAILQ_FOREACH(process, &collector->tasks.present, link) {
		struct thread *thread = process->active ? process_live_thread(process) : NULL;
		uint64_t takers =
			thread ? collector_takers_of(collector, thread) & ~consumer_bit(ALWAYS_ON) : 0;

		if (!takers)
			continue;
		process->active = false;
		process->is_gauged = true;
		add(collector, takers, thread_labels(thread),
		    (struct gauge){ time, GAUGE_RESIDENT_BYTES, 0, procfs_resident_bytes(thread->tid) });
	}
}
