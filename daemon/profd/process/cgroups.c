#include "daemon/profd/process/cgroups.h"

#include "daemon/protocol/status_rows.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/base/vec.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define FILEID_KERNFS 0xfe
#define ROOT_CGROUP_ID 1
#define FIRST_PID_NAMESPACE_INODE 0xeffffffc
#define CONTAINER_ID_LEN 64
/* At one time. With more that are due, they take turns, and each reading covers longer. */
#define MAX_READINGS 48
#define MAX_ROWS 200

struct cgroups {
	char *mount; /* NULL if the hierarchy is not mounted */
	struct cgroup_roots roots;
	uint32_t metrics;
	struct map by_id;
	time_t pods_named_at;	  /* 0 until it meets a pod */
	VEC(struct cgroup *) due; /* scratch space */
};

static void open_root(int *fd, const char *path)
{
	if (*fd < 0)
		*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct cgroups *cgroups_new(void)
{
	struct cgroups *cgroups = NEW(struct cgroups);
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	cgroups->roots = (struct cgroup_roots){ -1, -1, -1 };
	for (const struct mntent *entry; mounts && (entry = getmntent(mounts));) {
		bool is_v1 = str_equal(entry->mnt_type, "cgroup");

		if (!cgroups->mount && str_equal(entry->mnt_type, "cgroup2")) {
			cgroups->mount = str_dup(entry->mnt_dir);
			open_root(&cgroups->roots.unified, entry->mnt_dir);
		}
		if (is_v1 && hasmntopt(entry, "cpu"))
			open_root(&cgroups->roots.v1_cpu, entry->mnt_dir);
		if (is_v1 && hasmntopt(entry, "memory"))
			open_root(&cgroups->roots.v1_memory, entry->mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	cgroups->metrics = cgroup_roots_metrics(&cgroups->roots);
	return cgroups;
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	free(cgroups->mount);
	fd_close(&cgroups->roots.unified);
	fd_close(&cgroups->roots.v1_cpu);
	fd_close(&cgroups->roots.v1_memory);
	map_done(&cgroups->by_id);
	vec_done(&cgroups->due);
	free(cgroups);
}

/* A container with processes of its own needs only its own cgroups. */
const char *cgroups_problem(const struct cgroups *cgroups)
{
	struct stat root, pids;

	if (fstat(cgroups->roots.unified, &root) || root.st_ino == ROOT_CGROUP_ID ||
	    stat("/proc/self/ns/pid", &pids) || pids.st_ino != FIRST_PID_NAMESPACE_INODE)
		return NULL;
	return "only this container's cgroups are mounted, so other processes have no unit, container or pod; "
	       "mount the host's /sys/fs/cgroup at the same path";
}

/* A cgroup's id is also its file handle, which still works after the process that we met there has gone. */
static char *path_of(const struct cgroups *cgroups, uint64_t id)
{
	AUTO(free) struct file_handle *handle = mem_zalloc(1, sizeof(*handle) + sizeof(id));
	char link[32], path[PATH_MAX] = "";

	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));

	AUTO_FD int fd =
		cgroups->mount ? open_by_handle_at(cgroups->roots.unified, handle, O_PATH | O_CLOEXEC) : -1;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fd < 0 || readlink(link, path, sizeof(path) - 1) < 0 || !str_starts(path, cgroups->mount))
		return str_dup("");

	const char *below = path + strlen(cgroups->mount);

	return str_dup(*below ? below : "/");
}

static bool is_unit(const char *name)
{
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

	for (size_t i = 0; i < ARRAY_LEN(types); i++)
		if (str_ends(name, types[i]))
			return true;
	return false;
}

/* Docker, Podman, containerd and CRI-O all name a folder ID, PREFIX-ID.scope or SLICE:PREFIX:ID. */
static const char *container_id_in(const char *name)
{
	const char *separator = strrchr(name, strchr(name, ':') ? ':' : '-'),
		   *id = separator ? separator + 1 : name;

	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_LEN || strstr(name, "conmon"))
		return NULL;
	return !id[CONTAINER_ID_LEN] || str_equal(id + CONTAINER_ID_LEN, ".scope") ? id : NULL;
}

void cgroup_parse_path(struct cgroup *cgroup)
{
	AUTO(free) char *path = str_dup(cgroup->path);

	for (char *rest = path, *name; (name = strsep(&rest, "/"));) {
		const char *container = container_id_in(name);

		pod_parse_folder(&cgroup->pod, name);
		if (is_unit(name))
			str_copy(cgroup->unit, sizeof(cgroup->unit), name);
		if (container)
			str_copy(cgroup->container, sizeof(cgroup->container), container);
	}
}

static struct cgroup *add_cgroup(struct cgroups *cgroups, uint64_t id, char *path)
{
	struct cgroup *cgroup = NEW(struct cgroup);

	*cgroup = (struct cgroup){ .id = id, .path = path };
	cgroup_parse_path(cgroup);
	if (*cgroup->pod.uid && !cgroups->pods_named_at)
		cgroups->pods_named_at = time(NULL);
	pod_find_names(&cgroup->pod, cgroup->container);
	map_put_ptr(&cgroups->by_id, id, cgroup);
	if (*path && cgroups->metrics)
		cgroup_meter_read(&cgroup->meter, &cgroups->roots, path, clock_now());
	return cgroup;
}

/* Adds the ancestors that are not known yet. */
static void link_ancestors(struct cgroups *cgroups, struct cgroup *cgroup)
{
	for (bool is_new = true; is_new && strlen(cgroup->path) > 1; cgroup = cgroup->parent) {
		AUTO(free) char *path = str_dup(cgroup->path);
		char *slash = strrchr(path, '/');
		struct stat st;

		if (!slash)
			return;
		slash[slash == path] = '\0';
		if (fstatat(cgroups->roots.unified, path + 1, &st, AT_EMPTY_PATH))
			return;
		cgroup->parent = map_get_ptr(&cgroups->by_id, st.st_ino);
		is_new = !cgroup->parent;
		if (is_new)
			cgroup->parent = add_cgroup(cgroups, st.st_ino, take(path));
		cgroup->parent->refs++;
	}
}

struct cgroup *cgroups_get(struct cgroups *cgroups, uint64_t id)
{
	struct cgroup *cgroup = map_get_ptr(&cgroups->by_id, id);

	if (!cgroup) {
		cgroup = add_cgroup(cgroups, id, path_of(cgroups, id));
		link_ancestors(cgroups, cgroup);
	}
	cgroup->refs++;
	return cgroup;
}

void cgroups_put(struct cgroups *cgroups, struct cgroup *cgroup)
{
	while (cgroup && !--cgroup->refs) {
		struct cgroup *parent = cgroup->parent;

		map_remove(&cgroups->by_id, cgroup->id);
		free(cgroup->path);
		free(cgroup);
		cgroup = parent;
	}
}

bool cgroups_name_pods(struct cgroups *cgroups)
{
	bool any = false;

	if (!cgroups->pods_named_at || !pod_links_changed_since(cgroups->pods_named_at))
		return false;
	cgroups->pods_named_at = time(NULL);
	MAP_EACH(entry, &cgroups->by_id) {
		struct cgroup *cgroup = entry->pointer;

		cgroup->has_new_names = pod_find_names(&cgroup->pod, cgroup->container);
		any |= cgroup->has_new_names;
	}
	return any;
}

uint32_t cgroups_metrics(const struct cgroups *cgroups)
{
	return cgroups->metrics;
}

struct cgroup_stalls cgroup_stalls(const struct cgroup *cgroup)
{
	struct cgroup_stalls stalls;

	memcpy(stalls.values, cgroup->meter.totals, sizeof(stalls.values));
	while ((cgroup = cgroup->parent))
		for (size_t i = 0; i < CGROUP_CPU_PRESSURE_NS; i++)
			stalls.values[i] += cgroup->meter.totals[i];
	return stalls;
}

static int by_path_length(const void *left, const void *right)
{
	const struct cgroup *a = *(struct cgroup *const *)left, *b = *(struct cgroup *const *)right;

	return COMPARE(strlen(a->path), strlen(b->path)) ?: strcmp(a->path, b->path) ?: COMPARE(b->id, a->id);
}

void cgroups_add_rows(struct cgroups *cgroups, struct buf *out)
{
	static const uint64_t nothing[CGROUP_COUNTER_COUNT];
	AUTO_DONE(vec_done) VEC(struct cgroup *) found = { 0 };

	MAP_EACH(entry, &cgroups->by_id)
		if (memcmp(((struct cgroup *)entry->pointer)->meter.totals, nothing, sizeof(nothing)) != 0)
			vec_push(&found, entry->pointer);
	vec_sort(&found, by_path_length);
	for (size_t i = 0; i < MIN(found.len, MAX_ROWS); i++) {
		struct cgroup_row row = { .path = "" };

		/* A unit that restarts gets a new cgroup at the old path, and only that one is listed. */
		if (i && str_equal(found.at[i]->path, found.at[i - 1]->path))
			continue;
		memcpy(row.values, found.at[i]->meter.totals, sizeof(row.values));
		if (str_copy(row.path, sizeof(row.path), found.at[i]->path))
			buf_add(out, &row, sizeof(row));
	}
}

void cgroup_note_activity(struct cgroup *cgroup, uint64_t consumers)
{
	for (; cgroup && (!cgroup->is_due || consumers & ~cgroup->consumers); cgroup = cgroup->parent) {
		cgroup->is_due = true;
		cgroup->consumers |= consumers;
	}
}

void cgroups_forget_consumer(struct cgroups *cgroups, unsigned consumer)
{
	MAP_EACH(entry, &cgroups->by_id)
		((struct cgroup *)entry->pointer)->consumers &= ~(UINT64_C(1) << consumer);
}

static int by_last_reading(const void *left, const void *right)
{
	const struct cgroup *a = *(struct cgroup *const *)left, *b = *(struct cgroup *const *)right;

	return COMPARE(a->meter.read_at, b->meter.read_at) ?: COMPARE(a->id, b->id);
}

void cgroups_read(struct cgroups *cgroups, uint64_t now, cgroup_found_fn *found, void *context)
{
	cgroups->due.len = 0;
	MAP_EACH(entry, &cgroups->by_id) {
		struct cgroup *cgroup = entry->pointer;

		if (!cgroup->meter.read_at || now <= cgroup->meter.idle_at)
			continue;
		if (cgroup->is_due || cgroup->is_stalled) {
			vec_push(&cgroups->due, cgroup);
		} else {
			cgroup->meter.idle_at = now;
			cgroup->consumers = 0;
		}
	}
	vec_sort(&cgroups->due, by_last_reading);
	for (size_t i = 0; i < MIN(cgroups->due.len, MAX_READINGS); i++) {
		struct cgroup *cgroup = cgroups->due.at[i];
		struct cgroup_counts counts =
			cgroup_meter_read(&cgroup->meter, &cgroups->roots, cgroup->path, now);

		cgroup->is_due = false;
		cgroup->is_stalled = found(context, cgroup, &counts) && cgroup->consumers;
	}
}

static int need_mount(const struct cgroups *cgroups, struct error *error)
{
	if (cgroups->mount)
		return 0;
	return error_set(
		error, -EINVAL,
		"cgroup v2 is not mounted; boot with systemd.unified_cgroup_hierarchy=1, or name processes");
}

int cgroups_find_folder(struct cgroups *cgroups, const char *folder, uint64_t *ret_id, struct error *error)
{
	int err = need_mount(cgroups, error);

	if (err)
		return err;

	/* A path as /proc/PID/cgroup or a report prints it is welcome too. */
	AUTO(free) char *below = str_format("%s/%s", cgroups->mount, folder);
	const char *path = access(folder, F_OK) == 0 ? folder : below;
	struct statfs fs;
	struct stat st;

	if (stat(path, &st) || statfs(path, &fs))
		return error_set(error, -ENOENT, "no cgroup '%s'; name a directory under %s", folder,
				 cgroups->mount);
	if (fs.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(st.st_mode))
		return error_set(error, -EINVAL, "'%s' is not a cgroup v2 directory; name one under %s",
				 folder, cgroups->mount);
	*ret_id = st.st_ino;
	return 0;
}

int cgroups_find_unit(struct cgroups *cgroups, const char *unit, uint64_t *ret_id, struct error *error)
{
	AUTO(free)
	char *name = str_format("%s%s", unit, is_unit(unit) || str_ends(unit, ".slice") ? "" : ".service");
	int err = need_mount(cgroups, error), best_level = INT_MAX;

	if (err)
		return err;

	FTS *tree =
		fts_open((char *[]){ cgroups->mount, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	struct stat st;

	/* The machine's own unit lies above any of the same name that a user or a container runs. */
	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_D && entry->fts_level < best_level &&
		    str_equal(entry->fts_name, name) && stat(entry->fts_path, &st) == 0) {
			best_level = entry->fts_level;
			*ret_id = st.st_ino;
		}
	}
	if (tree)
		fts_close(tree);
	if (best_level == INT_MAX)
		return error_set(error, -ENOENT, "no unit '%s' is running; see 'systemctl list-units'", name);
	return 0;
}
