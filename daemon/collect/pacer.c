#include "daemon/collect/pacer.h"

#define HURRIED_PERIOD (50 * MILLISECOND)
/* The least time between two reads for the sake of mappings. */
#define HURRIED_HOLD_OFF (2 * MILLISECOND)
#define RELAXED_HOLD_OFF (20 * MILLISECOND)

struct pacer {
	struct sideband *sideband;
	loop_fn *drain;
	void *context;
	bool hurry;
	struct watch ring, mappings, hold_off, period;
};

static void on_mappings(void *context)
{
	struct pacer *pacer = context;

	watch_enable(&pacer->mappings, false);
	watch_fire_by(&pacer->hold_off, clock_now() + (pacer->hurry ? HURRIED_HOLD_OFF : RELAXED_HOLD_OFF));
	pacer->drain(pacer->context);
}

static void on_hold_off_over(void *context)
{
	struct pacer *pacer = context;

	if (!sideband_read(pacer->sideband)) {
		/* Watching a perf buffer again swallows its pending wake-up, so look once more afterwards. */
		watch_enable(&pacer->mappings, true);
		if (!sideband_read(pacer->sideband))
			return;
	}
	on_mappings(pacer);
}

static void on_period(void *context)
{
	struct pacer *pacer = context;

	pacer_hurry(pacer, pacer->hurry);
	pacer->drain(pacer->context);
}

struct pacer *pacer_new(int ring_fd, struct sideband *sideband, loop_fn *drain, void *context)
{
	struct pacer *pacer = NEW(struct pacer);

	*pacer = (struct pacer){ .sideband = sideband, .drain = drain, .context = context };
	watch_init_signalled(&pacer->ring, ring_fd, drain, context);
	watch_init_readable(&pacer->mappings, sideband_fd(sideband), on_mappings, pacer);
	watch_init_timer(&pacer->hold_off, on_hold_off_over, pacer);
	watch_init_timer(&pacer->period, on_period, pacer);
	return pacer;
}

void pacer_free(struct pacer *pacer)
{
	if (!pacer)
		return;
	watch_done(&pacer->ring);
	watch_done(&pacer->mappings);
	watch_done(&pacer->hold_off);
	watch_done(&pacer->period);
	free(pacer);
}

void pacer_hurry(struct pacer *pacer, bool hurry)
{
	pacer->hurry = hurry;
	if (hurry)
		watch_fire_by(&pacer->period, clock_now() + HURRIED_PERIOD);
}
