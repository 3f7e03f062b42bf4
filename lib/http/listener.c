#include "lib/http/listener.h"

#include "lib/base/clock.h"
#include "lib/base/io.h"
#include "lib/base/parse.h"
#include "lib/http/limits.h"
#include "lib/http/microhttpd.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

/* A request's head shares this with its reply's, and must not leave too little to answer it. */
#define CONNECTION_MEMORY (MAX_HEAD_SIZE + 16 * KIB)
/* A connection that has given way still counts for libmicrohttpd until its thread has ended. */
#define SPARE_CONNECTIONS 8
#define THREAD_STACK_SIZE (512 * KIB)
#define INERT_POLICY "default-src 'none'; frame-ancestors 'none'"
#define FINISH_TIME (2 * SECOND)
/* Most clients read no reply until they have sent all, so this much of a refused body is read and dropped. */
#define MAX_DRAINED (64 * MIB)

struct exchange {
	struct call *call;
	struct connection *connection;
	uint64_t received;
	bool replied;
};

static VEC(struct MHD_Daemon *) started;

static struct connection *connection_of(struct MHD_Connection *connection)
{
	return mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static int socket_of(struct MHD_Connection *connection)
{
	return mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name) ?: "";
}

static void check_size(struct call *call, uint64_t size)
{
	if (size > MAX_BODY_SIZE && !call->status)
		call_fail(call, MHD_HTTP_CONTENT_TOO_LARGE,
			  "the request's body is over %zu KiB, the limit; send less", MAX_BODY_SIZE / KIB);
}

/* Returns whether to read the body. */
static bool admit(const struct listener *listener, struct MHD_Connection *connection, struct call *call)
{
	uint64_t declared = 0;

	call->socket = socket_of(connection);
	call->authorization = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
	call->host = header(connection, MHD_HTTP_HEADER_HOST);
	call->origin = header(connection, MHD_HTTP_HEADER_ORIGIN);
	if (mhd.get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
	    MAX_HEAD_SIZE)
		call_fail(call, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, LONG_HEAD_FORMAT,
			  MAX_HEAD_SIZE / KIB);
	else
		listener->admit(call, listener->context);
	parse_uint(header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH), 0, UINT64_MAX, &declared);
	check_size(call, declared);
	return !call->status || (declared <= MAX_DRAINED && !*header(connection, MHD_HTTP_HEADER_EXPECT));
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
				     const char *value)
{
	struct call *call = context;

	(void)kind;
	if (*name || value)
		vec_push(&call->parameters, (struct parameter){ name, value ?: "" });
	return MHD_YES;
}

static ssize_t read_reply(void *context, uint64_t offset, char *out, size_t size)
{
	const struct exchange *exchange = context;
	const struct call *call = exchange->call;

	connection_note_sending(exchange->connection, call->file_size + call->text.len);
	if (offset < call->file_size) {
		ssize_t got = io_read_at(call->file, out, MIN(size, call->file_size - offset), offset);

		return got > 0 ? got : MHD_CONTENT_READER_END_WITH_ERROR;
	}
	offset -= call->file_size;
	size = MIN(size, call->text.len - offset);
	memcpy(out, buf_str(&call->text) + offset, size);
	return size;
}

/* The call lasts until the request completes, which is after the last read of its reply. */
static enum MHD_Result send_reply(struct MHD_Connection *connection, struct exchange *exchange)
{
	struct call *call = exchange->call;
	struct MHD_Response *response = mhd.create_response_from_callback(
		call->file_size + call->text.len, 32 * KIB, read_reply, exchange, NULL);

	if (!response)
		return MHD_NO;
	mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, call->type);
	mhd.add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	mhd.add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
	mhd.add_response_header(response, "Content-Security-Policy", call->policy ?: INERT_POLICY);
	mhd.add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
	mhd.add_response_header(response, "Cross-Origin-Opener-Policy", "same-origin");
	if (call->status == MHD_HTTP_METHOD_NOT_ALLOWED)
		mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, buf_str(&call->allowed));
	if (call->status == MHD_HTTP_UNAUTHORIZED) {
		mhd.add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"profd\"");
		mhd.add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	}

	enum MHD_Result result = mhd.queue_response(connection, call->status, response);

	mhd.destroy_response(response);
	exchange->replied = true;
	connection_note_sending(exchange->connection, call->file_size + call->text.len);
	return result;
}

static enum MHD_Result take_body(struct exchange *exchange, const char *data, size_t *size)
{
	exchange->received += *size;
	check_size(exchange->call, exchange->received);
	if (!exchange->call->status)
		buf_add(&exchange->call->body, data, *size);
	*size = 0;
	return exchange->received > MAX_DRAINED ? MHD_NO : MHD_YES;
}

/* Called once with the headers, then with each piece of the body, then once more. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *data, size_t *size,
				  void **state)
{
	const struct listener *listener = context;
	struct exchange *exchange = *state;

	(void)version;
	if (!exchange) {
		*state = exchange = NEW(struct exchange);
		exchange->call = call_new();
		exchange->connection = connection_of(connection);
		exchange->call->method = str_equal(method, "HEAD") ? "GET" : method;
		exchange->call->path = path;
		return admit(listener, connection, exchange->call) ? MHD_YES
								   : send_reply(connection, exchange);
	}
	if (*size || exchange->replied)
		return take_body(exchange, data, size);

	struct call *call = exchange->call;

	if (!call->status) {
		if (!connection_begin_serving(exchange->connection, &call->is_crowded))
			return MHD_NO;
		mhd.get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, call);
		listener->serve(call, listener->context);
	}
	return send_reply(connection, exchange);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode why)
{
	struct exchange *exchange = take(*state);

	(void)context, (void)why;
	connection_end_request(connection_of(connection));
	if (!exchange)
		return;
	call_free(exchange->call);
	free(exchange);
	/* After a crowd of connections, the holes that it left would stay resident. */
	malloc_trim(0);
}

static void on_connection(void *listener, struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode change)
{
	if (change == MHD_CONNECTION_NOTIFY_STARTED)
		*state = connection_new(&((const struct listener *)listener)->connections,
					socket_of(connection));
	else
		connection_free(take(*state));
}

/* A NUL would cut a path or a value short, and so name something else. Left escaped, it names nothing. */
static size_t unescape(void *context, struct MHD_Connection *connection, char *text)
{
	(void)context, (void)connection;
	return strstr(text, "%00") ? strlen(text) : mhd.http_unescape(text);
}

int listener_start(const struct listener *listener, struct error *error)
{
	bool tls = listener->tls_cert;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_LISTEN_SOCKET, listener->socket, NULL },
		{ MHD_OPTION_CONNECTION_LIMIT, listener->connections.all + SPARE_CONNECTIONS, NULL },
		{ MHD_OPTION_PER_IP_CONNECTION_LIMIT, listener->connections.per_address, NULL },
		{ MHD_OPTION_CONNECTION_TIMEOUT, listener->idle_seconds, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL },
		{ MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_SIZE, NULL },
		{ tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)listener->tls_cert },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)listener->tls_key },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2" },
		{ MHD_OPTION_END, 0, NULL },
	};
	unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
			 (tls ? MHD_USE_TLS : 0);
	int err = microhttpd_load(error);

	if (err)
		return err;
	if (fcntl(listener->socket, F_SETFL, O_NONBLOCK) ||
	    !*vec_push(&started, mhd.start_daemon(flags, 0, NULL, NULL, on_request, (void *)listener,
						  MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
						  MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
						  MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL,
						  MHD_OPTION_ARRAY, options, MHD_OPTION_END)))
		return error_set(error, last_error(), "cannot serve HTTP on %s: %m", listener->name);
	return 0;
}

void listeners_finish(void)
{
	uint64_t deadline = clock_now() + FINISH_TIME;

	/* A successor may be serving the same sockets already. */
	VEC_EACH(daemon, &started)
		if (*daemon)
			mhd.quiesce_daemon(*daemon);
	while (connections_are_busy() && clock_now() < deadline)
		usleep(500);
}
