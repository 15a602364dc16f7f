#include "orchestrator/commands/signals.h"

#include <signal.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"

static sigset_t watched_signals(void)
{
    sigset_t signals;
    (void)sigemptyset(&signals);
    (void)sigaddset(&signals, SIGINT);
    (void)sigaddset(&signals, SIGTERM);
    (void)sigaddset(&signals, SIGHUP);
    (void)sigaddset(&signals, SIGCHLD);
    return signals;
}

int signals_watch(struct watch *watch)
{
    sigset_t signals = watched_signals();
    (void)signal(SIGCHLD, SIG_DFL); /* were it ignored, there would be no exit status */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)sigprocmask(SIG_BLOCK, &signals, nullptr);
    watch->fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    int r = or_errno(watch->fd);
    if (r >= 0)
        r = loop_watch(watch, WATCH_READABLE);
    return r < 0 ? log_error(r, "cannot watch for signals: %m; raise `ulimit -n`") : 0;
}

bool signals_take(const struct watch *watch, struct signalfd_siginfo *ret)
{
    return read(watch->fd, ret, sizeof(*ret)) == sizeof(*ret);
}

void signals_release(void)
{
    sigset_t signals = watched_signals();
    while (sigtimedwait(&signals, nullptr, &(struct timespec){}) > 0) {
    }
    (void)sigprocmask(SIG_UNBLOCK, &signals, nullptr);
}
