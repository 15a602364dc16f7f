#include "native/base/log.h"
#include "orchestrator/commands/commands.h"

int select_targets(const struct settings *settings, struct selection *selection)
{
    if (settings->cgroup && settings->pids.count > 0)
        return log_error(-EINVAL, "--pid and --cgroup exclude each other; give only one");
    int r = settings->cgroup ? selection_set_cgroup(selection, settings->cgroup) : 0;
    for (size_t i = 0; r == 0 && i < settings->pids.count; i++)
        r = selection_add_pid(selection, settings->pids.items[i]);
    return r;
}
