/* What a SOURCE on the command line means: a file, a session's id or name, or for NULL the caller's latest.
 */
#pragma once

#include "cli/args.h"
#include "lib/profile/profile.h"

/* It has a slash, ends in .profd, or is "-" for stdin. */
bool source_is_file(const char *source);

/*
 * Reads a source. Only a session needs the daemon, which `args` names. The caller warns of the profile's
 * `damage`.
 */
int source_open(const struct args *args, const char *source, struct profile **ret, struct error *error);

/* The options that a suggested command needs to reach the same source, for a query. The caller frees them. */
char *source_flags(const struct args *args, const char *source);
