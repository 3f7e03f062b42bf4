#include "lib/export/flame.h"

void flame_init(struct flame *flame)
{
	*flame = (struct flame){ 0 };
	tree_init(&flame->tree);
}

void flame_done(struct flame *flame)
{
	tree_done(&flame->tree);
	vec_done(&flame->labels);
	intern_done(&flame->names);
	map_done(&flame->label_by_name);
}

static uint32_t find_label(struct flame *flame, const char *name, enum flame_kind kind)
{
	uint32_t id = intern_add_str(&flame->names, name);
	uint64_t key = map_pair(id, kind == FLAME_SYSTEM ? FLAME_OWN : kind);
	const char *suffix = kind == FLAME_KERNEL ? "_[k]" : kind == FLAME_INLINED ? "_[i]" : "";

	if (!map_get(&flame->label_by_name, key)) {
		vec_push(&flame->labels, (struct flame_label){ intern_at(&flame->names, id), suffix, kind });
		map_put(&flame->label_by_name, key, flame->labels.len);
	}
	return map_get(&flame->label_by_name, key) - 1;
}

static uint32_t *label_sites(struct flame *flame, const struct code *code, const char *const *names)
{
	uint32_t *labels = mem_zalloc(code->sites.len, sizeof(*labels));

	for (size_t i = 0; i < code->sites.len; i++) {
		const struct site *site = &code->sites.at[i];
		enum flame_kind kind = site->system ? FLAME_SYSTEM : FLAME_OWN;

		if (code_module(code, i)->kind == MODULE_KERNEL)
			kind = FLAME_KERNEL;
		else if (site->inlined)
			kind = FLAME_INLINED;
		labels[i] =
			find_label(flame, names ? names[site->routine] : code_routine(code, i)->name, kind);
	}
	return labels;
}

int flame_add_processes(struct flame *flame, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const struct tree_node *stacks = selection->stacks.nodes.at;
	AUTO(free) uint32_t *labels = label_sites(flame, &selection->code, NULL);
	AUTO(free) uint32_t *roots = mem_zalloc(profile->tasks.len, sizeof(*roots));
	AUTO_DONE(map_done) struct map copies = { 0 };
	AUTO_DONE(vec_done) VEC(uint32_t) pending = { 0 };

	SAMPLES_EACH(sample, selection) {
		const char *comm = profile->tasks.at[sample->task].comm;
		uint32_t *root = &roots[sample->task], stack = selection_leaf(selection, sample), node = 0;

		if (!*root)
			*root = tree_child(&flame->tree, TREE_ROOT,
					   find_label(flame, *comm ? comm : "[unnamed]", FLAME_PROCESS));
		for (; stack != TREE_ROOT && !(node = map_get(&copies, map_pair(*root, stack)));
		     stack = stacks[stack].parent)
			vec_push(&pending, stack);
		for (node = node ?: *root; pending.len;) {
			stack = pending.at[--pending.len];
			node = tree_child(&flame->tree, node, labels[stacks[stack].key]);
			map_put(&copies, map_pair(*root, stack), node);
		}
		cost_add_sample(&flame->tree.nodes.at[node].self, sample->weight);
		if (copies.len > MAX_TREE_NODES)
			return -EFBIG;
	}
	tree_sum(&flame->tree);
	return 0;
}

void flame_add_renamed(struct flame *flame, const struct selection *selection, const char *const *names)
{
	AUTO(free) uint32_t *labels = label_sites(flame, &selection->code, names);
	AUTO(free) uint32_t *merged = tree_merge(&flame->tree, &selection->stacks, labels);

	for (size_t i = 1; i < selection->stacks.nodes.len; i++)
		cost_add(&flame->tree.nodes.at[merged[i]].self, &selection->stacks.nodes.at[i].self);
	tree_sum(&flame->tree);
}

int flame_compare_names(const void *context, const struct tree_node *a, const struct tree_node *b)
{
	const struct flame *flame = context;

	return strcmp(flame->labels.at[a->key].name, flame->labels.at[b->key].name);
}
