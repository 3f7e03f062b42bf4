/* Applies daemon/protocol/user_limits.h to the sessions of ordinary users. */
#pragma once

#include "daemon/profd/session/sessions.h"

/* Refuses an attach that is beyond them. Any request that is not confined passes. */
int user_limits_check(const struct sessions *sessions, const struct control_request *request,
		      struct error *error);
/* Ends the sessions that have gone beyond them, with a notice that says why. Call it about once a second. */
void user_limits_enforce(struct sessions *sessions, uint64_t now);
/* Under overload, ends the heaviest session of a user if users cause much of it. Returns whether it did. */
bool user_limits_shed(struct sessions *sessions, uint64_t records_per_second);
