#include "orchestrator/commands/launch.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"
#include "native/base/privileges.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128

[[noreturn]] static void run_when_released(int gate, char **command)
{
    char byte;
    if (read(gate, &byte, 1) != 1)
        _exit(EXIT_FAILURE);
    (void)execvp(command[0], command);
    int error = errno;
    (void)send(gate, &error, sizeof(error), MSG_NOSIGNAL);
    _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

int launch_prepare(struct launch *launch, char **command)
{
    int gates[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gates) < 0)
        return log_error(-errno, "cannot start %s: %m; raise `ulimit -n`", command[0]);
    AUTO_FD int ours = gates[0];
    AUTO_FD int theirs = gates[1];
    /* Or an ordinary user could not sample it before its exec. We hold no secret yet. */
    (void)prctl(PR_SET_DUMPABLE, 1);
    pid_t pid = fork();
    if (pid != 0)
        privileges_forbid_core_dumps();
    if (pid < 0)
        return log_error(-errno, "cannot start %s: %m; raise `ulimit -u`", command[0]);
    if (pid == 0) {
        close_fd(&ours);
        run_when_released(theirs, command);
    }
    *launch = (struct launch){.name = command[0], .pid = pid, .gate = steal_fd(&ours)};
    return 0;
}

int launch_release(struct launch *launch)
{
    /* A successful exec closes the gate without a word. */
    AUTO_FD int gate = steal_fd(&launch->gate);
    int error;
    if (send(gate, "", 1, MSG_NOSIGNAL) != 1 || read(gate, &error, sizeof(error)) != sizeof(error))
        return 0;
    (void)launch_wait(launch, 0);
    return log_error(-error, "cannot run %s: %m; check its name and PATH", launch->name);
}

bool launch_wait(struct launch *launch, int options)
{
    /* A stop by the ptrace sampler is reported here too, and must be left to that. */
    siginfo_t news = {};
    int status;
    if (launch->pid && waitid(P_PID, (id_t)launch->pid, &news, WEXITED | WNOWAIT | options) == 0 &&
        news.si_pid && news.si_code != CLD_TRAPPED &&
        waitpid(launch->pid, &status, 0) == launch->pid) {
        launch->pid = 0;
        launch->exit_status =
            WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
    }
    return launch->pid == 0;
}

void launch_done(struct launch *launch)
{
    if (launch->gate < 0)
        return;
    close_fd(&launch->gate);
    (void)launch_wait(launch, 0);
}
