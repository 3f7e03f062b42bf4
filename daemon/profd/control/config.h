/* profd's settings. Each is a flag and a key of the configuration file, and the flag wins. */
#pragma once

#include "daemon/profd/base/setting.h"
#include "daemon/protocol/push.h"
#include "lib/base/buf.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#define MAX_TRIGGERS 16

enum copy_stacks {
	COPY_STACKS_AUTO, /* unless that could freeze this kernel */
	COPY_STACKS_YES,
	COPY_STACKS_NO,
};

enum syscall_counting {
	COUNT_AUTO, /* exactly, unless calls are so frequent that an estimate is the better deal */
	COUNT_ALWAYS,
	COUNT_IN_SESSIONS,
	COUNT_ESTIMATE, /* exactly in sessions, and otherwise from short windows */
	COUNTING_COUNT,
};

extern const char *const syscall_counting_names[COUNTING_COUNT];

/* What a trigger can fire on. Times are in percent of the elapsed time, and other rates are for each second.
 */
enum condition {
	CONDITION_CPU,
	CONDITION_FAULTS,
	CONDITION_SYSCALLS,
	CONDITION_RUN_QUEUE,
	CONDITION_DISK_READ,
	CONDITION_DISK_WRITE,
	CONDITION_MEMORY,
	CONDITION_MEMORY_GROWTH,
	CONDITION_THROTTLED,
	CONDITION_CPU_PRESSURE,
	CONDITION_MEMORY_PRESSURE,
	CONDITION_IO_PRESSURE,
	CONDITION_OOM_KILL,
	/* The rest are falls, in percent of the process's usual rate. */
	CONDITION_CPU_DROP,
	CONDITION_SYSCALLS_DROP,
	CONDITION_COUNT,
};

/* A section [trigger NAME]. */
struct trigger {
	char *name;
	string_list comms, units, cgroups, containers, pods, namespaces;
	uint64_t thresholds[CONDITION_COUNT]; /* 0 for one that does not matter */
	uint64_t hold_ns, cool_down_ns;
	uint64_t duration_ns, lead_up_ns, frequency; /* of its sessions */
	char *events;
};

/* An unset string is NULL. */
struct config {
	char *socket, *user_socket, *state_dir, *host_name;
	char *listen, *token_file, *read_token_file, *tls_cert, *tls_key;
	string_list cgroups, symbol_path;
	uint64_t frequency;
	uint64_t history_size, history_age_ns, sessions_size, user_sessions_size;
	char *push, *push_token_file, *push_user, *push_tenant, *push_ca_file;
	string_list push_labels;
	uint64_t push_interval_ns;
	enum push_format push_format;
	VEC(struct trigger) triggers;
	uint64_t readers, ring_size; /* 0 to suit the number of CPUs */
	enum copy_stacks copy_stacks;
	enum syscall_counting count_syscalls;
	uint64_t cpu_budget; /* in percent of one core */
	bool history_waits;
	bool labels;
	bool private, verbose;
};

/* Returns 1 if it printed the help or the version instead. Call config_done whatever it returns. */
int config_read(struct config *config, int argc, char **argv, struct error *error);
void config_done(struct config *config);
/*
 * Lists the settings that only a restart can change, where `next` differs, and gives it the present ones. The
 * caller moves the symbol path itself, which the collector points into.
 */
void config_keep_fixed(struct config *next, const struct config *present, struct buf *changed);
