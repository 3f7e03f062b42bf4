/* The secret that remote control asks for, as kept in a file. */
#pragma once

#include "lib/base/error.h"

#define TOKEN_MAX_LEN 1024

/*
 * Reads a token, which the caller frees, without a byte order mark or the white space around it. Refuses a
 * file that is open to others, and a token that is empty, too long, or not one word of printable ASCII.
 */
int token_read(const char *path, char **ret_token, struct error *error);
