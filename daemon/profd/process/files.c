#include "daemon/profd/process/files.h"

#include "daemon/profd/kernel/features.h"
#include "daemon/profd/process/opener.h"
#include "lib/base/clock.h"
#include "lib/base/io.h"
#include "lib/profile/runtime_names.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#define UNUSED_LIFE (3 * SECOND)
#define OPEN_DEADLINE (5 * SECOND)
#define FRESH_LIFE (10 * MINUTE)

struct files {
	bool is_shared;
	VEC(struct file *) all;
	struct map current; /* by key: the one that a new mapping of that path and inode means */
	struct map roots;
	struct file *special[MODULE_KIND_COUNT];
	struct opener *opener;
	files_observer *observer;
	void *observer_context;
	uint64_t last_id;
	uint64_t kernel_base;
	uint64_t expired_at;
};

static struct file *file_new(struct files *files, enum module_kind kind, const char *path)
{
	struct file *file = NEW(struct file);

	file->refs = 1;
	file->state = FILE_UNREADABLE;
	file->source = (struct symbol_file){ .id = ++files->last_id,
					     .kind = kind,
					     .fd = -1,
					     .build_id = "",
					     .path = str_dup(path),
					     .root_fd = -1 };
	file->identity = kind;
	vec_push(&files->all, file);
	return file;
}

static void file_free(struct files *files, struct file *file)
{
	opener_close(files->opener, file->source.fd, file->may_block_on_close);
	if (file->source.debug_fd)
		opener_close(files->opener, file->debug_fd, true);
	if (file->origin)
		file->origin->free(file->origin, files->opener);
	free(file->interpreter);
	free(file->labels);
	free((char *)file->source.path);
	free(file->problem);
	rule_table_done(&file->rules);
	root_unref(file->root);
	free(file);
}

int file_check_unchanged(const struct file *file, struct error *error)
{
	struct statx st;

	if (file->source.kind != MODULE_FILE ||
	    (statx(file->source.fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE | STATX_MTIME, &st) ==
		     0 &&
	     st.stx_size == file->size &&
	     st.stx_mtime.tv_sec * SECOND + st.stx_mtime.tv_nsec == file->modified))
		return 0;
	return error_set(error, -ESTALE, "it was written over while profd was reading it");
}

void file_keep_debug_file(struct file *file, int fd)
{
	if (fd < 0 || file->source.debug_fd) {
		fd_close(&fd);
		return;
	}
	file->debug_fd = fd;
	file->source.debug_fd = &file->debug_fd;
}

void file_set_problem(struct file *file, const char *problem)
{
	free(file->problem);
	file->problem = problem ? str_dup(problem) : NULL;
	file->state = problem ? FILE_UNREADABLE : FILE_OPEN;
}

static void on_opened(void *context, const struct opened *opened)
{
	struct file *file = context;
	const struct stat *st = &opened->located.st;

	file_unref(file);
	file_set_problem(file, opened->fd < 0 ? opened->error.text : NULL);
	if (opened->fd < 0)
		return;
	if (opened->located.path) {
		free((char *)file->source.path);
		file->source.path = str_dup(opened->located.path);
	}
	file->source.fd = opened->fd;
	file->source.uid = st->st_uid;
	file->source.gid = st->st_gid;
	file->source.shared_mode = file->is_shared ? st->st_mode : 0;
	file->may_block_on_close = opened->may_block_on_close;
	file->size = st->st_size;
	file->modified = timespec_ns(&st->st_mtim);
	file->is_fresh = timespec_ns(&st->st_ctim) + FRESH_LIFE > clock_wall();

	uint64_t contents[] = { file->key, file->size, file->modified, st->st_dev,
				timespec_ns(&st->st_ctim) };

	file->identity = hash_bytes(contents, sizeof(contents));
}

static struct file *file_open(struct files *files, const struct mapped *mapped, uint64_t key,
			      struct root *root)
{
	struct file *file = file_new(files, MODULE_FILE, mapped->path);

	file->state = FILE_OPENING;
	file->is_shared = files->is_shared;
	file->key = file->identity = key;
	file->generation = mapped->generation;
	file->root = root_ref(root);
	file->source.root_fd = root ? root->fd : -1;
	map_put_ptr(&files->current, key, file);
	file->device = mapped->device;
	opener_open(files->opener, mapped, file->source.root_fd, on_opened, file_ref(file));
	return file;
}

/* While we hold a file open its inode cannot pass to another, but it can be written over. */
static bool file_serves(struct file *file, const struct mapped *mapped)
{
	struct error ignored;

	if (file->generation && mapped->generation && file->generation != mapped->generation)
		return false;
	if (file->state != FILE_OPEN)
		return file->state == FILE_OPENING;
	/* Mappings are read in batches, and one check covers all those that were made before it. */
	if (mapped->time < file->unchanged_at)
		return true;

	uint64_t now = clock_now();

	file->unchanged_at = file_check_unchanged(file, &ignored) ? 0 : now;
	return file->unchanged_at;
}

static enum module_kind kind_of(const struct mapped *mapped)
{
	/* .NET maps its generated code twice from the last of these, once to write it and once to run it. */
	static const char *const anonymous[] = { "//", "/dev/zero", "/SYSV", "/anon_hugepage",
						 "/memfd:doublemapper" };

	/* A 32-bit process has another vDSO than ours. */
	if (str_equal(mapped->path, "[vdso]") && mapped->start > UINT32_MAX)
		return MODULE_VDSO;
	for (size_t i = 0; i < ARRAY_LEN(anonymous); i++)
		if (str_starts(mapped->path, anonymous[i]))
			return MODULE_ANONYMOUS;
	return mapped->path[0] == '/' ? MODULE_FILE : MODULE_ANONYMOUS;
}

struct file *files_get(struct files *files, struct mapped *mapped, struct root **root)
{
	enum module_kind kind = kind_of(mapped);

	if (kind != MODULE_FILE)
		return file_ref(files->special[kind]);
	procfs_strip_deleted(mapped->path);

	uint64_t parts[] = { mapped->device, mapped->inode, hash_bytes(mapped->path, strlen(mapped->path)) };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	struct file *file = map_get_ptr(&files->current, key);

	if (file && file_serves(file, mapped)) {
		file_ref(file);
	} else {
		files_update_root(files, mapped->tid, root);
		file = file_open(files, mapped, key, *root);
	}
	file->last_used = mapped->time;
	if (files->observer)
		files->observer(files->observer_context, mapped, file);
	return file;
}

struct file *files_make(struct files *files, enum module_kind kind, const char *path, struct origin *origin)
{
	struct file *file = file_new(files, kind, path);

	file->state = origin ? FILE_OPEN : FILE_UNREADABLE;
	file->origin = origin;
	file->identity = MODULE_KIND_COUNT + file->source.id;
	file->last_used = clock_now();
	return file;
}

void files_share(struct files *files)
{
	files->is_shared = true;
}

void files_observe(struct files *files, files_observer *observer, void *context)
{
	files->observer = observer;
	files->observer_context = context;
}

bool files_update_root(struct files *files, uint32_t tid, struct root **root)
{
	struct root *now = root_of(&files->roots, tid);

	if (now) {
		root_unref(*root);
		*root = now;
	}
	return now;
}

struct file *files_special(struct files *files, enum module_kind kind)
{
	return files->special[kind];
}

uint64_t files_kernel_base(const struct files *files)
{
	return files->kernel_base;
}

/* Every native process has the same vDSO, so our own serves. */
static void copy_if_vdso(void *context, struct mapped *mapped)
{
	struct file *vdso = context;

	if (mapped->start != getauxval(AT_SYSINFO_EHDR))
		return;

	int fd = io_memory_file("vdso", (const void *)mapped->start, mapped->end - mapped->start);

	vdso->source.fd = MAX(fd, -1);
	vdso->state = fd < 0 ? FILE_UNREADABLE : FILE_OPEN;
}

struct files *files_new(void)
{
	struct files *files = NEW(struct files);
	struct file *kernel = file_new(files, MODULE_KERNEL, "[kernel]");

	files->opener = opener_new();
	files->special[MODULE_KERNEL] = kernel;
	files->special[MODULE_VDSO] = file_new(files, MODULE_VDSO, "[vdso]");
	files->special[MODULE_ANONYMOUS] = file_new(files, MODULE_ANONYMOUS, ANONYMOUS_MODULE);
	files->special[MODULE_UNKNOWN] = file_new(files, MODULE_UNKNOWN, "[unknown]");
	procfs_each_mapping(getpid(), getpid(), copy_if_vdso, files->special[MODULE_VDSO]);

	files->kernel_base = kernel_text_start();
	file_set_problem(kernel, files->kernel_base ? NULL : KERNEL_SYMBOLS_HIDDEN);
	return files;
}

void files_free(struct files *files)
{
	if (!files)
		return;
	opener_stop(files->opener);
	for (size_t kind = 0; kind < MODULE_KIND_COUNT; kind++)
		file_unref(files->special[kind]);
	/* What is still referred to belongs to a job that is stuck. */
	VEC_EACH(file, &files->all)
		if (!(*file)->refs)
			file_free(files, *file);
	opener_free(files->opener);
	vec_done(&files->all);
	map_done(&files->current);
	map_done(&files->roots);
	free(files);
}

static bool is_overdue(const struct files *files, const struct file *file, uint64_t now)
{
	if (file->open_deadline)
		return now > file->open_deadline;
	/* By the previous expiry's time, so that an answer has been taken in even if the loop had stalled. */
	return opener_has_waited_since(files->opener, file->device,
				       files->expired_at - MIN(files->expired_at, OPEN_DEADLINE));
}

void files_expire(struct files *files, uint64_t now)
{
	size_t kept = 0;

	VEC_EACH(slot, &files->all) {
		struct file *file = *slot;

		if (file->state == FILE_OPENING && is_overdue(files, file, now))
			file_set_problem(file, "its file system did not answer");
		if (file->refs)
			file->last_used = now;
		if (file->last_used + UNUSED_LIFE > now) {
			files->all.at[kept++] = file;
			continue;
		}
		if (map_get_ptr(&files->current, file->key) == file)
			map_remove(&files->current, file->key);
		file_free(files, file);
	}
	files->all.len = kept;
	files->expired_at = now;
}

void files_forget_rules(struct files *files)
{
	VEC_EACH(file, &files->all)
		rule_table_done(&(*file)->rules);
}
