#include "daemon/server/http/http.h"

#include "daemon/protocol/user_limits.h"
#include "daemon/server/http/compare.h"
#include "daemon/server/http/routes.h"
#include "daemon/server/http/user_pace.h"
#include "lib/diff/sides.h"
#include "lib/http/listener.h"
#include "lib/profile/tracer.h"
#include "lib/web/page.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <strings.h>

#define LOCAL_CONNECTIONS 512
#define LOCAL_IDLE_SECONDS 60
#define USER_CONNECTIONS 256
#define REMOTE_CONNECTIONS 48
#define REMOTE_CONNECTIONS_PER_ADDRESS 16
#define REMOTE_IDLE_SECONDS 10

/* Its uid is -1 if the kernel does not say. */
static struct ucred identify_local(struct call *call)
{
	struct ucred peer = { .uid = -1 };
	struct passwd entry, *user = NULL;
	char space[4 * KIB];

	getsockopt(call->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	getpwuid_r(peer.uid, &entry, space, sizeof(space), &user);
	if (user)
		str_copy(call->who, sizeof(call->who), user->pw_name);
	else
		snprintf(call->who, sizeof(call->who), "uid %u", peer.uid);
	call->peer_pid = peer.pid;
	return peer;
}

static void admit_local(struct call *call, void *context)
{
	(void)context;
	identify_local(call);
}

static void admit_user(struct call *call, void *context)
{
	struct ucred peer = identify_local(call);

	(void)context;
	call->tracer = tracer_of_ids(peer.uid, peer.gid);
	if (peer.uid == (uid_t)-1)
		call_fail(call, MHD_HTTP_FORBIDDEN, "the kernel does not say who you are; connect again");
}

static void identify_remote(struct call *call)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char host[64] = "unknown";

	if (getpeername(call->socket, (struct sockaddr *)&address, &size) == 0)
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

/* go tool pprof can send a token only as the password of a URL. The caller frees it. */
static char *basic_password(const struct call *call)
{
	static const char scheme[] = "Basic ";
	gnutls_datum_t pair;

	if (strncasecmp(call->authorization, scheme, strlen(scheme)) != 0)
		return NULL;

	const char *coded = call->authorization + strlen(scheme);

	if (gnutls_base64_decode2(&(gnutls_datum_t){ (uint8_t *)coded, strlen(coded) }, &pair) < 0)
		return NULL;

	AUTO(free) char *text = str_format("%.*s", (int)pair.size, (const char *)pair.data);
	const char *colon = strchr(text, ':');

	gnutls_free(pair.data);
	return colon ? str_dup(colon + 1) : NULL;
}

static void admit_remote(struct call *call, void *context)
{
	const struct server_setup *setup = context;
	AUTO(free) char *bearer = call_bearer_token(call), *password = basic_password(call);
	const char *given = bearer ?: password;

	identify_remote(call);
	/*
	 * A browser may send a saved password for another site's page, so a password only ever allows
	 * reading.
	 */
	call->read_only = !bearer || !token_matches(bearer, setup->token);
	if (page_is_asked_for(call))
		page_serve(call, false);
	else if (!given)
		call_fail(
			call, MHD_HTTP_UNAUTHORIZED,
			"this daemon needs its token; give profctl --token-file FILE, or send 'Authorization: Bearer TOKEN'");
	else if (!token_matches(given, setup->token) && !token_matches(given, setup->read_token))
		call_fail(call, MHD_HTTP_UNAUTHORIZED,
			  "wrong token; use a copy of the daemon's --token-file");
}

static void serve(struct call *call, void *context)
{
	(void)context;
	if (str_equal(call->method, "GET") && str_starts(call->path, DIFF_ROUTE))
		compare_serve(call);
	else
		routes_serve(call);
}

static void serve_user(struct call *call, void *context)
{
	struct error error;
	int err = user_pace_enter(call->tracer, &error);

	if (err) {
		call_fail(call, MHD_HTTP_TOO_MANY_REQUESTS, "%s", error.text);
		return;
	}
	if (str_equal(call->method, "POST") && str_equal(call->path, "/v1/sessions"))
		user_pace_serve(call, USER_ATTACH, serve);
	else if (strstr(call->path, "/views/") || str_ends(call->path, "/explain") ||
		 str_ends(call->path, "/file"))
		user_pace_serve(call, USER_QUERY, serve);
	else
		serve(call, context);
	user_pace_leave(call->tracer);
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

static int start_remote(const struct server_setup *setup, int socket, struct error *error)
{
	static struct listener listener;
	int err = *setup->tls_cert ? check_certificate(setup, error) : 0;

	listener = (struct listener){
		.socket = socket,
		.name = "the --listen address",
		.connections = { REMOTE_CONNECTIONS, .per_address = REMOTE_CONNECTIONS_PER_ADDRESS },
		.idle_seconds = REMOTE_IDLE_SECONDS,
		.tls_cert = *setup->tls_cert ? setup->tls_cert : NULL,
		.tls_key = setup->tls_key,
		.admit = admit_remote,
		.serve = serve,
		.context = (void *)setup,
	};
	return err ?: listener_start(&listener, error);
}

static int start_local(int socket, struct error *error)
{
	static struct listener listener;

	listener = (struct listener){
		.socket = socket,
		.name = "the socket",
		.connections.all = LOCAL_CONNECTIONS,
		.idle_seconds = LOCAL_IDLE_SECONDS,
		.admit = admit_local,
		.serve = serve,
	};
	return listener_start(&listener, error);
}

static int start_for_users(int socket, struct error *error)
{
	static struct listener listener;

	listener = (struct listener){
		.socket = socket,
		.name = "the users' socket",
		.connections = { USER_CONNECTIONS, .per_user = USER_MAX_CONNECTIONS },
		.idle_seconds = LOCAL_IDLE_SECONDS,
		.admit = admit_user,
		.serve = serve_user,
	};
	return listener_start(&listener, error);
}

int http_start(const struct server_setup *setup, int local_socket, int remote_socket, int user_socket,
	       struct error *error)
{
	int err = remote_socket >= 0 ? start_remote(setup, remote_socket, error) : 0;

	if (!err && user_socket >= 0)
		err = start_for_users(user_socket, error);
	return err ?: start_local(local_socket, error);
}
