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
    if (setgroups(0, NULL) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
        setresuid(NOBODY, NOBODY, NOBODY) < 0)
        return log_error(-errno, "cannot switch to user %d: %m; grant CAP_SETUID and CAP_SETGID",
                         NOBODY);
    return 0;
}

int privileges_drop(void)
{
    pid_t parent = getppid();
    int r = geteuid() == 0 ? become_nobody() : 0;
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
