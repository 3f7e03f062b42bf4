/* A box is as wide as its cost on both sides together, so that what is gone is seen as well as what is new.
 */
#include "lib/diff/diff_flame.h"

#include "lib/export/svg.h"
#include "lib/render/human.h"

#include <math.h>

/* Widths are whole numbers, and the whole graph is this many. */
#define WIDTH_UNITS 1e12

static const struct svg_key legend[] = {
	{ "costs more", { 240, 110, 95 } },
	{ "costs less", { 105, 160, 240 } },
	{ "within noise", { 222, 222, 222 } },
};

struct picture {
	struct change *changes; /* of each node */
	enum column_type type;
};

static uint8_t blend(uint8_t from, uint8_t to, double part)
{
	return lround(from + (to - from) * part);
}

static struct svg_color describe(const void *context, uint32_t node, struct buf *details)
{
	const struct picture *picture = context;
	const struct change *change = &picture->changes[node];
	double before = change->sides[BEFORE].mean, after = change->sides[AFTER].mean;
	struct svg_color grey = legend[2].color, full = legend[change->delta < 0].color;

	buf_printf(details, " (%s before, %s after%s)", human_value(picture->type, before).text,
		   human_value(picture->type, after).text, change->significant ? "" : "; within noise");
	if (!change->significant)
		return grey;

	double part = 0.3 + 0.7 * fabs(change->delta) / fmax(before, after);

	return (struct svg_color){ blend(grey.red, full.red, part), blend(grey.green, full.green, part),
				   blend(grey.blue, full.blue, part) };
}

static void add_stacks(struct flame *flame, const struct run *run)
{
	VEC_EACH(node, &flame->tree.nodes)
		node->self = (struct cost){ 0 };
	flame_add_renamed(flame, run->selection, run->functions);
}

void diff_draw_flame(const struct comparison *comparison, const char *subtitle, struct buf *out)
{
	AUTO_DONE(flame_done) struct flame flame;

	/* Every node must exist before any is measured, since a run that lacks it has a cost of 0. */
	flame_init(&flame);
	VEC_EACH(run, &comparison->runs)
		add_stacks(&flame, run);

	size_t count = flame.tree.nodes.len;
	AUTO(free) struct change *changes = mem_zalloc(count, sizeof(*changes));

	VEC_EACH(run, &comparison->runs) {
		add_stacks(&flame, run);
		for (size_t i = 0; i < count; i++)
			run_add_cost(run, &flame.tree.nodes.at[i].total, &changes[i]);
	}
	changes_judge(changes, count);

	double whole = changes[TREE_ROOT].sides[BEFORE].mean + changes[TREE_ROOT].sides[AFTER].mean;

	for (size_t i = 0; whole > 0 && i < count; i++) {
		struct tree_node *node = &flame.tree.nodes.at[i];
		uint64_t width =
			(changes[i].sides[BEFORE].mean + changes[i].sides[AFTER].mean) / whole * WIDTH_UNITS;

		node->total.weight = i ? MIN(width, flame.tree.nodes.at[node->parent].total.weight) : width;
	}

	struct picture picture = { changes, comparison_value_type(comparison) };

	svg_draw(&flame,
		 &(struct svg_style){ "Before and after", subtitle, legend, ARRAY_LEN(legend), describe,
				      &picture },
		 out);
}
