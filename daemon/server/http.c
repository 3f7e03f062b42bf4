#include "daemon/server/http.h"

#include "daemon/server/body.h"
#include "daemon/server/call.h"
#include "lib/base/io.h"
#include "lib/base/parse.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <malloc.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <strings.h>

#define LOCAL_CONNECTIONS 128
#define LOCAL_IDLE_SECONDS 60
#define REMOTE_CONNECTIONS 48
#define REMOTE_CONNECTIONS_PER_ADDRESS 16
#define REMOTE_IDLE_SECONDS 10
#define CONNECTION_MEMORY (32 * KIB) /* bounds a request's line and headers */
#define THREAD_STACK_SIZE (512 * KIB)
#define FINISH_SECONDS 2
/* Most clients read no reply until they have sent all, so this much of a refused body is read and dropped. */
#define MAX_DRAINED (64 * MIB)

struct listener {
	const struct server_setup *setup;
	bool remote;
};

struct exchange {
	struct call *call;
	uint64_t received;
	bool replied;
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t count;
} under_way = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 };

static void count_under_way(int change)
{
	pthread_mutex_lock(&under_way.lock);
	under_way.count += change;
	pthread_cond_signal(&under_way.changed);
	pthread_mutex_unlock(&under_way.lock);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name) ?: "";
}

static void identify_local(struct call *call, int socket)
{
	struct ucred peer = { .uid = -1 };
	struct passwd entry, *user = NULL;
	char space[4 * KIB];

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	getpwuid_r(peer.uid, &entry, space, sizeof(space), &user);
	if (user)
		str_copy(call->who, sizeof(call->who), user->pw_name);
	else
		snprintf(call->who, sizeof(call->who), "uid %u", peer.uid);
	call->peer_pid = peer.pid;
}

static void identify_remote(struct call *call, int socket)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char host[64] = "unknown";

	if (getpeername(socket, (struct sockaddr *)&address, &size) == 0)
		getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), NULL, 0, NI_NUMERICHOST);
	snprintf(call->who, sizeof(call->who), "remote %s", host + (str_starts(host, "::ffff:") ? 7 : 0));
	call->remote = true;
}

/* Digests are compared, so that the time taken tells nothing of the token or its length. */
static bool token_matches(const char *given, const char *token)
{
	uint8_t a[32], b[32];

	return *token && gnutls_hash_fast(GNUTLS_DIG_SHA256, given, strlen(given), a) == 0 &&
	       gnutls_hash_fast(GNUTLS_DIG_SHA256, token, strlen(token), b) == 0 &&
	       gnutls_memcmp(a, b, sizeof(a)) == 0;
}

static void authorize(struct call *call, const char *authorization, const char *token)
{
	static const char scheme[] = "Bearer ";
	AUTO(free) char *given = str_dup(authorization);

	if (strncasecmp(given, scheme, strlen(scheme)) != 0)
		call_fail(
			call, MHD_HTTP_UNAUTHORIZED,
			"this daemon needs its token; give profctl --token-file FILE, or send 'Authorization: Bearer TOKEN'");
	else if (!token_matches(str_trim(given + strlen(scheme)), token))
		call_fail(call, MHD_HTTP_UNAUTHORIZED,
			  "wrong token; use a copy of the daemon's --token-file");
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
	int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	uint64_t declared = 0;

	if (listener->remote) {
		identify_remote(call, socket);
		authorize(call, header(connection, MHD_HTTP_HEADER_AUTHORIZATION), listener->setup->token);
	} else {
		identify_local(call, socket);
	}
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
	const struct call *call = context;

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
	struct MHD_Response *response = MHD_create_response_from_callback(call->file_size + call->text.len,
									  32 * KIB, read_reply, call, NULL);

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, call->type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
	if (call->status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, buf_str(&call->allowed));
	if (call->status == MHD_HTTP_UNAUTHORIZED) {
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"profd\"");
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	}

	enum MHD_Result result = MHD_queue_response(connection, call->status, response);

	MHD_destroy_response(response);
	exchange->replied = true;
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
static enum MHD_Result on_request(void *listener, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *data, size_t *size,
				  void **state)
{
	struct exchange *exchange = *state;

	(void)version;
	if (!exchange) {
		*state = exchange = NEW(struct exchange);
		exchange->call = call_new();
		count_under_way(1);
		return admit(listener, connection, exchange->call) ? MHD_YES
								   : send_reply(connection, exchange);
	}
	if (*size || exchange->replied)
		return take_body(exchange, data, size);

	struct call *call = exchange->call;

	if (!call->status) {
		call->method = str_equal(method, "HEAD") ? "GET" : method;
		call->path = path;
		MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, call);
		routes_serve(call);
	}
	return send_reply(connection, exchange);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode why)
{
	struct exchange *exchange = take(*state);

	(void)context, (void)connection, (void)why;
	if (!exchange)
		return;
	call_free(exchange->call);
	free(exchange);
	count_under_way(-1);
	/* After a crowd of connections, the holes that it left would stay resident. */
	malloc_trim(0);
}

/* libmicrohttpd would only say that it failed. */
static int check_certificate(const struct server_setup *setup, struct error *error)
{
	const gnutls_datum_t cert = { (uint8_t *)setup->tls_cert, strlen(setup->tls_cert) };
	const gnutls_datum_t key = { (uint8_t *)setup->tls_key, strlen(setup->tls_key) };
	gnutls_certificate_credentials_t credentials;
	int code = gnutls_certificate_allocate_credentials(&credentials);

	if (code >= 0) {
		code = gnutls_certificate_set_x509_key_mem(credentials, &cert, &key, GNUTLS_X509_FMT_PEM);
		gnutls_certificate_free_credentials(credentials);
	}
	if (code < 0)
		return error_set(
			error, -EBADMSG,
			"cannot use --tls-cert and --tls-key: %s Give a PEM certificate and its own key, without a password",
			gnutls_strerror(code));
	return 0;
}

static int listen_on(struct listener *listener, int socket, struct error *error)
{
	bool remote = listener->remote, tls = remote && *listener->setup->tls_cert;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_LISTEN_SOCKET, socket, NULL },
		{ MHD_OPTION_CONNECTION_LIMIT, remote ? REMOTE_CONNECTIONS : LOCAL_CONNECTIONS, NULL },
		{ MHD_OPTION_PER_IP_CONNECTION_LIMIT, remote ? REMOTE_CONNECTIONS_PER_ADDRESS : 0, NULL },
		{ MHD_OPTION_CONNECTION_TIMEOUT, remote ? REMOTE_IDLE_SECONDS : LOCAL_IDLE_SECONDS, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL },
		{ MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_SIZE, NULL },
		{ tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)listener->setup->tls_cert },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)listener->setup->tls_key },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2" },
		{ MHD_OPTION_END, 0, NULL },
	};
	unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
			 (tls ? MHD_USE_TLS : 0);
	int err = tls ? check_certificate(listener->setup, error) : 0;

	if (err)
		return err;
	if (fcntl(socket, F_SETFL, O_NONBLOCK) ||
	    !MHD_start_daemon(flags, 0, NULL, NULL, on_request, listener, MHD_OPTION_NOTIFY_COMPLETED,
			      on_completed, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END))
		return error_set(error, last_error(), "cannot serve HTTP on %s: %m",
				 remote ? "the --listen address" : "the socket");
	return 0;
}

int http_start(const struct server_setup *setup, int local_socket, int remote_socket, struct error *error)
{
	static struct listener local, remote;

	local = (struct listener){ setup, false };
	remote = (struct listener){ setup, true };

	int err = remote_socket >= 0 ? listen_on(&remote, remote_socket, error) : 0;

	return err ?: listen_on(&local, local_socket, error);
}

void http_finish(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += FINISH_SECONDS;
	pthread_mutex_lock(&under_way.lock);
	while (under_way.count &&
	       pthread_cond_clockwait(&under_way.changed, &under_way.lock, CLOCK_MONOTONIC, &deadline) == 0)
		;
	pthread_mutex_unlock(&under_way.lock);
}
