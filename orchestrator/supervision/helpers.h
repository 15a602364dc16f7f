/* The supervisor's side of its helpers: one child for each runtime, started on first need. */
#pragma once

#include "runtimes/helper/protocol.h"
#include "runtimes/list.h"

#define CRASHES_MAX 3

/* Embed one, and find its owner with CONTAINER_OF. */
struct request {
    enum message_type type;
    struct buffer body; /* freed before done() */
    int fd;             /* lent to the helper, or -1 */
    /*
     * Called once, and never from within helpers_submit(). If the helper crashed or hung, the
     * result is -EPIPE and the reply is empty. A reply is untrusted.
     */
    void (*done)(struct request *request, struct message *reply);
    u32 *crashes; /* of what it is about, or NULL; see helpers_submit() */
    u32 attempts;
    struct request *prev, *next;
};

/* A request fails untried once others about the same thing have ended helpers too often. */
void helpers_submit(enum runtime_id runtime, struct request *request);
bool helpers_are_idle(void);
u64 helpers_restarts(void);

/* Ends helpers that hang or have long had nothing to do. */
void helpers_tick(u64 now);

/* For want of memory. */
void helpers_end_idle(void);

/* Ends them all, and fails what they had not done. */
void helpers_stop(void);
