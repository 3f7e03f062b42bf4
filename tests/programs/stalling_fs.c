/*
 * stalling_fs FOLDER FILE: mounts a FUSE file system whose every name is FILE's contents. A line on stdin
 * makes it stop answering anyone but the process with that id, as a mount whose server has gone away would.
 */
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define FOR_EVER 100000

static int device, backing;

static void reply(const struct fuse_in_header *request, int error, const void *data, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, error, request->unique };

	if (writev(device, (struct iovec[]){ { &header, sizeof(header) }, { (void *)data, size } }, 2) < 0)
		perror("reply");
}

static struct fuse_attr attributes(uint64_t node)
{
	return (struct fuse_attr){ .ino = node,
				   .size = lseek(backing, 0, SEEK_END),
				   .mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755,
				   .nlink = 1 };
}

static void serve(const struct fuse_in_header *request)
{
	static char data[1 << 20];
	const struct fuse_read_in *read = (const void *)(request + 1);

	if (request->opcode == FUSE_INIT) {
		struct fuse_init_out init = { .major = 7, .minor = 31, .max_write = 4096 };

		reply(request, 0, &init, sizeof(init));
	} else if (request->opcode == FUSE_LOOKUP) {
		struct fuse_entry_out entry = { 2, 0, FOR_EVER, FOR_EVER, 0, 0, attributes(2) };

		reply(request, 0, &entry, sizeof(entry));
	} else if (request->opcode == FUSE_GETATTR) {
		struct fuse_attr_out attr = { FOR_EVER, 0, 0, attributes(request->nodeid) };

		reply(request, 0, &attr, sizeof(attr));
	} else if (request->opcode == FUSE_OPEN) {
		reply(request, 0, &(struct fuse_open_out){ .open_flags = FOPEN_KEEP_CACHE },
		      sizeof(struct fuse_open_out));
	} else if (request->opcode == FUSE_READ) {
		reply(request, 0, data, pread(backing, data, read->size, read->offset));
	} else if (request->opcode == FUSE_STATFS) {
		reply(request, 0, &(struct fuse_statfs_out){ 0 }, sizeof(struct fuse_statfs_out));
	} else if (request->opcode == FUSE_FLUSH || request->opcode == FUSE_RELEASE) {
		reply(request, 0, NULL, 0);
	} else if (request->opcode != FUSE_FORGET && request->opcode != FUSE_INTERRUPT) {
		reply(request, -38, NULL, 0);
	}
}

int main(int argc, char **argv)
{
	static uint64_t request[FUSE_MIN_READ_BUFFER];
	const struct fuse_in_header *header = (const void *)request;
	char options[128], line[32];
	unsigned favourite = 0;

	if (argc != 3)
		return 2;
	device = open("/dev/fuse", O_RDWR);
	backing = open(argv[2], O_RDONLY);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);
	if (mount("stalling", argv[1], "fuse", 0, options)) {
		perror("mount");
		return 1;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("mounted");
	for (struct pollfd fds[] = { { device, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	     poll(fds, 2, -1) > 0;) {
		if (fds[1].revents) {
			if (!fgets(line, sizeof(line), stdin))
				break;
			favourite = atoi(line);
			puts("stalled");
		} else if (read(device, request, sizeof(request)) > 0 &&
			   (!favourite || header->pid == favourite)) {
			serve(header);
		}
	}
	return umount2(argv[1], MNT_DETACH) != 0;
}
