#include "lib/profile/phases.h"

size_t phase_at(const struct profile *profile, uint64_t time)
{
	return vec_count_up_to(&profile->marks, time_ns, time);
}

const char *phase_name(const struct profile *profile, size_t phase)
{
	return phase ? profile->marks.at[phase - 1].text : FIRST_PHASE;
}

struct span phase_span(const struct profile *profile, size_t phase)
{
	return (struct span){ phase ? profile->marks.at[phase - 1].time_ns : 0,
			      phase < profile->marks.len ? profile->marks.at[phase].time_ns : UINT64_MAX };
}
