/* Processes and threads, each in one row under its latest labels, or grouped by a label. */
#include "lib/profile/tasks.h"
#include "lib/view/tasks/labels.h"
#include "lib/view/tasks/usage.h"

/* The usage of one row. */
struct member {
	struct usage usage;
	uint32_t processes, threads;
	uint64_t peak_resident_bytes;
	const struct gauge *first, *last; /* of its memory, or NULL */
	bool is_oom_killed;
	const struct life_event *start, *exit; /* or NULL */
};

static const struct column process_columns[] = {
	{ "pid", "PID", TYPE_ID, 0 },
	{ "comm", "NAME", TYPE_TEXT, 0 },
	{ "oom_killed", "OOM-killed", TYPE_BOOL, COLUMN_SUFFIX },
	{ "start_ns", "START", TYPE_DURATION, COLUMN_OPTIONAL },
	{ "elapsed_ns", "ELAPSED", TYPE_DURATION, 0 },
	USAGE_COLUMNS,
	{ "threads", "THREADS", TYPE_COUNT, COLUMN_DETAIL },
	{ "peak_resident_bytes", "PEAK RSS", TYPE_BYTES, COLUMN_OPTIONAL },
	{ "resident_growth_bytes", "RSS GROWTH", TYPE_BYTES, COLUMN_DETAIL | COLUMN_SIGNED },
	{ "parent_pid", "PARENT", TYPE_ID, COLUMN_DETAIL },
	{ "exe", "EXE", TYPE_PATH, COLUMN_DETAIL },
	{ "cgroup", "CGROUP", TYPE_PATH, COLUMN_DETAIL },
	{ "unit", "UNIT", TYPE_TEXT, COLUMN_OPTIONAL },
	{ "container", "CONTAINER", TYPE_TEXT, COLUMN_OPTIONAL },
	{ "cmdline", "CMDLINE", TYPE_TEXT, COLUMN_OPTIONAL },
	{ "namespace", "NAMESPACE", TYPE_TEXT, COLUMN_OPTIONAL },
	{ "pod", "POD", TYPE_TEXT, COLUMN_OPTIONAL },
	{ "container_name", "CONTAINER NAME", TYPE_TEXT, COLUMN_OPTIONAL },
};

static const struct column thread_columns[] = {
	{ "pid", "PID", TYPE_ID, 0 },
	{ "tid", "TID", TYPE_ID, 0 },
	{ "comm", "THREAD", TYPE_TEXT, 0 },
	USAGE_COLUMNS,
	{ "process", "PROCESS", TYPE_TEXT, COLUMN_OPTIONAL },
};

static const struct column usage_columns[] = { USAGE_COLUMNS };

struct census {
	const struct selection *selection;
	struct usage *usages;	       /* of each task */
	uint32_t *processes, *threads; /* the latest task of each task's process, and thread */
	bool *present;		       /* whether a task has a sample or a count */
	uint32_t metrics;	       /* that were recorded */
};

static void census_init(struct census *census, const struct selection *selection)
{
	const struct profile *profile = selection->profile;

	*census = (struct census){ selection,
				   usage_by_task(selection),
				   tasks_find_latest(profile, false),
				   tasks_find_latest(profile, true),
				   mem_zalloc(profile->tasks.len, sizeof(bool)),
				   selection_metrics(selection).at_all };
	for (size_t i = 0; i < profile->tasks.len; i++)
		census->present[i] = census->usages[i].samples;
	VEC_EACH(counts, &selection->period.cut.counts)
		census->present[counts->task] |=
			!counts_are_void(counts) &&
			selection_has_counts(selection, counts->task, counts->time_ns);
	/*
	 * A thread that slept throughout has no counts. It is listed only for the whole recording, in which
	 * it surely existed.
	 */
	if (period_meets(&selection->period, (struct span){ 0, 0 }) &&
	    selection->period.selected.at[0].to == UINT64_MAX)
		for (size_t i = 0; i < profile->tasks.len; i++)
			census->present[i] |= selection->tasks[i];
}

static void census_done(struct census *census)
{
	free(census->usages);
	free(census->processes);
	free(census->threads);
	free(census->present);
}

static bool is_first(struct map *seen, uint32_t row, uint32_t id)
{
	bool first = !map_get(seen, map_pair(row, id));

	map_put(seen, map_pair(row, id), 1);
	return first;
}

/* Sums tasks into the rows that `rows` gives them, which are fewer than the tasks. */
static struct member *gather(const struct census *census, const uint32_t *rows)
{
	const struct profile *profile = census->selection->profile;
	struct member *members = mem_zalloc(profile->tasks.len, sizeof(*members));
	AUTO_DONE(map_done) struct map processes = { 0 }, threads = { 0 };

	for (size_t i = 0; i < profile->tasks.len; i++) {
		struct member *member = &members[rows[i]];

		if (!census->present[i])
			continue;
		usage_add(&member->usage, &census->usages[i]);
		member->processes += is_first(&processes, rows[i], census->processes[i]);
		member->threads += is_first(&threads, rows[i], census->threads[i]);
	}
	return members;
}

static void add_gauge(struct member *member, const struct gauge *gauge)
{
	if (!gauge->value)
		return;
	member->peak_resident_bytes = MAX(member->peak_resident_bytes, gauge->value);
	if (!member->first || gauge->time_ns < member->first->time_ns)
		member->first = gauge;
	if (!member->last || gauge->time_ns >= member->last->time_ns)
		member->last = gauge;
}

/* `members` are processes. */
static void add_memory(struct member *members, const struct census *census)
{
	const struct selection *selection = census->selection;

	VEC_EACH(span, &selection->period.selected) {
		AUTO_DONE(vec_done) gauge_refs held = gauges_held_at(selection->profile, span->from);

		VEC_EACH(gauge, &held)
			if ((*gauge)->kind == GAUGE_RESIDENT_BYTES)
				add_gauge(&members[census->processes[(*gauge)->task]], *gauge);
	}
	VEC_EACH(gauge, &selection->profile->gauges)
		if (gauge->kind == GAUGE_RESIDENT_BYTES &&
		    period_holds(&selection->period, moment_before(gauge->time_ns)))
			add_gauge(&members[census->processes[gauge->task]], gauge);
	VEC_EACH(kill, &selection->profile->oom_kills)
		members[census->processes[kill->task]].is_oom_killed |= selection_has_kill(selection, kill);
}

static void add_lives(struct member *members, const struct census *census)
{
	VEC_EACH(event, &census->selection->profile->life_events) {
		struct member *member = &members[census->processes[event->task]];

		if (event->is_exit)
			member->exit = event;
		else if (!member->start || event->time_ns < member->start->time_ns)
			member->start = event;
	}
}

/* The selected time during which it existed. */
static struct cell elapsed_cell(const struct selection *selection, const struct member *member)
{
	if (!member->start)
		return cell_none();

	struct span life = { member->start->time_ns, member->exit ? member->exit->time_ns : UINT64_MAX };

	return cell_uint(period_live_ns(&selection->period, life));
}

static void use_group_columns(struct table *table, enum group_by by, bool by_thread)
{
	bool is_path = by == GROUP_EXE || by == GROUP_CGROUP;

	table->columns.len = 0;
	vec_push(&table->columns,
		 (struct column){ group_names[by], "GROUP", is_path ? TYPE_PATH : TYPE_TEXT, 0 });
	vec_push(&table->columns,
		 (struct column){ "processes", "PROCS", TYPE_COUNT, by_thread ? COLUMN_DETAIL : 0 });
	vec_push(&table->columns,
		 (struct column){ "threads", "THREADS", TYPE_COUNT, by_thread ? 0 : COLUMN_DETAIL });
	for (size_t i = 0; i < ARRAY_LEN(usage_columns); i++)
		vec_push(&table->columns, usage_columns[i]);
	table_add_fact(table, "group_by", NULL, TYPE_TEXT, cell_text(group_names[by]));
}

/*
 * A process is in the group of its latest labels. Its title is the exception, since a server changes that to
 * say what it is doing: each time range goes to the title that it had.
 */
static void add_groups(struct table *table, const struct census *census, enum group_by by, bool by_thread)
{
	const struct profile *profile = census->selection->profile;
	AUTO(free) uint32_t *groups = mem_zalloc(profile->tasks.len, sizeof(*groups));
	AUTO_DONE(intern_done) struct intern labels = { 0 };
	AUTO_DONE(buf_done) struct buf label = { 0 };

	for (size_t i = 0; i < profile->tasks.len; i++) {
		bool titled = by == GROUP_CMDLINE && *profile->tasks.at[i].cmdline;

		buf_truncate(&label, 0);
		if (by_thread && by == GROUP_COMM)
			buf_add_str(&label, profile->tasks.at[census->threads[i]].thread_name);
		else
			group_add_label(&label, by, &profile->tasks.at[titled ? i : census->processes[i]]);
		groups[i] = intern_add_str(&labels, buf_str(&label));
	}

	AUTO(free) struct member *members = gather(census, groups);

	use_group_columns(table, by, by_thread);
	for (size_t i = 0; i < intern_count(&labels); i++) {
		if (!members[i].threads)
			continue;
		table_add(table, cell_text(intern_at(&labels, i)), cell_uint(members[i].processes),
			  cell_uint(members[i].threads));
		usage_add_cells(table, &members[i].usage, census->metrics);
	}
	if (by == GROUP_CMDLINE && intern_count(&labels) == 1 && !*profile->tasks.at[0].cmdline)
		table_add_note(table,
			       "Command lines are kept only in a session that was started with --cmdline.");
}

static void add_process(struct table *table, const struct census *census, const struct task *task,
			const struct member *member)
{
	uint32_t metrics = census->metrics;

	table_add(table, cell_uint(task->pid), cell_text(task->comm),
		  cell_if(metrics & METRIC_OOM_KILLS, cell_bool(member->is_oom_killed)),
		  member->start ? cell_uint(member->start->time_ns) : cell_none(),
		  elapsed_cell(census->selection, member));
	usage_add_cells(table, &member->usage, metrics);
	table_add(table, cell_uint(member->threads),
		  member->peak_resident_bytes ? cell_uint(member->peak_resident_bytes) : cell_none(),
		  member->first ? cell_int((int64_t)(member->last->value - member->first->value))
				: cell_none(),
		  cell_uint(task->parent_pid), cell_text(task->exe), cell_text(task->cgroup),
		  cell_text(task->unit), cell_text(task->container), cell_text(task->cmdline),
		  cell_text(task->pod_namespace), cell_text(task->pod), cell_text(task->container_name));
}

static void add_thread(struct table *table, const struct census *census, const struct task *task,
		       const struct member *member)
{
	table_add(table, cell_uint(task->pid), cell_uint(task->tid), cell_text(task->thread_name));
	usage_add_cells(table, &member->usage, census->metrics);
	table_add(table, cell_text(task->comm));
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	if (query->group_by == GROUP_LABEL) {
		labels_add_groups(table, selection, query);
		return 0;
	}

	bool by_thread = str_equal(table->name, threads_view.name);
	AUTO_DONE(census_done) struct census census;

	census_init(&census, selection);
	usage_describe_cut(table, selection);
	usage_describe_metrics(table, selection, METRIC_RUN_QUEUE | METRIC_DISK_IO);
	view_describe_counts(table, query);
	if (query->group_by) {
		add_groups(table, &census, query->group_by, by_thread);
	} else {
		AUTO(free)
		struct member *members = gather(&census, by_thread ? census.threads : census.processes);

		if (!by_thread) {
			add_memory(members, &census);
			add_lives(members, &census);
		}
		for (size_t i = 0; i < selection->profile->tasks.len; i++)
			if (members[i].threads)
				(by_thread ? add_thread : add_process)(
					table, &census, &selection->profile->tasks.at[i], &members[i]);
	}
	return table_sort(table, "cpu_ns,samples", error);
}

const struct view processes_view = {
	.name = "processes",
	.help = "Each process's start, elapsed and CPU time, run-queue delay, faults, I/O and memory; see --group-by",
	COLUMNS(process_columns),
	.fill = fill,
	.limit = USUAL_LIMIT,
	.ignores_times = true,
};

const struct view threads_view = {
	.name = "threads",
	.help = "Each thread's CPU time, run-queue delay, system calls, faults and I/O",
	COLUMNS(thread_columns),
	.fill = fill,
	.limit = USUAL_LIMIT,
	.ignores_times = true,
};
