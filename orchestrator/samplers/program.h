/* Without the kernel's events, finds out from /proc when a process execs or maps new code. */
#pragma once

#include "orchestrator/processes/mappings.h"
#include "orchestrator/samplers/inbox.h"

struct program {
    struct process_identity identity; /* with no exec generation until its first sample */
    int stat_fd;
    struct task_stat stat;
    struct mappings code; /* as the supervisor has been told */
    bool has_generated_code;
    bool is_32_bit;
    u64 size; /* of what may be code, when the mappings were last read */
    u32 readings;
    u64 read_at;
    u64 reading_cost;
};

/* Brings the supervisor up to date before a sample. False if the process has no program just now.
 */
bool program_check(struct program *program, struct inbox *inbox, u32 tid,
                   const struct task_status *status);

/* Reads the mappings anew if none holds `address`. */
void program_expect_code(struct program *program, struct inbox *inbox, u32 tid, u64 address);

void program_done(struct program *program);
