#include "daemon/server/pusher.h"

#include "daemon/server/ask.h"
#include "daemon/server/parcels.h"
#include "lib/base/io.h"
#include "lib/base/libcurl.h"
#include "lib/base/program.h"
#include "lib/base/url.h"
#include "lib/history/archive.h"
#include "lib/profile/reader.h"

#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

/* Pyroscope refuses what is an hour old. The rest allows for its clock, and for the wait between attempts. */
#define MAX_LAG (50 * MINUTE)
#define FIRST_BACK_OFF SECOND
#define MAX_BACK_OFF MINUTE
#define MAX_ASKED_SECONDS 300
#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 30L
#define QUOTED_REPLY 200

struct pusher {
	struct push_setup setup;
	CURL *curl;
	struct curl_slist *headers;
	char curl_error[CURL_ERROR_SIZE];
	struct buf reply;
	struct push_row news; /* since the collector was last told */
	uint64_t back_off;
};

static uint64_t since_boot(void)
{
	return clock_read(CLOCK_BOOTTIME);
}

static void sleep_until(uint64_t time)
{
	for (uint64_t now; (now = since_boot()) < time;)
		if (poll(&(struct pollfd){ PROGRAM_CHANNEL_FD, POLLRDHUP, 0 }, 1,
			 (time - now) / MILLISECOND + 1) > 0)
			_exit(0);
}

/* A fleet that lost its server together must not all come back in the same second. */
static void back_off(struct pusher *p, uint64_t at_least)
{
	uint32_t dice = 0;

	p->back_off = MIN(MAX(2 * p->back_off, FIRST_BACK_OFF), MAX_BACK_OFF);
	if (getrandom(&dice, sizeof(dice), GRND_NONBLOCK) < 0)
		dice = getpid();
	sleep_until(since_boot() + MAX(p->back_off - p->back_off / 4000 * (dice % 1000), at_least));
}

/* The latest reply's Retry-After, which libcurl makes negative for a date that has passed. */
static uint64_t asked_wait(const struct pusher *p)
{
	curl_off_t seconds = 0;

	libcurl.easy_getinfo(p->curl, CURLINFO_RETRY_AFTER, &seconds);
	return seconds > 0 ? MIN(seconds, MAX_ASKED_SECONDS) * SECOND : 0;
}

/* The answer says how far an earlier pusher came. */
static void tell_collector(struct pusher *p)
{
	AUTO(free) struct control_request *request = NEW(struct control_request);
	AUTO_DONE(findings_done) struct findings found = { 0 };

	request->op = CONTROL_PUSHED;
	request->pushed = p->news;
	if (ask_collector(request, sizeof(struct push_row), &found, &(struct error){ "" }))
		return;
	p->news = (struct push_row){ .until_boot_ns = ((const struct push_row *)found.rows)->until_boot_ns };
}

static size_t keep_reply(char *data, size_t one, size_t size, void *reply)
{
	struct buf *text = reply;

	buf_add(text, data, MIN(one * size, QUOTED_REPLY - text->len));
	return one * size;
}

static void set_credentials(struct pusher *p)
{
	const struct push_setup *setup = &p->setup;
	AUTO(free) char *tenant = str_format("X-Scope-OrgID: %s", setup->tenant);

	if (*setup->tenant)
		p->headers = libcurl.slist_append(p->headers, tenant);
	if (*setup->user) {
		libcurl.easy_setopt(p->curl, CURLOPT_USERNAME, setup->user);
		libcurl.easy_setopt(p->curl, CURLOPT_PASSWORD, setup->token);
	} else if (*setup->token) {
		libcurl.easy_setopt(p->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		libcurl.easy_setopt(p->curl, CURLOPT_XOAUTH2_BEARER, setup->token);
	}
	if (!*setup->ca)
		return;

	/* Not every libcurl takes certificates from memory. */
	AUTO(free)
	char *path = str_format("/proc/self/fd/%d", io_memory_file("ca", setup->ca, strlen(setup->ca)));

	libcurl.easy_setopt(p->curl, CURLOPT_CAINFO, path);
	libcurl.easy_setopt(p->curl, CURLOPT_CAPATH, NULL);
}

static int start(struct pusher *p, struct error *error)
{
	if (message_receive(PROGRAM_CHANNEL_FD, &p->setup, sizeof(p->setup), NULL, 0) != sizeof(p->setup))
		return error_set(error, -EPROTO,
				 "the pusher got no setup; it is started by a profd of the same version");

	int err = libcurl_load(error);

	if (err)
		return err;

	CURLU *url = libcurl.url();
	bool is_valid = !libcurl.url_set(url, CURLUPART_URL, p->setup.url, 0);

	libcurl.url_cleanup(url);
	if (!is_valid)
		return error_set(error, -EINVAL,
				 "--push is not a URL; give one such as https://pyroscope:4040");
	p->curl = libcurl.easy_init();
	if (!p->curl)
		return error_set(error, -ENOMEM, "cannot start libcurl");
	p->headers = libcurl.slist_append(libcurl.slist_append(NULL, "Expect:"),
					  "Content-Type: application/octet-stream");
	set_credentials(p);
	libcurl.easy_setopt(p->curl, CURLOPT_HTTPHEADER, p->headers);
	libcurl.easy_setopt(p->curl, CURLOPT_ERRORBUFFER, p->curl_error);
	libcurl.easy_setopt(p->curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	libcurl.easy_setopt(p->curl, CURLOPT_TIMEOUT, REQUEST_SECONDS);
	libcurl.easy_setopt(p->curl, CURLOPT_USERAGENT, "profd/" PROFD_VERSION);
	libcurl.easy_setopt(p->curl, CURLOPT_WRITEFUNCTION, keep_reply);
	libcurl.easy_setopt(p->curl, CURLOPT_WRITEDATA, &p->reply);
	return 0;
}

/* Returns the HTTP status, or 0 if there was no answer. Unless it is a success, the news says why. */
static long post(struct pusher *p, const struct parcel *parcel)
{
	AUTO_DONE(buf_done) struct buf url = { 0 };
	long status = 0;

	buf_printf(&url,
		   "%s?format=pprof&spyName=profd&from=%" PRIu64 "&until=%" PRIu64 "&name=", p->setup.url,
		   parcel->from / SECOND, parcel->to / SECOND + 1);
	url_add_escaped(&url, parcel->name);
	buf_truncate(&p->reply, 0);
	libcurl.easy_setopt(p->curl, CURLOPT_URL, url.data);
	libcurl.easy_setopt(p->curl, CURLOPT_POSTFIELDS, parcel->pprof.data);
	libcurl.easy_setopt(p->curl, CURLOPT_POSTFIELDSIZE, (long)parcel->pprof.len);

	CURLcode code = libcurl.easy_perform(p->curl);

	if (!code)
		libcurl.easy_getinfo(p->curl, CURLINFO_RESPONSE_CODE, &status);
	if (code)
		str_copy(p->news.problem, sizeof(p->news.problem),
			 *p->curl_error ? p->curl_error : libcurl.easy_strerror(code));
	else if (status / 100 != 2)
		snprintf(p->news.problem, sizeof(p->news.problem), "HTTP %ld%s%s", status,
			 p->reply.len ? ": " : "", p->reply.len ? str_trim(p->reply.data) : "");
	return status;
}

/* Only a fault of the profile itself is final. Anything else may be mended while we wait. */
static bool is_final(long status)
{
	return status == 400 || status == 413 || status == 422;
}

/* Returns false if it grew too old first. */
static bool deliver(struct pusher *p, const struct parcel *parcel)
{
	while (since_boot() < p->news.until_boot_ns + MAX_LAG + MAX_BACK_OFF) {
		long status = post(p, parcel);
		bool is_sent = status / 100 == 2;

		p->news.sent += is_sent;
		p->news.failures += !is_sent;
		p->news.refused += is_final(status);
		if (is_sent || is_final(status)) {
			p->back_off = 0;
			return true;
		}
		tell_collector(p);
		back_off(p, asked_wait(p));
	}
	return false;
}

static int read_stretch(uint64_t from, uint64_t to, struct profile *profile, struct error *error)
{
	AUTO_DONE(findings_done) struct findings found = { 0 };
	AUTO_FD int fd = io_memory_file("stretch", NULL, 0);
	/* One that is catching up asks for what has long been written. */
	int err = ask_history(since_boot() > to + MINUTE ? HISTORY_NO_WAIT : 0, &found, error);

	if (err)
		return err;

	struct archive archive = archive_over(found.files[0], found.rows, found.size);
	uint64_t booted = archive.head.now_ns - archive.head.boot_ns;
	struct span span = { booted + from, booted + to };
	AUTO(joiner_free)
	struct joiner *joiner = joiner_new(
		fd, &(struct join_options){ .from = span.from, .to = span.to, .counts_grain_ns = HOUR });

	err = archive_join(&archive, span, NULL, joiner, error);
	if (err)
		return err;
	err = joiner_finish(joiner, ENDING_DURATION);
	if (err && err != -ENODATA)
		return error_set(error, err, "cannot make a file in memory: %s", strerror(-err));
	return err ? 0 : profile_read(profile, fd, 0, "history", error);
}

static int make_parcels(const struct pusher *p, uint64_t from, uint64_t to, parcel_list *out,
			struct error *error)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	return read_stretch(from, to, profile, error) ?: parcels_make(profile, p->setup.labels, out, error);
}

static void push_next(struct pusher *p)
{
	AUTO_DONE(parcels_done) parcel_list parcels = { 0 };
	uint64_t from = p->news.until_boot_ns, to = from + p->setup.interval_ns;
	struct error error;
	bool is_whole = true;

	/*
	 * History rounds times down to the millisecond, so a later sample may still belong to this stretch.
	 */
	sleep_until(to + MILLISECOND);
	if (make_parcels(p, from, to, &parcels, &error)) {
		str_copy(p->news.problem, sizeof(p->news.problem), error.text);
		p->news.failures++;
		back_off(p, 0);
		return;
	}
	malloc_trim(0);
	VEC_EACH(parcel, &parcels)
		is_whole = is_whole && deliver(p, parcel);
	p->news.skipped_ns += is_whole ? 0 : to - from;
	p->news.until_boot_ns = to;
}

int pusher_main(void)
{
	static struct pusher pusher;
	struct push_row *news = &pusher.news;
	struct control_reply reply = { 0 };

	program_end_with_parent();
	prctl(PR_SET_NAME, "profd-push");
	reply.err = start(&pusher, &reply.error);
	if (ask_begin(&reply) || reply.err)
		return 1;
	setpriority(PRIO_PROCESS, 0, 10);
	tell_collector(&pusher);
	while (news->until_boot_ns) {
		uint64_t now = since_boot(), too_old = now - MIN(now, news->until_boot_ns + MAX_LAG);

		news->skipped_ns += too_old;
		news->until_boot_ns += too_old;
		push_next(&pusher);
		tell_collector(&pusher);
	}
	return 1;
}
