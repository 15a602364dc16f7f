/* What to profile. These log their errors. */
#pragma once

#include "orchestrator/processes/task.h"

/* All zeroes is the whole host. */
struct selection {
    enum selection_kind kind;
    ARRAY(u32) pids;
    char *cgroup_path;
    u64 cgroup_id;
    u32 cgroup_hierarchy;
};

/* With its threads, and the children that it has from now on. */
int selection_add_pid(struct selection *selection, u32 pid);

/* With the cgroups below it. `path` is a folder of a v1 or v2 hierarchy. */
int selection_set_cgroup(struct selection *selection, const char *path);

/* The processes that are in the cgroup now, sorted. May block, and logs nothing. */
void selection_list_cgroup(const struct selection *selection, struct id_list *pids);

void selection_done(struct selection *selection);
