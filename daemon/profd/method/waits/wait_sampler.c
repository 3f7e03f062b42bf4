#include "daemon/profd/method/waits/wait_sampler.h"

#include "daemon/profd/kernel/bpf_core.h"
#include "daemon/profd/kernel/features.h"
#include "daemon/profd/method/waits/wait_rounds.h"
#include "lib/base/clock.h"

#include "wait_sampler.skel.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Intervals grow with the number of threads that keep waking, so that the cost of sampling them does not. */
#define USUAL_INTERVAL (500 * MILLISECOND)
#define BUSY_INTERVAL SECOND
#define LONGEST_INTERVAL (16 * SECOND)
#define USUAL_VISITS_PER_CPU 16 /* a second, up to BUSY_INTERVAL */
#define MOST_VISITS 256		/* a second, from there on; or USUAL_VISITS_PER_CPU if that is more */
/* For a machine on which nothing has woken for so long. */
#define IDLE_INTERVAL (2 * SECOND)
#define IDLE_AFTER (10 * SECOND)
#define STOP_WAIT SECOND
/* From Linux 6.12, a thread that asks for short slices gets the CPU as soon as it wakes. */
#define SHORT_SLICE (100 * MICROSECOND)

struct wait_sampler {
	pthread_t thread;
	bool has_thread;
	struct wait_rounds rounds;
	const struct settings *settings; /* the core's; not to be read once it is stopping */
	unsigned cpus;
	double usual_visits; /* in a round */
	uint64_t last_busy;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t stop;
	VEC(struct wait_round) begun;
	struct map revisits;
	bool must_relist, must_scan_all;
	bool is_abandoned; /* the thread frees it */
	bool has_ended;
};

static void sampler_destroy(struct wait_sampler *sampler)
{
	wait_rounds_done(&sampler->rounds);
	wait_sampler_bpf__destroy(sampler->rounds.bpf);
	vec_done(&sampler->begun);
	map_done(&sampler->revisits);
	pthread_cond_destroy(&sampler->stop);
	pthread_mutex_destroy(&sampler->lock);
	free(sampler);
}

/* Otherwise the scheduler would let us in just when a target blocks, and we would see too many waits. */
static void ask_for_prompt_wake_ups(void)
{
	/* The C library lacks struct sched_attr. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = { sizeof(attr), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0), .runtime = SHORT_SLICE };

	syscall(SYS_sched_setattr, 0, &attr, 0);
	prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
}

/* It depends only on earlier rounds, so it cannot bias this one. */
static uint64_t next_interval(const struct wait_sampler *sampler, uint64_t now)
{
	double rate = USUAL_VISITS_PER_CPU * sampler->cpus, visits = sampler->usual_visits * SECOND;
	uint64_t length = MAX(MIN(visits / rate, BUSY_INTERVAL), visits / MAX(rate, MOST_VISITS));

	if (now > sampler->last_busy + IDLE_AFTER)
		return IDLE_INTERVAL;
	return MIN(MAX(length, USUAL_INTERVAL), LONGEST_INTERVAL);
}

/* The lock is held, except while it waits. Returns false if it is to stop instead. */
static bool wait_until(struct wait_sampler *sampler, uint64_t time)
{
	struct timespec deadline = { (time_t)(time / SECOND), (long)(time % SECOND) };

	while (!sampler->rounds.is_stopping &&
	       pthread_cond_clockwait(&sampler->stop, &sampler->lock, CLOCK_MONOTONIC, &deadline) !=
		       ETIMEDOUT)
		continue;
	return !sampler->rounds.is_stopping;
}

/* The lock is held, except during the round. */
static void run_round(struct wait_sampler *sampler, struct wait_round round)
{
	vec_push(&sampler->begun, round);
	if (!(__atomic_load_n(&sampler->settings->recording, __ATOMIC_RELAXED) >> ALWAYS_ON & 1))
		return;

	AUTO_DONE(map_done) struct map revisits = sampler->revisits;
	bool relist = sampler->must_relist, scans_all = sampler->must_scan_all;

	sampler->revisits = (struct map){ 0 };
	sampler->must_relist = sampler->must_scan_all = false;
	pthread_mutex_unlock(&sampler->lock);
	wait_rounds_prepare(&sampler->rounds, relist, &revisits);

	size_t visits = wait_rounds_run(&sampler->rounds, round.interval, scans_all);

	/* One round in which everything wakes must not make the next ones rare. */
	sampler->usual_visits +=
		(MIN(visits, 2 * sampler->usual_visits + MOST_VISITS) - sampler->usual_visits) / 4;
	if (visits)
		sampler->last_busy = round.instant;
	pthread_mutex_lock(&sampler->lock);
}

static void *sampler_main(void *argument)
{
	struct wait_sampler *sampler = argument;
	uint64_t from = sampler->last_busy = clock_now();

	ask_for_prompt_wake_ups();
	pthread_mutex_lock(&sampler->lock);
	for (;;) {
		uint64_t length = next_interval(sampler, from);

		if (!wait_until(sampler, from + arc4random_uniform(length / MICROSECOND) * MICROSECOND))
			break;

		uint64_t now = clock_now();

		/* After a stall, it does not make up for the rounds that it missed. */
		from = now < from + length ? from : now;
		run_round(sampler, (struct wait_round){ now, { from, from + length } });
		from += length;
	}

	bool is_abandoned = sampler->is_abandoned;

	sampler->has_ended = true;
	pthread_mutex_unlock(&sampler->lock);
	if (is_abandoned)
		sampler_destroy(sampler);
	return NULL;
}

static int sampler_start(struct wait_sampler *sampler, struct method *method, struct error *error)
{
	const char *what = "history's waits";
	struct wait_sampler_bpf *bpf = sampler->rounds.bpf = wait_sampler_bpf__open();

	if (bpf) {
		bpf->rodata->restart_key = SYS_restart_syscall;
		bpf->rodata->own_pid = getpid();
		bpf_program__set_autoload(kernel_casts_pointers() ? bpf->progs.profd_wait_probe
								  : bpf->progs.profd_wait_scan,
					  false);
		bpf_program__set_autoattach(bpf->progs.profd_wait_visit, false);
	}

	int err = method_load(method, bpf ? bpf->skeleton : NULL, what, error)
			  ?: method_attach(bpf->skeleton, what, error);

	if (err)
		return err;
	err = wait_rounds_init(&sampler->rounds, bpf)
		      ?: -pthread_create(&sampler->thread, NULL, sampler_main, sampler);
	sampler->has_thread = !err;
	return err ? error_set(error, err, "cannot start sampling waits: %s", strerror(-err)) : 0;
}

int wait_sampler_new(struct method *method, struct wait_sampler **ret, struct error *error)
{
	struct wait_sampler *sampler = NEW(struct wait_sampler);

	pthread_mutex_init(&sampler->lock, NULL);
	pthread_cond_init(&sampler->stop, NULL);
	sampler->settings = bpf_core_settings(method_bpf_core(method));
	sampler->cpus = MAX(bpf_core_cpus(method_bpf_core(method)), 1);
	sampler->must_relist = true;

	int err = sampler_start(sampler, method, error);

	if (err)
		wait_sampler_free(sampler);
	else
		*ret = sampler;
	return err;
}

/* Returns false if the thread is left running, and will free the sampler. */
static bool stop_thread(struct wait_sampler *sampler)
{
	pthread_t thread = sampler->thread;
	struct timespec deadline = { .tv_sec = (time_t)((clock_wall() + STOP_WAIT) / SECOND + 1) };

	pthread_mutex_lock(&sampler->lock);
	sampler->rounds.is_stopping = true;
	pthread_cond_signal(&sampler->stop);
	pthread_mutex_unlock(&sampler->lock);
	if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
		return true;
	pthread_mutex_lock(&sampler->lock);

	bool is_stuck = sampler->is_abandoned = !sampler->has_ended;

	pthread_mutex_unlock(&sampler->lock);
	if (is_stuck)
		pthread_detach(thread);
	else
		pthread_join(thread, NULL);
	return !is_stuck;
}

void wait_sampler_free(struct wait_sampler *sampler)
{
	if (sampler && (!sampler->has_thread || stop_thread(sampler)))
		sampler_destroy(sampler);
}

bool wait_sampler_take_round(struct wait_sampler *sampler, uint64_t time, struct wait_round *ret)
{
	pthread_mutex_lock(&sampler->lock);

	bool has_begun = sampler->begun.len && sampler->begun.at[0].instant <= time;

	if (has_begun) {
		*ret = sampler->begun.at[0];
		vec_remove(&sampler->begun, 0, 1);
	}
	pthread_mutex_unlock(&sampler->lock);
	return has_begun;
}

void wait_sampler_revisit(struct wait_sampler *sampler, uint32_t tid)
{
	pthread_mutex_lock(&sampler->lock);
	map_put(&sampler->revisits, tid, true);
	pthread_mutex_unlock(&sampler->lock);
}

void wait_sampler_relist(struct wait_sampler *sampler)
{
	pthread_mutex_lock(&sampler->lock);
	sampler->must_relist = true;
	pthread_mutex_unlock(&sampler->lock);
}

void wait_sampler_scan_all(struct wait_sampler *sampler)
{
	pthread_mutex_lock(&sampler->lock);
	sampler->must_scan_all = true;
	pthread_mutex_unlock(&sampler->lock);
}
