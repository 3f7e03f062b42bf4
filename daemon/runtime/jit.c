/*
 * Any JIT that writes a perf map or a jitdump. Each process has one file for all its generated code.
 *
 * Such code has no unwind rules, so it is crossed by frame pointer. Code that keeps none would lose callers
 * unnoticed, so that is done only for Node.js, for a JVM, and for a process that has written one of the two
 * files, which is what programs do for profilers that go by frame pointers.
 */
#include "daemon/runtime/jit_files.h"
#include "daemon/runtime/runtime.h"
#include "lib/profile/runtime_names.h"

#include <fnmatch.h>

#define FIRST_LOOK_DEADLINE (2 * SECOND)

static const struct {
	const char *file, *module;
} known_jits[] = {
	{ "libjvm.so", JAVA_MODULE },
	{ "libnode.so*", NODE_MODULE },
	{ "node", NODE_MODULE },
	{ "nodejs", NODE_MODULE },
};

struct jit {
	const struct runtime_host *host;
	struct map claims; /* by process_key */
};

struct claim {
	uint32_t pid;
	uint64_t key;
	struct file *file;
	bool has_ended;
};

struct look_job {
	struct job job;
	struct file *file;
};

/* An exec of another program begins afresh. */
static uint64_t process_key(uint32_t pid, uint64_t start, const char *exe)
{
	return hash_bytes((uint64_t[]){ pid, start, hash_bytes(exe, strlen(exe)) }, 3 * sizeof(uint64_t));
}

static void look_run(struct job *job, struct symbols *symbols)
{
	struct origin *origin = ((struct look_job *)job)->file->origin;
	int fd = origin->open(origin, &(struct error){ "" });

	(void)symbols;
	fd_close(&fd);
}

static void look_done(struct job *job)
{
	AUTO(free) struct look_job *look = (struct look_job *)job;

	file_set_problem(look->file, NULL);
	look->file->keeps_frame_pointers |= jit_files_found(look->file->origin);
	file_unref(look->file);
}

/* Samples wait for it, unless they can be walked whatever it finds. */
static void look_for_files(struct jit *jit, struct file *file)
{
	struct look_job *look = NEW(struct look_job);

	*look = (struct look_job){ { look_run, look_done, NULL }, file_ref(file) };
	file->state = file->keeps_frame_pointers ? FILE_OPEN : FILE_OPENING;
	file->open_deadline = clock_now() + FIRST_LOOK_DEADLINE;
	pool_submit(jit->host->workers, &look->job);
}

/* Returns the module's name. A JIT maps its jitdump, so that profilers learn where it is. */
static const char *read_space(const struct space *space, const char **ret_dump_path)
{
	const char *module = ANONYMOUS_MODULE;
	size_t count;
	const struct mapping *mappings = space_mappings(space, &count);

	for (size_t at = 0; at < count; at++) {
		const char *path = mappings[at].file->source.path;

		if (fnmatch("jit-[0-9]*.dump", path_base(path), 0) == 0)
			*ret_dump_path = path;
		for (size_t i = 0; i < ARRAY_LEN(known_jits); i++)
			if (fnmatch(known_jits[i].file, path_base(path), 0) == 0)
				module = known_jits[i].module;
	}
	return module;
}

static uint64_t wall_time_of(uint64_t since_boot)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return clock_wall() - (timespec_ns(&now) - since_boot);
}

/* Which map is its own can be learnt only while a process lives. */
static bool read_process(struct files *files, uint32_t id, const struct task *task, struct jit_process *ret)
{
	struct procfs_status status;

	if (procfs_status(id, &status) || status.pid != task->pid)
		return false;
	files_update_root(files, id, &ret->root);
	ret->inner_pid = status.inner_pid;
	ret->uid = status.file_uid;
	ret->start_wall = wall_time_of(task->process_start);
	return ret->root;
}

static struct file *make_file(struct jit *jit, const struct walk *walk)
{
	struct files *files = jit->host->files;
	const struct task *task = &walk->labels->task;
	struct jit_process process = { 0 };
	const char *module = read_space(walk->space, &process.dump_path);
	bool is_alive = read_process(files, task->tid, task, &process) ||
			read_process(files, task->pid, task, &process);
	struct file *file =
		files_make(files, MODULE_ANONYMOUS, module, is_alive ? jit_files_new(&process) : NULL);

	file->keeps_frame_pointers = !str_equal(module, ANONYMOUS_MODULE);
	if (is_alive)
		look_for_files(jit, file);
	else
		file_set_problem(file, "the process ended before profd could look for its perf map");
	return file;
}

static struct file *jit_claim_code(void *self, const struct walk *walk)
{
	struct jit *jit = self;
	const struct task *task = &walk->labels->task;
	uint64_t key = process_key(task->pid, task->process_start, task->exe);
	struct claim *claim = map_get_ptr(&jit->claims, key);

	if (!claim) {
		claim = NEW(struct claim);
		*claim = (struct claim){ .pid = task->pid, .key = key, .file = make_file(jit, walk) };
		map_put_ptr(&jit->claims, key, claim);
	}
	if (claim->file->origin)
		claim->file->keeps_frame_pointers |= jit_files_found(claim->file->origin);
	return claim->file;
}

static bool drop_claim(void *pointer, void *context)
{
	struct claim *claim = pointer;

	(void)context;
	if (claim->file->origin)
		claim->file->origin->is_changing = false;
	file_unref(claim->file);
	free(claim);
	return true;
}

static bool drop_if_ended(void *claim, void *context)
{
	return ((struct claim *)claim)->has_ended && drop_claim(claim, context);
}

/* A claim outlives its process by one round, for the samples that are still being walked. */
static void jit_expire(void *self, uint64_t now)
{
	struct jit *jit = self;

	(void)now;
	map_remove_if(&jit->claims, drop_if_ended, NULL);
	MAP_EACH(entry, &jit->claims) {
		struct claim *claim = entry->pointer;
		const struct process *process = tasks_find_process(jit->host->tasks, claim->pid);

		claim->has_ended =
			!process || claim->key != process_key(claim->pid, process->identity.process_start,
							      process->image.exe ?: "");
	}
}

static void *jit_start(const struct runtime_host *host)
{
	struct jit *jit = NEW(struct jit);

	jit->host = host;
	return jit;
}

static void jit_stop(void *self)
{
	struct jit *jit = self;

	map_remove_if(&jit->claims, drop_claim, NULL);
	map_done(&jit->claims);
	free(jit);
}

const struct runtime jit_runtime = {
	.start = jit_start,
	.stop = jit_stop,
	.claim_code = jit_claim_code,
	.expire = jit_expire,
};
