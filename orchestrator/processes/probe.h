/* Finds out, on a worker thread, what events do not tell of a process, and opens its files. */
#pragma once

#include "orchestrator/processes/process.h"

struct opening {
    struct mapping mapping;
    struct binary *known;
    int fd;
    struct file_identity identity;
};

struct probe {
    u32 pid;
    u32 tid;
    bool wants_mappings;
    u32 parent_pid; /* to ask in its place, if it has gone; or 0 */
    bool wants_memory;
    bool wants_workload;
    ARRAY(struct opening) openings;
    _Atomic bool skips_files; /* may be set while it runs */

    bool found_process;
    bool met_stall;
    ARRAY(struct mapping) mappings;
    struct workload *workload, *parents_workload;
    int memory;
    int root;
};

/* A process can move to another cgroup, a container's name can come late, and a stall can end. */
bool probe_is_due(const struct process *process, u64 now);
/* For a process that has met a stalled file system. */
void probe_again_later(struct process *process);

/* Returns false if there is nothing to find out. */
bool probe_plan(struct probe *probe, const struct process *process);

/* May block. Touches nothing but the probe. */
void probe_run(struct probe *probe);

/* Empties the probe into the process. Events up to now must have been applied. */
void probe_apply(struct probe *probe, struct process *process);
void probe_discard(struct probe *probe);
