/* What /proc says of one thread. These may block, and are safe on any thread. */
#pragma once

#include "bpf/records.h"
#include "native/base/memory.h"

struct task_stat {
    char name[TASK_NAME_BYTES];
    u64 start_time;
    /* Both are 0 for a moment in an exec, and at the end. */
    u64 code_start;
    u64 stack_start;
    u32 parent;
    u32 cpu; /* on which it runs, waits to run, or last ran */
    bool is_runnable;
    bool is_kernel_thread;
};

struct task_status {
    char name[TASK_NAME_BYTES];
    u64 sleeps; /* how often it has given up the CPU */
    u64 preemptions;
    u64 code_kib;
    u64 data_kib;
    bool is_runnable;
};

struct task_clock {
    u64 cpu_time;
    u64 turns; /* how often it has been given a CPU */
};

struct id_list {
    u32 *items;
    size_t count;
    size_t capacity;
};

/* Each opens its file if `*fd` is negative, and leaves it open for the next time. */
bool task_read_stat(u32 pid, u32 tid, int *fd, struct task_stat *ret);
bool task_read_status(u32 pid, u32 tid, int *fd, struct task_status *ret);
bool task_read_clock(u32 pid, u32 tid, int *fd, struct task_clock *ret);

/* Appends the threads of a process; for 0, all processes. */
void tasks_list(u32 pid, struct id_list *ids);

void id_list_sort(struct id_list *ids);
/* Of a sorted list. */
bool id_list_has(const struct id_list *ids, u32 id);
void id_list_done(struct id_list *ids);
