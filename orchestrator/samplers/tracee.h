/*
 * Stops a thread for a moment, and lets it go as if nothing had happened. All of this must be done
 * by one thread of ours.
 */
#pragma once

#include "orchestrator/samplers/x86_64.h"

struct stopped_thread {
    u32 tid;
    int signal; /* that it was about to take, or 0 */
    bool has_ended;
    bool was_waiting; /* in a call that the stop cut short */
    struct traced_registers registers;
};

/* Whether we may trace this process, without touching it. */
int tracee_check(u32 pid);

/* The thread stops when it next has a CPU. */
int tracee_interrupt(u32 tid);

/*
 * Finds a thread that has stopped or ended: this one, or for 0 any. Unless `options` is WNOHANG it
 * waits for one, or for a signal. The thread must be released.
 */
bool tracee_find_stopped(u32 tid, int options, struct stopped_thread *ret);

/* False if it will be found again: it has just been killed, or is an ended child of ours. */
bool tracee_release(const struct stopped_thread *thread);
