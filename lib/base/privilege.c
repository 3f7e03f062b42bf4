#include "lib/base/privilege.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

bool privilege_has(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static int become_helper(void)
{
	const struct passwd *helper = getpwnam("profd-helper");
	uid_t uid = helper && helper->pw_uid ? helper->pw_uid : NOBODY;
	gid_t gid = helper && helper->pw_gid ? helper->pw_gid : NOBODY;

	return setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid);
}

int privilege_drop(struct error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* Capabilities can survive a change of user, so they are cleared as well. */
	if (((geteuid() == 0 || privilege_has(CAP_SETUID)) && become_helper()) ||
	    syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
		return error_set(error, last_error(),
				 "cannot drop privileges: %m; profd needs CAP_SETUID and CAP_SETGID");
	return 0;
}
