/* Threads for what can block: anything that touches a target's files or its /proc entries. */
#pragma once

#include "native/base/types.h"

/* Embed one, and find its owner with CONTAINER_OF. */
struct job {
    void (*run)(struct job *job);  /* on a worker thread */
    void (*done)(struct job *job); /* afterwards, in the event loop */
    struct job *prev, *next;
};

int workers_start(void);
void workers_submit(struct job *job);
bool workers_are_idle(void);
