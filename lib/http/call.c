#include "lib/http/call.h"

#include <microhttpd.h>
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

const char *call_take_parameter(struct call *call, const char *name)
{
	const char *value = "";
	size_t kept = 0;

	VEC_EACH(parameter, &call->parameters) {
		if (str_equal(parameter->name, name))
			value = parameter->value;
		else
			call->parameters.at[kept++] = *parameter;
	}
	call->parameters.len = kept;
	return value;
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

static unsigned status_of(int err)
{
	switch (-err) {
	case EINVAL:
		return MHD_HTTP_BAD_REQUEST;
	case EPERM:
	case EACCES:
		return MHD_HTTP_FORBIDDEN;
	case ENOENT:
	case ESRCH:
	case ENODATA:
		return MHD_HTTP_NOT_FOUND;
	case EEXIST:
	case EBUSY:
	case ENOTUNIQ:
	case EUSERS:
		return MHD_HTTP_CONFLICT;
	case EHOSTUNREACH:
		return MHD_HTTP_BAD_GATEWAY;
	case EAGAIN:
	case ESHUTDOWN:
	case ETIMEDOUT:
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	default:
		return MHD_HTTP_INTERNAL_SERVER_ERROR;
	}
}

void call_finish(struct call *call, int err, const struct error *error)
{
	if (err)
		call_fail(call, status_of(err), "%s", error->text);
	else
		call->status = MHD_HTTP_OK;
}

char *call_bearer_token(const struct call *call)
{
	static const char scheme[] = "Bearer ";

	if (strncasecmp(call->authorization, scheme, strlen(scheme)) != 0)
		return NULL;

	AUTO(free) char *padded = str_dup(call->authorization + strlen(scheme));

	return str_dup(str_trim(padded));
}
