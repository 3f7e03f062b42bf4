#include "daemon/collect/pacer.h"

#define HURRIED_PERIOD (25 * MILLISECOND)

static void on_period(void *context)
{
	struct pacer *pacer = context;

	pacer_hurry(pacer, pacer->hurry);
	pacer->drain(pacer->context);
}

void pacer_init(struct pacer *pacer, const fd_list *rings, int sideband_fd, loop_fn *drain, void *context)
{
	*pacer = (struct pacer){ .drain = drain, .context = context };
	for (size_t i = 0; i < rings->len; i++)
		watch_init_signalled(&pacer->rings[i], rings->at[i], drain, context);
	watch_init_readable(&pacer->sideband, sideband_fd, drain, context);
	watch_init_timer(&pacer->period, on_period, pacer);
}

void pacer_done(struct pacer *pacer)
{
	for (size_t i = 0; i < ARRAY_LEN(pacer->rings); i++)
		watch_done(&pacer->rings[i]);
	watch_done(&pacer->sideband);
	watch_done(&pacer->period);
}

void pacer_hurry(struct pacer *pacer, bool hurry)
{
	pacer->hurry = hurry;
	if (hurry)
		watch_fire_by(&pacer->period, clock_now() + HURRIED_PERIOD);
}
