#include "orchestrator/samplers/selection.h"

#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"
#include "orchestrator/processes/proc.h"

int selection_add_pid(struct selection *selection, u32 pid)
{
    u32 process;
    if (proc_status_number(pid, "Tgid:", &process) < 0 || proc_has_ended(process))
        return log_error(-ESRCH, "process %u is not running; check the PID with `ps`", pid);
    if (process != pid)
        return log_error(-ESRCH, "%u is a thread, not a process; use -p %u", pid, process);
    selection->kind = SELECT_PIDS;
    ARRAY_PUSH(selection->pids, pid);
    return 0;
}

/* The number of the v1 hierarchy that a mount shows, or 0. */
static u32 hierarchy_of_mount(const struct mntent *mount)
{
    AUTO_FILE *cgroups = fopen("/proc/self/cgroup", "re");
    AUTO_FREE char *line = nullptr;
    size_t size = 0;
    while (cgroups && getline(&line, &size, cgroups) > 0) {
        /* number:controller,controller:path */
        char *controller;
        u32 number = (u32)strtoul(line, &controller, 10);
        controller++;
        controller[strcspn(controller, ",:")] = '\0';
        if (number && hasmntopt(mount, controller))
            return number;
    }
    return 0;
}

static u32 hierarchy_of_device(dev_t device)
{
    AUTO_FILE *mounts = fopen("/proc/self/mounts", "re");
    struct stat status;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (strcmp(mount->mnt_type, "cgroup") == 0 && stat(mount->mnt_dir, &status) == 0 &&
            status.st_dev == device)
            return hierarchy_of_mount(mount);
    return 0;
}

int selection_set_cgroup(struct selection *selection, const char *path)
{
    struct stat status;
    struct statfs file_system;
    if (stat(path, &status) < 0 || statfs(path, &file_system) < 0)
        return log_error(-errno, "cannot use cgroup %s: %m; give a folder under /sys/fs/cgroup",
                         path);
    bool is_v2 = file_system.f_type == CGROUP2_SUPER_MAGIC;
    u32 hierarchy = is_v2 ? 0 : hierarchy_of_device(status.st_dev);
    if (!S_ISDIR(status.st_mode) || (!is_v2 && !hierarchy))
        return log_error(-ENOTDIR, "%s is not a cgroup; give a folder under /sys/fs/cgroup", path);
    selection->kind = SELECT_CGROUP;
    selection->cgroup_path = duplicate_text(path);
    selection->cgroup_id = status.st_ino;
    selection->cgroup_hierarchy = hierarchy;
    return 0;
}

static void list_members(const char *folder, struct id_list *pids)
{
    AUTO_FREE char *path = format_text("%s/cgroup.procs", folder);
    AUTO_FILE *members = fopen(path, "re");
    for (char line[16]; members && pids->count < PID_LIMIT && fgets(line, sizeof(line), members);)
        ARRAY_PUSH(*pids, (u32)strtoul(line, nullptr, 10));
}

void selection_list_cgroup(const struct selection *selection, struct id_list *pids)
{
    FTS *tree = fts_open((char *[]){selection->cgroup_path, nullptr},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, nullptr);
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info == FTS_D)
            list_members(entry->fts_path, pids);
    (void)fts_close(tree);
    id_list_sort(pids);
}

void selection_done(struct selection *selection)
{
    free(STEAL(selection->cgroup_path));
    ARRAY_FREE(selection->pids);
}
