/* What jansson lacks for our values. */
#pragma once

#include "lib/base/buf.h"

#include <jansson.h>

DEFINE_AUTO(json_t *, json_decref)

/* A string from any bytes, with U+FFFD for those that are not UTF-8. */
json_t *json_text(const char *text);

void json_set_text(json_t *object, const char *key, const char *text);
void json_set_uint(json_t *object, const char *key, uint64_t value);
void json_set_bool(json_t *object, const char *key, bool value);

/* "", 0 or false if the key is absent or has another type. */
const char *json_get_text(const json_t *object, const char *key);
uint64_t json_get_uint(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);

/* Appends a value on one line, all in ASCII, so that it is safe in a terminal too. */
void json_add(struct buf *out, const json_t *value);

/* `item` is each element of an array in turn. What is not an array has none. */
#define JSON_EACH(item, array)                                                               \
	for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++) \
		for (json_t *item = json_array_get(array, item##_index); item; item = NULL)
