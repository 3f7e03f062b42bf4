/* Whole reads and writes, and messages that carry descriptors. Each returns a negative errno on failure. */
#pragma once

#include "lib/base/buf.h"

#include <sys/types.h>

#define MESSAGE_MAX_FDS 21

int io_write(int fd, const void *data, size_t size);
/* Appends all that is left to read. -EFBIG if that is more than `limit` bytes. */
int io_read_all(int fd, size_t limit, struct buf *out);
int io_read_file(const char *path, size_t limit, struct buf *out);
/* Reads at an offset, and returns fewer than `size` bytes only at the end of the file. */
ssize_t io_read_at(int fd, void *data, size_t size, uint64_t offset);
/* Where a symbolic link points, which the caller frees; or NULL, with errno set. */
char *io_read_link(const char *path);
/* As mkdir -p. */
int io_make_folders(const char *path, mode_t mode);
/* A new anonymous file that holds `data`, positioned at its start. */
int io_memory_file(const char *name, const void *data, size_t size);
/* Whether it is a Unix socket on which nothing listens any more. */
bool io_socket_is_dead(const char *path);

/* One packet on a SOCK_SEQPACKET socket. Never raises SIGPIPE. */
int message_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count);
/*
 * Returns the packet's size: 0 when the peer has gone, -EMSGSIZE if it does not fit. All `fd_count` slots are
 * set, to -1 where no descriptor came. Descriptors beyond them are closed.
 */
ssize_t message_receive(int socket, void *data, size_t size, int *ret_fds, size_t fd_count);
