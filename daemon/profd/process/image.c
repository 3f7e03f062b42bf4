#include "daemon/profd/process/image.h"

#include "lib/base/clock.h"

struct loader {
	struct image *image;
	struct files *files;
	VEC(struct mapping) found;
};

void image_release(struct image *image)
{
	address_space_unref(take(image->space));
	root_unref(take(image->root));
	free(take(image->next_exe));
	image->complete_at = 0;
}

void image_done(struct image *image)
{
	image_release(image);
	free(take(image->exe));
}

void image_inherit(struct image *image, const struct image *parent)
{
	*image = (struct image){
		.space = address_space_ref(parent->space),
		.root = root_ref(parent->root),
		.root_key = parent->root_key,
		.complete_at = parent->complete_at,
		.exe = parent->exe ? str_dup(parent->exe) : NULL,
	};
}

static struct mapping mapping_from(struct image *image, struct files *files, struct mapped *mapped)
{
	struct mapping mapping = {
		mapped->start, mapped->end, mapped->offset, 0, files_get(files, mapped, &image->root), false
	};

	/* perf and /proc disagree about the offset of memory that is no file's. */
	if (mapping.file->source.kind != MODULE_FILE)
		mapping.offset = mapping.file->source.kind == MODULE_VDSO ? 0 : mapping.start;
	/* Such memory is a file inside the kernel. */
	mapping.is_shared_memory = mapping.file->source.kind == MODULE_ANONYMOUS && mapped->inode;
	return mapping;
}

void image_change(struct image *image, struct files *files, struct change *change)
{
	if (change->kind == CHANGE_EXEC) {
		address_space_unref(take(image->space));
		free(take(image->next_exe));
		image->complete_at = change->mapped.time;
		image->awaits_exe = true;
		return;
	}

	struct mapping mapping = mapping_from(image, files, &change->mapped);

	/* The kernel maps the program before its interpreter. */
	if (image->awaits_exe && mapping.file->source.kind == MODULE_FILE) {
		image->next_exe = str_dup(mapping.file->source.path);
		image->awaits_exe = false;
	}
	image->version += mapping.file->source.kind == MODULE_FILE;
	address_space_map(&image->space, &mapping);
}

void image_finish_exec(struct image *image, struct files *files, uint32_t pid, uint64_t root_key)
{
	/* A container's first program is often open already, for another container of the same image. */
	if (root_key != image->root_key && files_update_root(files, pid, &image->root))
		image->root_key = root_key;
	free(image->exe);
	image->exe = take(image->next_exe) ?: procfs_exe(pid);
	image->awaits_exe = false;
}

static void note_mapping(void *context, struct mapped *mapped)
{
	struct loader *loader = context;

	vec_push(&loader->found, mapping_from(loader->image, loader->files, mapped));
}

static bool is_same_code(const struct mapping *a, const struct mapping *b)
{
	return a && a->file == b->file && a->start - a->offset == b->start - b->offset;
}

/*
 * /proc shows the present, but the samples still to be read are older. A mapping from /proc is trusted for
 * them only if no change came in between, or if the same code was there before as well.
 */
void image_load(struct image *image, struct files *files, struct sideband *sideband, uint32_t pid,
		uint32_t tid)
{
	struct loader loader = { image, files, { 0 } };
	struct address_space *before = take(image->space);

	files_update_root(files, tid, &image->root);
	procfs_each_mapping(pid, tid, note_mapping, &loader);
	/* The thread may have exited since its sample, and this is the process's only reading. */
	if (!loader.found.len && tid != pid) {
		tid = pid;
		files_update_root(files, tid, &image->root);
		procfs_each_mapping(pid, tid, note_mapping, &loader);
	}
	if (!image->exe)
		image->exe = procfs_exe(tid);

	bool unsure = image->complete_at || sideband_is_ahead(sideband, pid);

	image->complete_at = clock_now();
	image->version++;
	for (size_t i = loader.found.len; i-- > 0;) {
		struct mapping *mapping = &loader.found.at[i];
		const struct mapping *old = address_space_find(before, mapping->start, UINT64_MAX);

		if (unsure)
			mapping->since = is_same_code(old, mapping) ? old->since : image->complete_at;
		address_space_map(&image->space, mapping);
	}
	address_space_unref(before);
	vec_done(&loader.found);
}
