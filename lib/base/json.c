#include "lib/base/json.h"

#include "lib/base/text.h"

json_t *json_text(const char *text)
{
	AUTO_DONE(buf_done) struct buf valid = { 0 };

	text_add_utf8(&valid, text);
	return json_string(buf_str(&valid));
}

void json_set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, json_text(text));
}

void json_set_uint(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer(MIN(value, INT64_MAX)));
}

void json_set_bool(json_t *object, const char *key, bool value)
{
	json_object_set_new(object, key, json_boolean(value));
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

uint64_t json_get_uint(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));

	return MAX(value, 0);
}

bool json_get_bool(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static int append(const char *data, size_t size, void *out)
{
	buf_add(out, data, size);
	return 0;
}

void json_add(struct buf *out, const json_t *value)
{
	json_dump_callback(value, append, out, JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}
