#include "native/base/privileges.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "native/base/log.h"

#define NOBODY 65534

void privileges_forbid_core_dumps(void)
{
    (void)prctl(PR_SET_DUMPABLE, 0);
}

static int become_nobody(void)
{
    if (setgroups(0, nullptr) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
        setresuid(NOBODY, NOBODY, NOBODY) < 0)
        return log_error(-errno, "cannot switch to user %d: %m; grant CAP_SETUID and CAP_SETGID",
                         NOBODY);
    return 0;
}

static bool may_switch_user(void)
{
    cap_t own = cap_get_proc();
    cap_flag_value_t user = CAP_SET, group = CAP_SET;
    (void)cap_get_flag(own, CAP_SETUID, CAP_EFFECTIVE, &user);
    (void)cap_get_flag(own, CAP_SETGID, CAP_EFFECTIVE, &group);
    (void)cap_free(own);
    return user == CAP_SET && group == CAP_SET;
}

int privileges_drop(void)
{
    pid_t parent = getppid();
    /* A container may grant its root nothing but CAP_SYS_PTRACE. */
    int r = geteuid() == 0 && may_switch_user() ? become_nobody() : 0;
    if (r < 0)
        return r;

    cap_t none = cap_init();
    r = none && cap_set_proc(none) == 0 ? 0 : -errno;
    (void)cap_free(none);
    if (r < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return log_error(r < 0 ? r : -errno, "cannot give up capabilities: %m");

    /* A change of user resets these two, so they come last. */
    privileges_forbid_core_dumps();
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    return getppid() == parent ? 0 : -ESRCH;
}
