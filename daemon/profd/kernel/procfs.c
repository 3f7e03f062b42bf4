#include "daemon/profd/kernel/procfs.h"

#include "lib/base/clock.h"
#include "lib/base/io.h"
#include "lib/base/parse.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

int procfs_read(uint32_t pid, const char *name, struct buf *out)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	buf_truncate(out, 0);
	return io_read_file(path, MIB, out);
}

static const char *line_after(const char *text, const char *label)
{
	for (const char *at = text; (at = strstr(at, label)); at++)
		if (at == text || at[-1] == '\n')
			return at + strlen(label);
	return "";
}

uint64_t procfs_field(const char *text, const char *label)
{
	return strtoull(line_after(text, label), NULL, 10);
}

int procfs_status(uint32_t pid, struct procfs_status *ret)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };
	int err = procfs_read(pid, "status", &text);

	if (err)
		return err;
	*ret = (struct procfs_status){
		.pid = procfs_field(buf_str(&text), "Tgid:"),
		.parent_pid = procfs_field(buf_str(&text), "PPid:"),
		.anonymous_bytes = procfs_field(buf_str(&text), "RssAnon:") * KIB,
	};
	for (char *at = (char *)line_after(buf_str(&text), "NStgid:"); *at == '\t';)
		ret->inner_pid = strtoul(at + 1, &at, 10);
	for (char *at = (char *)line_after(buf_str(&text), "Uid:"); *at == '\t';)
		ret->file_uid = strtoul(at + 1, &at, 10);
	return 0;
}

bool procfs_strip_deleted(char *path)
{
	static const char suffix[] = " (deleted)";
	bool deleted = str_ends(path, suffix);

	if (deleted)
		path[strlen(path) - strlen(suffix)] = '\0';
	return deleted;
}

char *procfs_path_behind(const char *link)
{
	char *path = io_read_link(link);

	if (path)
		procfs_strip_deleted(path);
	return path;
}

char *procfs_exe(uint32_t pid)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/%u/exe", pid);
	return procfs_path_behind(link);
}

uint64_t procfs_resident_bytes(uint32_t pid)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };
	const char *second = procfs_read(pid, "statm", &text) ? NULL : strchr(buf_str(&text), ' ');

	return second ? strtoull(second, NULL, 10) * getpagesize() : 0;
}

static bool parse_mapping(char *line, struct mapped *ret)
{
	char *at;

	ret->start = strtoull(line, &at, 16);
	ret->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6 || at[3] != 'x')
		return false;
	ret->offset = strtoull(at + 5, &at, 16);

	unsigned major = strtoul(at, &at, 16), minor = strtoul(at + 1, &at, 16);

	ret->device = makedev(major, minor);
	ret->inode = strtoull(at, &at, 10);
	ret->path = at + strspn(at, " ");
	ret->path[strcspn(ret->path, "\n")] = '\0';
	return true;
}

void procfs_each_mapping(uint32_t pid, uint32_t tid, void (*found)(void *context, struct mapped *mapped),
			 void *context)
{
	struct mapped mapped = { .pid = pid, .tid = tid, .time = clock_now() };
	AUTO(free) char *path = str_format("/proc/%u/maps", tid), *line = NULL;
	FILE *file = fopen(path, "re");

	if (!file)
		return;
	for (size_t size = 0; getline(&line, &size, file) > 0;)
		if (parse_mapping(line, &mapped))
			found(context, &mapped);
	fclose(file);
}

void procfs_list(const char *folder, pid_list *out)
{
	DIR *dir = opendir(folder);

	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		uint64_t number;

		if (parse_uint(entry->d_name, 1, INT32_MAX, &number) == 0)
			vec_push(out, number);
	}
	closedir(dir);
}
