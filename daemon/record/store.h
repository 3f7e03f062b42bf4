/* The state folder, which keeps each session as sessions/ID.profd. */
#pragma once

#include "daemon/control.h"
#include "lib/base/vec.h"

struct store;

typedef VEC(struct session_row) session_rows;

/* Makes the folder if need be, and locks it against a second daemon. */
int store_new(const char *folder, struct store **ret, struct error *error);
/* With `erase`, the folder goes too. */
void store_free(struct store *store, bool erase);

/* Appends the sessions of earlier runs, oldest first. A file that a crash left open is closed. */
void store_list(struct store *store, session_rows *out);
/* Each of these returns a descriptor. An id is never given twice. */
int store_create(struct store *store, char ret_id[SESSION_NAME_SIZE], struct error *error);
int store_open(struct store *store, const char *id, struct error *error);
/* A file with no name, which goes when it is closed. */
int store_create_scratch(struct store *store);
int store_remove(struct store *store, const char *id, struct error *error);
