/* report -f html: one page that carries the views which it can show. */
#pragma once

#include "lib/view/view.h"

/* The rows of a table in it, unless --limit says otherwise, and the boxes of a flame graph. */
#define OFFLINE_ROWS 2000
#define OFFLINE_BOXES 50000

/* `first` is the view that it opens on. */
int offline_report(const struct selection *selection, const struct query *query, const struct view *first,
		   struct answer *answer, struct error *error);
