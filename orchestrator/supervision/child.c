#include "orchestrator/supervision/child.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"
#include "native/base/memory.h"
#include "orchestrator/supervision/spawner.h"

struct child {
    const char *path;
    const char *const *arguments;
    const char *const *environment;
    pid_t pid;
};

static void destroy_actions(posix_spawn_file_actions_t *actions)
{
    (void)posix_spawn_file_actions_destroy(actions);
}

static void arrange_descriptors(posix_spawn_file_actions_t *actions, const int *fds, int count)
{
    /* By way of numbers above them all, so that no move overwrites a descriptor yet to be moved. */
    int spare = CHILD_FIRST_FD + count;
    for (int i = 0; i < count; i++)
        spare = GREATER(spare, fds[i] + 1);
    for (int i = 0; i < count; i++)
        (void)posix_spawn_file_actions_adddup2(actions, fds[i], spare + i);
    for (int i = 0; i < count; i++)
        (void)posix_spawn_file_actions_adddup2(actions, spare + i, CHILD_FIRST_FD + i);
    (void)posix_spawn_file_actions_addclosefrom_np(actions, CHILD_FIRST_FD + count);
    (void)posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    (void)posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
}

static int spawn(const int *fds, size_t count, void *context)
{
    struct child *child = context;
    CLEANUP(destroy_actions) posix_spawn_file_actions_t actions;
    (void)posix_spawn_file_actions_init(&actions);
    arrange_descriptors(&actions, fds, (int)count);

    /* Its own process group keeps Ctrl-C from it: the profile still has to be finished. */
    posix_spawnattr_t attributes;
    sigset_t no_signals;
    (void)sigemptyset(&no_signals);
    (void)posix_spawnattr_init(&attributes);
    (void)posix_spawnattr_setsigmask(&attributes, &no_signals);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    int r = -posix_spawn(&child->pid, child->path, &actions, &attributes,
                         (char *const *)child->arguments, (char *const *)child->environment);
    (void)posix_spawnattr_destroy(&attributes);
    return r;
}

int child_start(const char *const arguments[], const char *const environment[], const int *fds,
                size_t fd_count, pid_t *ret)
{
    static const char *const no_environment[] = {nullptr};

    /* The file may have been replaced since, but its folder is still named. */
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return log_error(-errno, "cannot find our own executable: %m; mount /proc");
    AUTO_FREE char *path = format_text("%s/%s", dirname(self), arguments[0]);

    struct child child = {path, arguments, environment ? environment : no_environment, 0};
    int r = spawner_run(spawn, fds, fd_count, &child);
    if (r < 0)
        return log_error(r, "cannot start %s: %m; reinstall stackweave", path);
    *ret = child.pid;
    return 0;
}
