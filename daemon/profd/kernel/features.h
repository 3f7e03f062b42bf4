/* What the running kernel can do, and its limits. These keep no state. */
#pragma once

#include "lib/base/error.h"

#define KERNEL_SYMBOLS_HIDDEN \
	"the kernel hides its symbols; set kernel.kptr_restrict to 1 or 0, and give profd CAP_SYSLOG"

/* Whether profd can work here at all: a new enough kernel, privilege, BTF, and our PID namespace's /proc. */
int kernel_check(struct error *error);

/* Whether a BPF program of type "syscall" may call bpf_rdonly_cast. */
bool kernel_casts_pointers(void);

/* The address of _stext, or 0 if it is hidden. */
uint64_t kernel_text_start(void);
/* How many frames of its own stack the kernel gives, at most. */
uint64_t kernel_max_stack_depth(void);
/* How many samples a second perf takes on a CPU, at most. */
uint64_t kernel_max_sample_rate(void);
/* Checks a sampling rate. Above its own limit, the kernel would drop samples silently. */
int kernel_check_frequency(uint64_t frequency, struct error *error);
/* Whether PROFD_WITHOUT names this feature. Tests use that to reach the fallbacks for older kernels. */
bool kernel_forgoes(const char *feature);
