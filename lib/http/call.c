#include "lib/http/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#define JSON_TYPE "application/json"

struct call *call_new(void)
{
	struct call *call = NEW(struct call);

	str_copy(call->type, sizeof(call->type), JSON_TYPE);
	call->file = -1;
	return call;
}

void call_free(struct call *call)
{
	if (!call)
		return;
	vec_done(&call->parameters);
	buf_done(&call->body);
	buf_done(&call->text);
	buf_done(&call->allowed);
	fd_close(&call->file);
	free(call);
}

void call_reply(struct call *call, json_t *value)
{
	json_add(&call->text, value);
	buf_add_char(&call->text, '\n');
	json_decref(value);
}

void call_fail(struct call *call, unsigned status, const char *format, ...)
{
	struct error error;
	va_list args;

	va_start(args, format);
	vsnprintf(error.text, sizeof(error.text), format, args);
	va_end(args);

	call->status = status;
	str_copy(call->type, sizeof(call->type), JSON_TYPE);
	call->file_size = 0;
	buf_truncate(&call->text, 0);
	call_reply(call, json_pack("{so}", "error", json_text(error.text)));
}

char *call_bearer_token(const struct call *call)
{
	static const char scheme[] = "Bearer ";

	if (strncasecmp(call->authorization, scheme, strlen(scheme)) != 0)
		return NULL;

	AUTO(free) char *padded = str_dup(call->authorization + strlen(scheme));

	return str_dup(str_trim(padded));
}
