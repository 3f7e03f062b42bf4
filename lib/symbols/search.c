/*
 * The names searched for come from a file that any user may have written. So a path of the file's choosing is
 * followed only inside the root of the process that mapped it, every file is opened with that process's
 * user's rights, and only regular ELF files are handed over.
 */
#include "lib/symbols/search.h"

#include "lib/base/error.h"
#include "lib/base/io.h"
#include "lib/base/vec.h"
#include "lib/symbols/answer.h"
#include "lib/symbols/handle.h"
#include "lib/symbols/sharing.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

struct candidate {
	const char *folder; /* one of ours, or NULL for the target's root */
	char *path;
};

typedef VEC(struct candidate) candidate_list;

static void candidates_done(candidate_list *list)
{
	VEC_EACH(candidate, list)
		free(candidate->path);
	vec_done(list);
}

#define candidates_add(list, folder, ...) \
	vec_push(list, (struct candidate){ folder, str_format(__VA_ARGS__) })

static bool climbs(const char *path)
{
	return strstr(path, "/../") || str_starts(path, "../");
}

/* What a folder of debug files may hold, under `prefix`. */
static void add_debug_folder(candidate_list *list, const struct debug_search *search, const char *folder,
			     const char *prefix, const char *home)
{
	const char *id = search->build_id;

	if (*id)
		candidates_add(list, folder, "%s/.build-id/%.2s/%s.debug", prefix, id, id + 2);
	if (search->kind == SEARCH_DEBUG_FILE && *search->name && !climbs(home))
		candidates_add(list, folder, "%s%s%s", prefix, home, search->name);
	if (search->kind == SEARCH_SUPPLEMENT && str_starts(search->name, SYSTEM_FOLDER "/") &&
	    !climbs(search->name))
		candidates_add(list, folder, "%s%s", prefix, search->name + strlen(SYSTEM_FOLDER));
}

static void add_target_root(candidate_list *list, const struct debug_search *search, const char *home)
{
	add_debug_folder(list, search, NULL, SYSTEM_FOLDER, home);
	if (*search->name) {
		candidates_add(list, NULL, "%s%s", *search->name == '/' ? "" : home, search->name);
		candidates_add(list, NULL, "%s.debug/%s", home, path_base(search->name));
	}
	if (search->kind == SEARCH_SUPPLEMENT)
		candidates_add(list, NULL, "%s%s", home, path_base(search->name));
	/* A module that is known only by its build id may still be where it was. */
	else if (search->module->fd < 0 && search->module->path)
		candidates_add(list, NULL, "%s", search->module->path);
}

static void add_search_folder(candidate_list *list, const struct debug_search *search, const char *folder,
			      const char *home)
{
	const char *module = search->module->path ?: "";

	add_debug_folder(list, search, folder, "", home);
	if (*search->build_id)
		candidates_add(list, folder, "/%s/debuginfo", search->build_id);
	if (*search->name)
		candidates_add(list, folder, "/%s", path_base(search->name));
	if (search->kind == SEARCH_DEBUG_FILE && *search->build_id && *module == '/' && !climbs(module)) {
		candidates_add(list, folder, "/%s.debug", path_base(module));
		candidates_add(list, folder, "/%s", path_base(module));
		candidates_add(list, folder, "%s%s.debug", home, path_base(module));
		candidates_add(list, folder, "%s", module);
	}
}

static void candidates_gather(candidate_list *list, const struct debug_search *search)
{
	const char *module = search->module->path ?: "";
	AUTO(free) char *home = str_format("%.*s", (int)(path_base(module) - module), module);

	for (const char *const *folder = search->search_path; folder && *folder; folder++)
		add_search_folder(list, search, *folder, *home == '/' ? home : "/");
	if (search->module->root_fd >= 0)
		add_target_root(list, search, *home == '/' ? home : "/");
	add_debug_folder(list, search, SYSTEM_FOLDER, "", *home == '/' ? home : "/");
}

/* A thread's own rights. The system calls are made directly, because libc's would change every thread. */
struct rights {
	bool changed;
	uid_t uid;
	gid_t gid;
	int group_count;
	gid_t *groups;
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
};

static void rights_restore(struct rights *saved)
{
	if (saved->changed) {
		syscall(SYS_capset, &saved->header, saved->capabilities);
		setfsuid(saved->uid);
		setfsgid(saved->gid);
		syscall(SYS_setgroups, saved->group_count, saved->groups);
	}
	free(saved->groups);
}

static int rights_borrow(struct rights *saved, uid_t uid, gid_t gid)
{
	saved->header.version = _LINUX_CAPABILITY_VERSION_3;
	if (syscall(SYS_capget, &saved->header, saved->capabilities))
		return last_error();
	if (uid == geteuid() || !saved->capabilities[0].effective)
		return 0;

	saved->group_count = MAX(getgroups(0, NULL), 0);
	saved->groups = mem_zalloc(saved->group_count, sizeof(gid_t));
	if (getgroups(saved->group_count, saved->groups) < 0 || syscall(SYS_setgroups, 0, NULL))
		return last_error();
	saved->changed = true;
	saved->gid = setfsgid(gid);
	saved->uid = setfsuid(uid);

	struct __user_cap_data_struct none[] = { saved->capabilities[0], saved->capabilities[1] };

	none[0].effective = none[1].effective = 0;
	/* These two report failure only by what they return the next time. */
	if ((uid_t)setfsuid(-1) != uid || (gid_t)setfsgid(-1) != gid ||
	    syscall(SYS_capset, &saved->header, none))
		return -EPERM;
	return 0;
}

static int open_elf(int folder, const char *path, uint64_t resolve)
{
	AUTO_FD int handle = handle_find(folder, path, 0, resolve);
	struct stat status;

	if (handle < 0)
		return handle;
	if (fstat(handle, &status))
		return last_error();
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -ENOENT : -ENOEXEC;

	AUTO_FD int fd = handle_open(handle);
	char magic[SELFMAG];

	if (fd < 0)
		return fd;
	/* Files of /proc claim to be empty, and reading some of them has effects too. */
	if (status.st_size < SELFMAG || io_read_at(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	return take_fd(&fd);
}

/*
 * Whoever can read a module can run it, and so get its names. And since they choose the root that is
 * searched, a file of theirs must not name someone else's module.
 */
static bool may_be_shared(int fd, const struct candidate *candidate, const struct symbol_file *module)
{
	AUTO_FD int own_root = candidate->folder ? open("/", O_PATH | O_CLOEXEC) : -1;
	struct stat st;

	if (fstat(fd, &st) || (!candidate->folder && st.st_uid && st.st_uid != module->uid))
		return false;
	return debug_file_is_as_open(fd, candidate->folder ? own_root : module->root_fd, module);
}

static int candidate_open(const struct candidate *candidate, const struct symbol_file *module)
{
	AUTO_FD int folder =
		candidate->folder ? open(candidate->folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	AUTO_DONE(rights_restore) struct rights saved = { 0 };

	if (candidate->folder && folder < 0)
		return last_error();

	AUTO_FD int fd = rights_borrow(&saved, module->uid, module->gid)
				 ?: open_elf(candidate->folder ? folder : module->root_fd, candidate->path,
					     candidate->folder ? 0 : RESOLVE_IN_ROOT);

	return fd >= 0 && module->shared_mode && !may_be_shared(fd, candidate, module) ? -SEARCH_TOO_PRIVATE
										       : take_fd(&fd);
}

int debug_search_next(struct debug_search *search, struct buf *path)
{
	AUTO_DONE(candidates_done) candidate_list list = { 0 };

	if (!build_id_is_valid(search->build_id))
		return -ENOENT;
	if (search->kind == SEARCH_DEBUG_FILE)
		search->name = path_base(search->name);
	/* The first candidate is the one that was kept, which a deploy may since have removed from its path.
	 */
	bool is_first = !search->skip;

	search->skip += is_first;
	if (is_first && search->kind == SEARCH_DEBUG_FILE && search->module->debug_fd) {
		int fd = fcntl(*search->module->debug_fd, F_DUPFD_CLOEXEC, 0);

		buf_add_str(path, "its debug file");
		return fd < 0 ? last_error() : fd;
	}
	candidates_gather(&list, search);
	while (search->skip <= list.len) {
		const struct candidate *candidate = &list.at[search->skip++ - 1];
		int fd = candidate_open(candidate, search->module);

		if (fd != -ENOENT && fd != -ENOTDIR && fd != -ENAMETOOLONG) {
			buf_printf(path, "%s%s", candidate->folder ?: "", candidate->path);
			return fd;
		}
	}
	return -ENOENT;
}
