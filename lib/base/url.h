#pragma once

#include "lib/base/buf.h"

/* Appends text to a URL, with all but letters and digits escaped. */
void url_add_escaped(struct buf *url, const char *text);
