#include "lib/http/connections.h"

#include "lib/base/clock.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define FIRST_REQUEST_WAIT (500 * MILLISECOND)
#define STALL_TIME SECOND
/* A smaller reply fits the socket's buffer, so it is about to be done. */
#define DOWNLOAD_SIZE (32 * KIB)
/* One in so many of a listener's connections is kept for requests that are answered at once. */
#define KEPT_CLEAR 8
#define ANY_USER ((uid_t)-1)

struct connection {
	const struct connection_limits *limits; /* its listener's */
	int socket;
	uid_t user;
	enum {
		FRESH,
		IDLE,
		SERVED,
		SENDING,
		DISMISSED
	} state;
	uint64_t waiting_since;
	uint64_t reply_size;
	LIST_ENTRY(connection) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, connection) all;

static bool is_in_use(const struct connection *connection)
{
	return connection->state == SERVED || connection->state == SENDING;
}

static void dismiss(struct connection *connection)
{
	connection->state = DISMISSED;
	shutdown(connection->socket, SHUT_RDWR);
}

static bool belongs_to(const struct connection *connection, const struct connection_limits *limits,
		       uid_t user)
{
	return connection->limits == limits && (user == ANY_USER || connection->user == user);
}

/* Of the replies that are under way, the one that has not moved for longest; or NULL. */
static struct connection *find_slowest_reader(const struct connection_limits *limits, uid_t user,
					      bool only_stalled)
{
	struct connection *slowest = NULL;
	uint64_t now = clock_now();

	for (struct connection *each = LIST_FIRST(&all); each; each = LIST_NEXT(each, link)) {
		if (!belongs_to(each, limits, user) || each->state != SENDING ||
		    (now < each->waiting_since + STALL_TIME &&
		     (only_stalled || each->reply_size < DOWNLOAD_SIZE)))
			continue;
		if (!slowest || each->waiting_since < slowest->waiting_since)
			slowest = each;
	}
	return slowest;
}

/* Returns false if too many are in use, and none of them can give way. */
static bool keep_clear(const struct connection_limits *limits)
{
	unsigned count = 0;

	for (struct connection *each = LIST_FIRST(&all); each; each = LIST_NEXT(each, link))
		count += each->limits == limits && is_in_use(each);
	if (count <= limits->all - limits->all / KEPT_CLEAR)
		return true;

	struct connection *slowest = find_slowest_reader(limits, ANY_USER, false);

	if (slowest)
		dismiss(slowest);
	return slowest;
}

static void make_room(struct connection *newest, uid_t user, unsigned limit)
{
	struct connection *longest = newest;
	unsigned count = 0;

	for (struct connection *each = LIST_FIRST(&all); each; each = LIST_NEXT(each, link)) {
		if (!belongs_to(each, newest->limits, user) || each->state == DISMISSED)
			continue;
		count++;
		if (!is_in_use(each) && each->waiting_since <= longest->waiting_since)
			longest = each;
	}
	if (count <= limit)
		return;
	dismiss(longest != newest ? longest : find_slowest_reader(newest->limits, user, true) ?: newest);
}

struct connection *connection_new(const struct connection_limits *limits, int socket)
{
	struct connection *connection = NEW(struct connection);
	struct ucred peer = { .uid = ANY_USER };

	if (limits->per_user)
		getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	*connection = (struct connection){ limits, socket, peer.uid, FRESH, .waiting_since = clock_now() };
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&all, connection, link);
	if (limits->per_user)
		make_room(connection, peer.uid, limits->per_user);
	make_room(connection, ANY_USER, limits->all);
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

bool connection_begin_serving(struct connection *connection, bool *ret_is_crowded)
{
	pthread_mutex_lock(&lock);

	bool is_open = connection->state != DISMISSED;

	if (is_open) {
		connection->state = SERVED;
		*ret_is_crowded = !keep_clear(connection->limits);
	}
	pthread_mutex_unlock(&lock);
	return is_open;
}

void connection_note_sending(struct connection *connection, uint64_t size)
{
	pthread_mutex_lock(&lock);
	if (is_in_use(connection)) {
		connection->state = SENDING;
		connection->waiting_since = clock_now();
		connection->reply_size = size;
	}
	pthread_mutex_unlock(&lock);
}

void connection_end_request(struct connection *connection)
{
	pthread_mutex_lock(&lock);
	/* A request that needs no token must not make its connection any safer from being closed. */
	if (is_in_use(connection))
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
		is_busy = is_in_use(each) ||
			  (each->state == FRESH && clock_now() < each->waiting_since + FIRST_REQUEST_WAIT);
	pthread_mutex_unlock(&lock);
	return is_busy;
}
