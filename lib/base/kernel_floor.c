#include "lib/base/kernel_floor.h"

#include "lib/base/io.h"

#define MAX_BTF_SIZE (64 * MIB)

/* The newest features that profd cannot do without, in the order in which Linux gained them. */
static const struct {
	const char *name, *what;
} features[] = {
	{ "BPF_MAP_TYPE_TASK_STORAGE", "BPF task storage" },
	{ "BPF_FUNC_loop", "bpf_loop" },
	{ "BPF_FUNC_find_vma", "bpf_find_vma" },
	{ "BPF_FUNC_copy_from_user_task", "bpf_copy_from_user_task" },
	{ "BPF_TASK_ITER_TID", "BPF iterators over one thread" },
};

bool kernel_predates_floor(const char *release)
{
	return strverscmp(release, OLDEST_KERNEL) < 0;
}

/* BTF has each name between two NULs. */
static bool has_name(const struct buf *btf, const char *name)
{
	AUTO(free) char *entry = str_format(" %s", name);
	size_t size = strlen(entry) + 1;

	*entry = '\0';
	return memmem(btf->data, btf->len, entry, size);
}

static const char *find_missing_feature(const char *btf_path)
{
	AUTO_DONE(buf_done) struct buf btf = { 0 };

	if (io_read_file(btf_path, MAX_BTF_SIZE, &btf))
		return "readable BTF";
	for (size_t i = 0; i < ARRAY_LEN(features); i++)
		if (!has_name(&btf, features[i].name))
			return features[i].what;
	return NULL;
}

int kernel_check_floor(const char *release, const char *btf_path, struct error *error)
{
	const char *missing = kernel_predates_floor(release) ? find_missing_feature(btf_path) : NULL;

	if (!missing)
		return 0;
	return error_set(error, -ENOSYS,
			 "Linux %s is older than " OLDEST_KERNEL " and lacks %s; boot Linux " OLDEST_KERNEL
			 " or later",
			 release, missing);
}
