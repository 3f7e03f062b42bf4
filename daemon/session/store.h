/* The state folder, which keeps each session as sessions/ID.profd. */
#pragma once

#include "daemon/control.h"
#include "daemon/session/disk.h"
#include "lib/base/vec.h"

struct store;

typedef VEC(struct session_row) session_rows;

/* Makes the folder if need be, and locks it against a second daemon. Without `disk`, nothing is synced. */
int store_new(const char *folder, struct disk *disk, struct store **ret, struct error *error);
/* With `erase`, the folder goes too. */
void store_free(struct store *store, bool erase);

/* Appends the sessions of earlier runs, oldest first. A file that a crash left open is closed. */
void store_list(struct store *store, session_rows *out);
/* Each of these returns a descriptor. An id is never given twice. */
int store_create(struct store *store, char ret_id[SESSION_NAME_SIZE], struct error *error);
int store_open(struct store *store, const char *id, struct error *error);
/* Has a session's file reach the disk soon. */
void store_sync(struct store *store, int fd);
int store_remove(struct store *store, const char *id, struct error *error);
