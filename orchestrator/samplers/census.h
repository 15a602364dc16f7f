/* The selected processes and their threads, with the CPU time that each is owed a sample for. */
#pragma once

#include "orchestrator/samplers/program.h"

struct counted_thread {
    u32 tid;
    struct counted_process *process;
    int clock_fd, status_fd; /* open only while it is active */
    struct task_clock clock;
    s64 owed;
    u64 last_run; /* how much it had run when that was last noticed */
    u64 ran_at;   /* or 0 if it is not active */

    /* The sampler's. */
    u64 sleeps;
    u64 waking_until; /* in its CPU time */
    bool was_asleep;
    bool is_stopping;

    struct counted_thread *prev, *next; /* the one that ran last comes first */
    UT_hash_handle hh;
};

struct counted_process {
    u32 pid;
    clockid_t clock;
    u64 cpu_time;
    s64 unexplained; /* by the threads' own clocks so far */
    struct counted_thread *threads;
    struct program program;
    u64 refused_at; /* these two are the sampler's */
    u32 refusals;
    UT_hash_handle hh;
};

struct census {
    const struct selection *selection;
    struct inbox *inbox;
    struct counted_process *processes;
    struct counted_thread *threads;
    int last_pid_fd;
    u32 last_pid;
    struct id_list unborn; /* given out, but not under /proc at the first look */
    u64 started_at;        /* since boot */
    u64 updated_at;
    u64 listed_at;
    u64 tidied_at;
};

void census_init(struct census *census, const struct selection *selection, struct inbox *inbox);
void census_done(struct census *census);

/* Finds who has come and gone, and who has run. */
void census_update(struct census *census);
/* For after a pause in sampling. */
void census_forget_owed(struct census *census);

struct counted_thread *census_thread(const struct census *census, u32 tid);
