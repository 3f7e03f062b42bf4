#include "lib/base/clock.h"
#include "lib/profile/labels.h"
#include "lib/view/owners.h"
#include "lib/view/stacks/overhead.h"
#include "lib/view/tasks/slices.h"
#include "lib/view/tasks/spreading.h"
#include "lib/view/tasks/usage.h"

#define USUAL_ROWS 40

static const struct column columns[] = {
	SLICE_COLUMNS,
	{ "value", "VALUE", TYPE_VALUE, COLUMN_DETAIL },
	{ "samples", "SAMPLES", TYPE_COUNT, 0 },
	{ "cores", "CORES", TYPE_NUMBER, COLUMN_OPTIONAL },
	{ "bar", "", TYPE_BAR, 0 },
	{ "kernel_pct", "KERNEL", TYPE_PERCENT, COLUMN_OPTIONAL },
	{ "function", "HOTTEST", TYPE_NAME, 0 },
	{ "comm", "IN", TYPE_TEXT, COLUMN_OPTIONAL },
	{ "phase", "PHASE", TYPE_TEXT, 0 },
	{ "paused", "paused", TYPE_BOOL, COLUMN_SUFFIX },
	NAMESAKE_COLUMNS,
};

/* A slice of time, or with --group-by one group's part of it. */
struct row {
	uint32_t slice;
	struct usage usage;
	const struct routine *hottest;
	uint64_t hottest_weight;
	const char *label; /* the group, or else the process that ran the hottest function */
};

struct timeline {
	VEC(struct row) rows;
	struct intern labels;
	struct map parts, weights; /* by slice and label; by part and routine */
	VEC(uint32_t) row_of_part;
	VEC(uint32_t) routine_of_node; /* small enough for the cache, which the tree and the sites are not */
	bool is_cpu;
};

static void timeline_done(struct timeline *timeline)
{
	vec_done(&timeline->rows);
	intern_done(&timeline->labels);
	map_done(&timeline->parts);
	map_done(&timeline->weights);
	vec_done(&timeline->row_of_part);
	vec_done(&timeline->routine_of_node);
}

/* The least of 10 ms, 20 ms, 50 ms, 100 ms and so on that gives no more than the usual rows. */
static uint64_t choose_interval(const struct selection *selection)
{
	struct span extent = slices_extent(selection);
	uint64_t interval = 10 * MILLISECOND;

	for (int step = 0; (extent.to - extent.from) / interval >= USUAL_ROWS; step++)
		interval = step % 3 == 1 ? interval / 2 * 5 : interval * 2;
	return interval;
}

/* The number of each task's label. The caller frees it. */
static uint32_t *label_tasks(struct intern *labels, const struct profile *profile, enum group_by by)
{
	uint32_t *numbers = mem_zalloc(profile->tasks.len, sizeof(*numbers));
	AUTO_DONE(buf_done) struct buf label = { 0 };

	for (size_t i = 0; i < profile->tasks.len; i++) {
		buf_truncate(&label, 0);
		group_add_label(&label, by, &profile->tasks.at[i]);
		numbers[i] = intern_add_str(labels, buf_str(&label));
	}
	return numbers;
}

/* The same for each label set. */
static uint32_t *label_sets(struct intern *labels, const struct profile *profile, const char *key)
{
	uint32_t *numbers = mem_zalloc(profile_label_set_count(profile), sizeof(*numbers));

	for (uint32_t i = 0; i < profile_label_set_count(profile); i++)
		numbers[i] =
			intern_add_str(labels, label_set_value(profile_labels(profile, i), key) ?: NO_VALUE);
	return numbers;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(a->slice, b->slice) ?: COMPARE(b->usage.weight, a->usage.weight) ?: strcmp(a->label ?: "", b->label ?: "");
}

/* A slice's first group takes the slice's own row. */
static void add_share(struct timeline *timeline, const struct selection *selection, enum group_by by,
		      const struct sample *sample, uint32_t label, const struct share *share)
{
	uint32_t slice = share->slice, part = map_get(&timeline->parts, map_pair(slice, label));

	if (!part) {
		bool is_taken = by && timeline->rows.at[slice].label;

		vec_push(&timeline->row_of_part, is_taken ? timeline->rows.len : slice);
		if (is_taken)
			vec_push(&timeline->rows, (struct row){ .slice = slice });
		map_put(&timeline->parts, map_pair(slice, label), part = timeline->row_of_part.len);
	}

	struct row *row = &timeline->rows.at[timeline->row_of_part.at[part - 1]];
	uint32_t routine = timeline->routine_of_node.at[selection_leaf(selection, sample)];
	uint64_t weight = (map_get(&timeline->weights, map_pair(part, routine)) ?: 1) + share->weight;

	map_put(&timeline->weights, map_pair(part, routine), weight);
	row->usage.samples += share->count;
	row->usage.weight += share->weight;
	row->usage.kernel_weight += sample->in_kernel ? share->weight : 0;
	row->usage.lacks_split = !timeline->is_cpu;
	if (weight > row->hottest_weight && routine_is_overhead(&selection->code, routine))
		weight = 1;
	if (weight > row->hottest_weight) {
		row->hottest = &selection->code.routines.at[routine];
		row->hottest_weight = weight;
		row->label = intern_at(&timeline->labels, label);
	}
}

/* Every slice gets a row, so that gaps show. */
static void sum_rows(struct timeline *timeline, const struct selection *selection,
		     const struct slices *slices, const struct query *query)
{
	enum group_by by = query->group_by;
	AUTO(free)
	uint32_t *labels = by == GROUP_LABEL
				   ? label_sets(&timeline->labels, selection->profile, query->group_label)
				   : label_tasks(&timeline->labels, selection->profile, by ?: GROUP_COMM);
	AUTO_DONE(spreader_done) struct spreader spreader = spreader_make(selection, slices);

	timeline->is_cpu = selection_is_cpu(selection);
	for (size_t i = 0; i < slices->count; i++)
		vec_push(&timeline->rows, (struct row){ .slice = i });
	if (!intern_count(&timeline->labels))
		return;
	vec_push(&timeline->routine_of_node, NO_KEY);
	for (size_t i = TREE_ROOT + 1; i < selection->stacks.nodes.len; i++)
		vec_push(&timeline->routine_of_node,
			 selection->code.sites.at[selection->stacks.nodes.at[i].key].routine);
	SAMPLES_EACH(sample, selection) {
		spreader_divide(&spreader, sample, sample->weight);
		VEC_EACH(share, &spreader.shares)
			if (share->weight || share->count)
				add_share(timeline, selection, by, sample,
					  labels[by == GROUP_LABEL ? sample->labels : sample->task], share);
	}
	vec_sort(&timeline->rows, compare_rows);
}

static int fill(const struct selection *selection, const struct query *query, struct table *table,
		struct error *error)
{
	const struct profile *profile = selection->profile;
	struct slices slices = slices_cut(selection, query, choose_interval(selection), table);
	AUTO_DONE(timeline_done) struct timeline timeline = { 0 };
	bool shows_labels = query->group_by || owners_are_several(selection);
	bool is_summed = profile_is_summed(profile);
	uint64_t most = 1;

	view_describe_weights(table, selection, query);
	slices_show_clock(table, selection, &slices);
	if (query->group_by)
		table->columns.at[table_find_column(table, "comm", error)] =
			(struct column){ query_group_name(query), "GROUP", TYPE_TEXT, 0 };
	if (!slices.count)
		return 0;
	sum_rows(&timeline, selection, &slices, query);
	VEC_EACH(row, &timeline.rows)
		most = MAX(most, row->usage.weight);
	VEC_EACH(row, &timeline.rows) {
		const struct usage *usage = &row->usage;
		struct span span = slice_span(&slices, row->slice);

		if (!period_meets(&selection->period, span))
			continue;

		uint64_t recorded = slice_add_cells(table, selection, span);

		table_add(table, cell_estimate_if(is_summed, cell_uint(usage->weight)),
			  cell_estimate_if(is_summed, cell_uint(usage->samples)),
			  selection_is_cpu(selection) ? cell_real((double)usage->weight / recorded)
						      : cell_none(),
			  cell_real((double)usage->weight / most), usage_kernel_percent(usage),
			  cell_text(row->hottest ? row->hottest->name : NULL),
			  cell_text(shows_labels ? row->label : NULL),
			  cell_text(phase_name(profile, phase_at(profile, moment_before(span.to)))),
			  cell_bool(!recorded));
		view_add_namesake(table, row->hottest, MODULE_IS_HIDDEN);
	}
	if (is_summed)
		table_add_note(
			table,
			"Light stacks are summed over hours, so their part of each row is an estimate.");
	/* For cpu, the cores say it better. */
	if (!selection_is_cpu(selection))
		table->columns.at[table_find_column(table, "value", error)].flags = 0;
	return 0;
}

const struct view timeline_view = {
	.name = "timeline",
	.help = "The samples over time, with the hottest function of each --interval",
	COLUMNS(columns),
	.fill = fill,
	.needs = LACKS_SAMPLE_TIMES,
};
