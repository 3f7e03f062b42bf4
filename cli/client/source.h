/*
 * What a SOURCE on the command line means: a file, or a session's id or name. NULL means history if there is
 * a --since or an --until, and otherwise the caller's latest session. With several hosts it is all of theirs,
 * merged.
 */
#pragma once

#include "lib/base/args.h"
#include "lib/profile/profile.h"
#include "lib/view/query.h"

/* It has a slash, ends in .profd, is "-" for stdin, or names another profiler's file. */
bool source_is_file(const char *source);

/*
 * Reads a source, for a query that applies the options in `args`. Only a file does without the daemon, which
 * `args` names. The caller warns of the profile's `damage`.
 */
int source_open(const struct args *args, const char *source, struct profile **ret, struct error *error);
/* The same for one report, which may not need the time of each sample. */
int source_open_to_report(const struct args *args, const char *source, const struct query *query,
			  struct profile **ret, struct error *error);
/* The same for other bounds than those in `args`, to which the result has been cut. Either may be NULL. */
int source_open_time_range(const struct args *args, const char *source, const char *since, const char *until,
			   struct profile **ret, struct error *error);
/* A time range of history with every process, whatever `args` picks. */
int source_open_all_history(const struct args *args, const char *since, const char *until,
			    struct profile **ret, struct error *error);
/* The same as source_open, but history keeps every count, and only the processes that `args` picks. */
int source_open_to_keep(const struct args *args, const char *source, struct profile **ret,
			struct error *error);

/* The options that a suggested command needs to reach the same source, for a query. The caller frees them. */
char *source_flags(const struct args *args, const char *source);
