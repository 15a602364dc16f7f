/*
 * Threads for what can block: anything that touches a target's files or its /proc entries.
 *
 * A tenant's file system may never answer, and nothing can call a thread back from it. So a thread
 * that is overdue is replaced, and no other follows it to where it is stuck. One that still gets
 * from place to place is only slow, and its job is waited for.
 */
#pragma once

#include "native/base/types.h"

/* Embed one, and find its owner with CONTAINER_OF. */
struct job {
    void (*run)(struct job *job);  /* on a worker thread */
    void (*done)(struct job *job); /* afterwards, in the event loop */
    /* Optional, in the event loop: run() is stuck, so go on without it. done() may yet come. */
    void (*give_up)(struct job *job);
    bool is_overdue;
    bool was_given_up;
    struct job *prev, *next;
};

int workers_start(void);
void workers_submit(struct job *job);
/* Overdue jobs do not count. */
bool workers_are_idle(void);
void workers_tick(u64 now);

enum place_kind {
    PLACE_FILE_SYSTEM = 1,
    PLACE_FOLDER,
    PLACE_PROCESS,
};

/*
 * Says where this worker may block, from now until its next call or the end of its job. Waits for
 * one that is there to leave, and returns -ETIMEDOUT if that is stuck.
 */
int worker_enter(enum place_kind kind, u64 id);
