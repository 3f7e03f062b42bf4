/* profd's settings. Each is a flag and a key of the configuration file, and the flag wins. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"

enum copy_stacks {
	COPY_STACKS_AUTO, /* unless that could freeze this kernel */
	COPY_STACKS_YES,
	COPY_STACKS_NO,
};

typedef VEC(char *) string_list; /* a NULL follows the last */

/* An unset string is NULL. */
struct config {
	char *socket, *state_dir;
	char *listen, *token_file, *read_token_file, *tls_cert, *tls_key;
	string_list cgroups, symbol_path;
	uint64_t frequency;
	uint64_t history_size, history_age_ns, sessions_size;
	uint64_t ring_size; /* 0 to suit the number of CPUs */
	enum copy_stacks copy_stacks;
	bool private, verbose;
};

/* Returns 1 if it printed the help or the version instead. Call config_done whatever it returns. */
int config_read(struct config *config, int argc, char **argv, struct error *error);
void config_done(struct config *config);
