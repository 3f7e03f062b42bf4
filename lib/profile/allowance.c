#include "lib/profile/allowance.h"

#include "lib/base/base.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

size_t allowance_bytes(void)
{
	static const int resources[] = { RLIMIT_AS, RLIMIT_DATA };
	struct sysinfo machine;
	size_t least = sysinfo(&machine) ? SIZE_MAX : (size_t)machine.totalram * machine.mem_unit;
	struct rlimit limit;

	for (size_t i = 0; i < ARRAY_LEN(resources); i++)
		if (getrlimit(resources[i], &limit) == 0)
			least = MIN(least, limit.rlim_cur);
	return least / 2;
}
