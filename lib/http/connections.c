#include "lib/http/connections.h"

#include "lib/base/clock.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define FIRST_REQUEST_WAIT (500 * MILLISECOND)

struct connection {
	const struct listener *listener;
	int socket;
	enum {
		FRESH,
		IDLE,
		SERVED,
		DISMISSED
	} state;
	uint64_t waiting_since;
	LIST_ENTRY(connection) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, connection) all;

static void make_room(struct connection *newest)
{
	struct connection *longest = newest;
	unsigned count = 0;

	for (struct connection *each = LIST_FIRST(&all); each; each = LIST_NEXT(each, link)) {
		if (each->listener != newest->listener || each->state == DISMISSED)
			continue;
		count++;
		if (each->state != SERVED && each->waiting_since <= longest->waiting_since)
			longest = each;
	}
	if (count <= newest->listener->connections)
		return;
	longest->state = DISMISSED;
	shutdown(longest->socket, SHUT_RDWR);
}

struct connection *connection_new(const struct listener *listener, int socket)
{
	struct connection *connection = NEW(struct connection);

	*connection = (struct connection){ listener, socket, FRESH, .waiting_since = clock_now() };
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&all, connection, link);
	make_room(connection);
	pthread_mutex_unlock(&lock);
	return connection;
}

void connection_free(struct connection *connection)
{
	pthread_mutex_lock(&lock);
	LIST_REMOVE(connection, link);
	pthread_mutex_unlock(&lock);
	free(connection);
}

bool connection_begin_serving(struct connection *connection)
{
	pthread_mutex_lock(&lock);

	bool is_open = connection->state != DISMISSED;

	if (is_open)
		connection->state = SERVED;
	pthread_mutex_unlock(&lock);
	return is_open;
}

void connection_end_request(struct connection *connection)
{
	pthread_mutex_lock(&lock);
	/* A request that needs no token must not move it back in the line. */
	if (connection->state == SERVED)
		connection->waiting_since = clock_now();
	if (connection->state != DISMISSED)
		connection->state = IDLE;
	pthread_mutex_unlock(&lock);
}

bool connections_are_busy(void)
{
	bool is_busy = false;

	pthread_mutex_lock(&lock);
	for (struct connection *each = LIST_FIRST(&all); each && !is_busy; each = LIST_NEXT(each, link))
		is_busy = each->state == SERVED ||
			  (each->state == FRESH && clock_now() < each->waiting_since + FIRST_REQUEST_WAIT);
	pthread_mutex_unlock(&lock);
	return is_busy;
}
