#include "daemon/collect/pacer.h"

#define HURRIED_PERIOD (25 * MILLISECOND)

static void on_period(void *context)
{
	struct pacer *pacer = context;

	pacer_hurry(pacer, pacer->hurry);
	pacer->drain(pacer->context);
}

void pacer_init(struct pacer *pacer, int ring_fd, int sideband_fd, loop_fn *drain, void *context)
{
	*pacer = (struct pacer){ .drain = drain, .context = context };
	watch_init_signalled(&pacer->ring, ring_fd, drain, context);
	watch_init_readable(&pacer->sideband, sideband_fd, drain, context);
	watch_init_timer(&pacer->period, on_period, pacer);
}

void pacer_done(struct pacer *pacer)
{
	watch_done(&pacer->ring);
	watch_done(&pacer->sideband);
	watch_done(&pacer->period);
}

void pacer_hurry(struct pacer *pacer, bool hurry)
{
	pacer->hurry = hurry;
	if (hurry)
		watch_fire_by(&pacer->period, clock_now() + HURRIED_PERIOD);
}
