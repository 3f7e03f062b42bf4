/*
 * Opens and closes targets' files off the event loop. Each file system has one open under way at a time, so
 * one that has stalled ties up one thread, however many of its files are queued.
 */
#pragma once

#include "daemon/profd/process/locate.h"

struct opened {
	int fd; /* the callback's to keep, or a negative errno */
	struct located located;
	bool may_block_on_close;
	struct error error;
};

typedef void opener_fn(void *context, const struct opened *opened);

struct opener;

struct opener *opener_new(void);
/* Fails the opens that are waiting. After it, only opener_close and opener_free may be called. */
void opener_stop(struct opener *opener);
void opener_free(struct opener *opener);

/* Copies `mapped`. `root_fd` must stay open until `done` is called, on the loop. */
void opener_open(struct opener *opener, const struct mapped *mapped, int root_fd, opener_fn *done,
		 void *context);
/* Whether a file system has yet to answer something that it was asked before `time`. */
bool opener_has_waited_since(const struct opener *opener, uint64_t device, uint64_t time);
/* Accepts -1. */
void opener_close(struct opener *opener, int fd, bool may_block);
