/*
 * Decides when system calls are counted, which is the one thing that costs a busy server something all the
 * time.
 */
#pragma once

#include "daemon/config.h"
#include "daemon/dispatch/collector.h"

struct syscall_counter {
	struct collector *collector;
	enum syscall_counting setting;
	bool has_sessions, is_in_window;
	uint64_t cost_ns;	 /* that counting adds to each call, as measured at the start */
	uint64_t time, syscalls; /* at the last tick */
	uint64_t per_second;
	struct watch timer;
};

/* It measures the cost only if profd's own thread is being watched. */
void syscall_counter_init(struct syscall_counter *counter, struct collector *collector,
			  enum syscall_counting setting);
void syscall_counter_done(struct syscall_counter *counter);
/* A session always gets exact counts, and switches them on itself as it starts. */
void syscall_counter_set(struct syscall_counter *counter, enum syscall_counting setting, bool has_sessions);
/* After a sweep. */
void syscall_counter_tick(struct syscall_counter *counter, uint64_t now);
/* The estimated share of one core that counting takes from the programs now. */
double syscall_counter_share(const struct syscall_counter *counter);
