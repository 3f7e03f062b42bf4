#include "cli/client.h"

#include "cli/print.h"
#include "lib/base/io.h"
#include "lib/base/libcurl.h"
#include "lib/base/token.h"

#include <arpa/inet.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define CONNECT_SECONDS 10L
#define STALL_SECONDS 90L
#define HISTORY_STALL_SECONDS 400L /* the daemon sends nothing until it has gathered all */
#define MAX_JSON_SIZE (256 * MIB)
#define MAX_DOWNLOAD_SIZE (2048 * MIB)

struct client {
	char *socket;
	char *url; /* without a final slash */
	char *token, *ca_file;
	bool loopback;
	CURL *curl; /* from the first request on */
	struct curl_slist *headers;
	char curl_error[CURL_ERROR_SIZE];
};

/* The body of a reply goes to `fd` if there is one and the call succeeded, and otherwise to `text`. */
struct reply {
	CURL *curl;
	int fd, err;
	size_t size;
	struct buf text;
};

static const char *from_environment(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value ? value : NULL;
}

static bool is_loopback(const char *host)
{
	struct in_addr address;

	if (inet_pton(AF_INET, host, &address) == 1)
		return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
	return strcasecmp(host, "localhost") == 0 || str_equal(host, "[::1]");
}

static int check_url(struct client *client, CURLU *url, const char *typed, struct error *error)
{
	char *host = NULL, *scheme = NULL;
	bool is_valid = !strpbrk(typed, "?#@") && !libcurl.url_set(url, CURLUPART_URL, client->url, 0) &&
			!libcurl.url_get(url, CURLUPART_HOST, &host, 0) &&
			!libcurl.url_get(url, CURLUPART_SCHEME, &scheme, 0);
	bool is_plain = is_valid && str_equal(scheme, "http"),
	     is_secure = is_valid && str_equal(scheme, "https");

	client->loopback = is_valid && is_loopback(host);
	libcurl.free(host);
	libcurl.free(scheme);
	if (!is_plain && !is_secure)
		return error_set(error, -EINVAL, "bad host '%s'; give a URL such as https://db1:7447", typed);
	if (is_plain && !client->loopback)
		return error_set(error, -EINVAL, "'%s' would send the token in plain text; use https://",
				 typed);
	return 0;
}

static int set_url(struct client *client, const char *typed, struct error *error)
{
	AUTO(free) char *copy = str_dup(typed);
	int err = libcurl_load(error);

	if (err)
		return err;
	client->url = str_format("%s%s", strstr(typed, "://") ? "" : "https://", str_trim(copy));
	while (str_ends(client->url, "/"))
		client->url[strlen(client->url) - 1] = '\0';

	CURLU *url = libcurl.url();

	err = check_url(client, url, typed, error);
	libcurl.url_cleanup(url);
	return err;
}

static int set_remote(struct client *client, const char *host, const struct args *args, struct error *error)
{
	const char *token_file = args_value(args, "token-file") ?: from_environment("PROFD_TOKEN_FILE");
	const char *ca_file = args_value(args, "ca-file") ?: from_environment("PROFD_CA_FILE");
	int err = set_url(client, host, error);

	if (err)
		return err;
	if (ca_file && access(ca_file, R_OK))
		return error_set(error, last_error(), "cannot read the CA file '%s': %m; check --ca-file",
				 ca_file);
	client->ca_file = ca_file ? str_dup(ca_file) : NULL;
	return token_file ? token_read(token_file, &client->token, error) : 0;
}

struct client *client_new_local(const char *socket_path)
{
	struct client *client = NEW(struct client);

	client->socket = str_dup(socket_path);
	client->url = str_dup("http://localhost");
	client->loopback = true;
	return client;
}

void hosts_done(host_list *hosts)
{
	VEC_EACH(host, hosts)
		free(*host);
	vec_done(hosts);
}

static void add_hosts(host_list *hosts, const char *list)
{
	AUTO(free) char *copy = str_dup(list);

	for (char *rest = copy; rest;) {
		const char *host = str_trim(strsep(&rest, ","));
		bool is_new = *host || !hosts->len;

		VEC_EACH(known, hosts)
			is_new &= strcasecmp(*known, host) != 0;
		if (is_new)
			vec_push(hosts, str_dup(host));
	}
}

host_list client_hosts(const struct args *args)
{
	const char *inherited = from_environment("PROFD_HOST");
	host_list hosts = { 0 };

	VEC_EACH(arg, &args->options)
		if (str_equal(arg->name, "remote"))
			add_hosts(&hosts, arg->value);
	if (!hosts.len && inherited && !args_has(args, "socket"))
		add_hosts(&hosts, inherited);
	return hosts;
}

int client_new_remote(const struct args *args, const char *host, struct client **ret, struct error *error)
{
	if (args_has(args, "socket"))
		return error_set(error, -EINVAL, "--socket and -H name two daemons; keep one");

	AUTO(client_free) struct client *client = NEW(struct client);
	int err = set_remote(client, host, args, error);

	if (!err)
		*ret = take(client);
	return err;
}

int client_new(const struct args *args, struct client **ret, struct error *error)
{
	const char *socket = args_value(args, "socket") ?: from_environment("PROFD_SOCKET") ?: DEFAULT_SOCKET;
	AUTO_DONE(hosts_done) host_list hosts = client_hosts(args);

	if (hosts.len > 1)
		return error_set(error, -EINVAL,
				 "this command talks to one daemon, and -H names %zu; keep one", hosts.len);
	if (hosts.len)
		return client_new_remote(args, hosts.at[0], ret, error);
	if (!*socket || strlen(socket) >= sizeof((struct sockaddr_un){ 0 }.sun_path))
		return error_set(error, -EINVAL, "bad socket path '%s'; give one of 1 to 107 bytes", socket);
	*ret = client_new_local(socket);
	return 0;
}

void client_free(struct client *client)
{
	if (!client)
		return;
	if (client->curl) {
		libcurl.easy_cleanup(client->curl);
		libcurl.slist_free_all(client->headers);
	}
	free(client->socket);
	free(client->url);
	free(client->token);
	free(client->ca_file);
	free(client);
}

const char *client_socket(const struct client *client)
{
	return client->socket;
}

const char *client_address(const struct client *client)
{
	return client->socket ?: client->url;
}

char *client_session_path(const char *session, const char *rest)
{
	struct buf path = { 0 };

	buf_add_str(&path, "/v1/sessions/");
	url_add_escaped(&path, session ?: "@latest");
	buf_add_str(&path, rest);
	return path.data;
}

static long reply_status(const struct reply *reply)
{
	long status = 0;

	libcurl.easy_getinfo(reply->curl, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static size_t reply_add(char *data, size_t one, size_t size, void *context)
{
	struct reply *reply = context;
	bool to_file = reply->fd >= 0 && reply_status(reply) / 100 == 2;

	reply->size += one * size;
	if (reply->size > (to_file ? MAX_DOWNLOAD_SIZE : MAX_JSON_SIZE))
		reply->err = -EFBIG;
	else if (to_file)
		reply->err = io_write(reply->fd, data, size);
	else
		buf_add(&reply->text, data, size);
	return reply->err ? 0 : size;
}

static void reply_done(struct reply *reply)
{
	buf_done(&reply->text);
}

static void set_connection(struct client *client)
{
	CURL *curl = client->curl;

	libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, client->curl_error);
	libcurl.easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, client->socket);
	libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	libcurl.easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	libcurl.easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "profctl/" PROFD_VERSION);
	libcurl.easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
	if (client->loopback)
		libcurl.easy_setopt(curl, CURLOPT_PROXY, "");
	if (client->token) {
		libcurl.easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		libcurl.easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, client->token);
	}
	if (client->ca_file) {
		libcurl.easy_setopt(curl, CURLOPT_CAINFO, client->ca_file);
		libcurl.easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
}

static const char *local_cure(const struct client *client, long os_error)
{
	struct stat st;

	if (os_error == EACCES || os_error == EPERM)
		return "use sudo, or join the group profd ('sudo usermod -aG profd $USER') and log in again";
	if (stat(client->socket, &st) == 0 && !S_ISSOCK(st.st_mode))
		return "that is not a socket, so check --socket and PROFD_SOCKET";
	return "start it with 'sudo systemctl start profd', or name its socket with --socket";
}

static int explain_transfer(const struct client *client, CURLcode code, struct error *error)
{
	const char *address = client_address(client);
	const char *cause = *client->curl_error ? client->curl_error : libcurl.easy_strerror(code);
	const char *cure = "see 'journalctl -u profd' there, and try again";
	long os_error = 0;

	libcurl.easy_getinfo(client->curl, CURLINFO_OS_ERRNO, &os_error);
	if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST) {
		cause = os_error ? strerror(os_error) : cause;
		cure = client->socket ? local_cure(client, os_error)
				      : "check the host and port, and that profd runs there with --listen";
	} else if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
		cure = "give its certificate with --ca-file, and use the host name that is in it";
	} else if (code == CURLE_SSL_CONNECT_ERROR) {
		cure = "if it listens without TLS, use http://";
	} else if (!client->socket && strncasecmp(client->url, "http:", 5) == 0) {
		cure = "if it listens with TLS, use https://";
	}
	return error_set(error, -EHOSTUNREACH, "cannot reach profd at '%s': %s; %s", address, cause, cure);
}

static int refuse_stranger(const struct client *client, long status, struct error *error)
{
	return error_set(error, -EPROTO, "'%s' does not answer as profd does (HTTP %ld); check the address",
			 client_address(client), status);
}

static int explain_status(const struct client *client, const struct reply *reply, struct error *error)
{
	AUTO(json_decref) json_t *body = json_loads(buf_str(&reply->text), 0, NULL);
	const char *text = json_string_value(json_object_get(body, "error"));
	long status = reply_status(reply);

	if (!text)
		return refuse_stranger(client, status, error);
	error_format(error, "%s", text);
	switch (status) {
	case 400:
	case 413:
		return -EINVAL;
	case 401:
	case 403:
		return -EACCES;
	case 404:
		return -ENOENT;
	case 409:
		return -EBUSY;
	default:
		return -EIO;
	}
}

static int start_curl(struct client *client, struct error *error)
{
	int err = libcurl_load(error);

	if (err)
		return err;
	client->curl = libcurl.easy_init();
	if (!client->curl)
		return error_set(error, -ENOMEM, "cannot start libcurl");
	client->headers = libcurl.slist_append(NULL, "Content-Type: application/json");
	return 0;
}

static int perform(struct client *client, const char *method, const char *path, const char *body,
		   struct reply *reply, struct error *error)
{
	AUTO(free) char *url = str_format("%s%s", client->url, path);
	int err = client->curl ? 0 : start_curl(client, error);
	CURL *curl = reply->curl = client->curl;

	if (err)
		return err;
	libcurl.easy_reset(curl);
	set_connection(client);
	if (str_starts(path, "/v1/history/"))
		libcurl.easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, HISTORY_STALL_SECONDS);
	libcurl.easy_setopt(curl, CURLOPT_URL, url);
	libcurl.easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
	libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, reply_add);
	libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, reply);
	if (str_equal(method, "POST")) {
		libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, body ?: "{}");
		libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
	}

	CURLcode code = libcurl.easy_perform(curl);

	if (reply->err)
		return error_set(error, reply->err, "cannot take the reply from '%s': %s",
				 client_address(client), strerror(-reply->err));
	if (code)
		return explain_transfer(client, code, error);
	return reply_status(reply) / 100 == 2 ? 0 : explain_status(client, reply, error);
}

int client_call(struct client *client, const char *method, const char *path, const json_t *body, json_t **ret,
		struct error *error)
{
	AUTO(free) char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
	AUTO_DONE(reply_done) struct reply reply = { .fd = -1 };
	int err = perform(client, method, path, text, &reply, error);

	if (err)
		return err;

	AUTO(json_decref) json_t *answer = json_loads(buf_str(&reply.text), 0, NULL);

	if (!answer)
		return refuse_stranger(client, reply_status(&reply), error);
	if (ret)
		*ret = take(answer);
	return 0;
}

int client_call_once(const struct args *args, const char *method, const char *path, const json_t *body,
		     json_t **ret, struct error *error)
{
	AUTO(client_free) struct client *client = NULL;
	int err = client_new(args, &client, error) ?: client_call(client, method, path, body, ret, error);

	if (!err && args_has(args, "json"))
		print_json(stdout, *ret);
	return err;
}

int client_download(struct client *client, const char *path, struct error *error)
{
	AUTO_FD int fd = io_memory_file("download", NULL, 0);
	AUTO_DONE(reply_done) struct reply reply = { .fd = fd };

	if (fd < 0)
		return error_set(error, fd, "cannot make a file in memory: %s", strerror(-fd));
	return perform(client, "GET", path, NULL, &reply, error) ?: take_fd(&fd);
}
