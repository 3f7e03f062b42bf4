#include "daemon/worker/sandbox.h"

#include "lib/base/privilege.h"
#include "lib/base/program.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Heap and other writable memory. Mapped files do not count. */
#ifdef IS_SANITIZED
#define MEMORY_LIMIT RLIM_INFINITY
#else
#define MEMORY_LIMIT (4096 * MIB)
#endif

/* A filter can make a call return 0 without running it, so that is the descriptor that open yields. */
#define LENT_FD 0
#define EMPTY_FD STDOUT_FILENO

void sandbox_lend(int fd)
{
	dup3(fd < 0 ? EMPTY_FD : fd, LENT_FD, 0);
}

static int lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return last_error();
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, most);
	return setrlimit(resource, &limit) ? last_error() : 0;
}

/* Best effort: when the machine runs out of memory, this process is the cheapest to lose. */
static void volunteer_for_oom_killer(void)
{
	AUTO_FD int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		(void)!write(fd, "1000", 4);
}

static int filter_allow(scmp_filter_ctx filter)
{
	static const int always[] = {
		SCMP_SYS(pread64),     SCMP_SYS(recvmsg),	SCMP_SYS(fstat),
		SCMP_SYS(brk),	       SCMP_SYS(munmap),	SCMP_SYS(mremap),
		SCMP_SYS(madvise),     SCMP_SYS(poll),		SCMP_SYS(ppoll),
		SCMP_SYS(sysinfo),     SCMP_SYS(clock_gettime), SCMP_SYS(futex),
		SCMP_SYS(exit_group),  SCMP_SYS(rt_sigreturn),	SCMP_SYS(restart_syscall),
		SCMP_SYS(sigaltstack),
	};
	const struct {
		int call;
		struct scmp_arg_cmp when;
	} sometimes[] = {
		{ SCMP_SYS(sendmsg), SCMP_A0(SCMP_CMP_EQ, PROGRAM_CHANNEL_FD, 0) },
		{ SCMP_SYS(close), SCMP_A0(SCMP_CMP_NE, LENT_FD, 0) },
		{ SCMP_SYS(dup3), SCMP_A1(SCMP_CMP_EQ, LENT_FD, 0) },
		{ SCMP_SYS(write), SCMP_A0(SCMP_CMP_EQ, STDERR_FILENO, 0) },
		{ SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_SETFD, 0) },
		{ SCMP_SYS(newfstatat), SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0) },
	};
	int err = 0;

	for (size_t i = 0; i < ARRAY_LEN(always) && !err; i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, always[i], 0);
	for (size_t i = 0; i < ARRAY_LEN(sometimes) && !err; i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, sometimes[i].call, 1, sometimes[i].when);
	return err ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(openat), 0);
}

/* Other calls fail instead of killing, because libraries try things that they can do without. */
static int filter_load(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	if (!filter)
		return -ENOMEM;
	/* Without this, every refusal by the kernel is ECANCELED. */
	seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);

	int err = filter_allow(filter) ?: seccomp_load(filter);

	seccomp_release(filter);
	return err;
}

int sandbox_enter(struct error *error)
{
	volunteer_for_oom_killer();

	int err = privilege_drop(error);

	if (err)
		return err;
	program_end_with_parent();
	if (chdir("/"))
		err = last_error();
	err = err ?: lower_limit(RLIMIT_CORE, 0) ?: lower_limit(RLIMIT_DATA, MEMORY_LIMIT) ?: filter_load();
	return err ? error_set(error, err,
			       "cannot enter the sandbox: %s; the kernel needs CONFIG_SECCOMP_FILTER",
			       strerror(-err))
		   : 0;
}
