#include "daemon/control/server.h"

#include "daemon/loop.h"
#include "lib/base/io.h"
#include "lib/base/program.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define START_WAIT_MS 20000
#define STOP_WAIT_MS 3000
#define RESTART_DELAY (200 * MILLISECOND)
#define RETRY_DELAY (5 * SECOND)

struct server {
	const struct listeners *listeners;
	struct requests *requests;
	pid_t pid; /* 0 while there is none */
	int channel;
	struct watch readable, restart;
	struct control_request request;
};

static bool wait_for(int channel, short event, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = channel, .events = event }, 1, milliseconds) > 0;
}

/* It gets a moment to finish the replies that it is sending. */
static void server_stop(struct server *server)
{
	watch_done(&server->readable);
	if (server->pid) {
		shutdown(server->channel, SHUT_WR);
		wait_for(server->channel, POLLHUP, STOP_WAIT_MS);
		kill(server->pid, SIGKILL);
		waitpid(server->pid, NULL, 0);
	}
	server->pid = 0;
	fd_close(&server->channel);
}

static void on_readable(void *context)
{
	struct server *server = context;
	AUTO_FD int reply = -1;
	ssize_t size = message_receive(server->channel, &server->request, sizeof(server->request), &reply, 1);

	if (size == sizeof(server->request)) {
		/* Without a descriptor to answer on, the server learns of the failure by its end closing. */
		if (reply >= 0)
			requests_handle(server->requests, &server->request, take_fd(&reply));
		return;
	}
	log_line("the HTTP server has ended, and is being started again");
	kill(server->pid, SIGKILL);
	server_stop(server);
	watch_fire_by(&server->restart, clock_now() + RESTART_DELAY);
}

static int server_start(struct server *server, struct error *error)
{
	const struct listeners *listeners = server->listeners;
	int sockets[] = { listeners->local, listeners->remote };
	int err = program_start("profd-server", &server->pid, &server->channel, error);
	struct control_reply reply;

	if (err)
		return err;
	if (message_send(server->channel, listeners->setup, sizeof(*listeners->setup), sockets,
			 1 + (sockets[1] >= 0)) ||
	    !wait_for(server->channel, POLLIN, START_WAIT_MS) ||
	    message_receive(server->channel, &reply, sizeof(reply), NULL, 0) != sizeof(reply))
		err = error_set(error, -EPIPE, "the HTTP server did not start; build or install profd again");
	else if (reply.err)
		err = error_set(error, -EIO, "%.*s", (int)sizeof(reply.error.text) - 1, reply.error.text);
	if (err)
		server_stop(server);
	else
		watch_init_readable(&server->readable, server->channel, on_readable, server);
	return err;
}

static void on_restart(void *context)
{
	struct server *server = context;
	struct error error;

	if (server_start(server, &error)) {
		log_line("%s", error.text);
		watch_fire_by(&server->restart, clock_now() + RETRY_DELAY);
	}
}

int server_new(const struct listeners *listeners, struct requests *requests, struct server **ret,
	       struct error *error)
{
	struct server *server = NEW(struct server);

	server->listeners = listeners;
	server->requests = requests;
	server->channel = -1;
	watch_init_timer(&server->restart, on_restart, server);

	int err = server_start(server, error);

	if (err)
		server_free(server);
	else
		*ret = server;
	return err;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	server_stop(server);
	watch_done(&server->restart);
	free(server);
}
