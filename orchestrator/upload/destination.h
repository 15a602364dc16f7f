/* A server's queue of windows, and the sending of them, one at a time. */
#pragma once

#include "orchestrator/upload/lane.h"
#include "orchestrator/upload/spool.h"

enum upload_result {
    UPLOAD_DELIVERED,
    UPLOAD_REFUSED,
    UPLOAD_DROPPED,
    UPLOAD_DAMAGED,
    UPLOAD_RESULT_COUNT,
};

struct destination {
    char *name;
    /* Its URL is NULL while no config names this queue. The queue then only ages. */
    struct task task;
    struct spool queue;
    struct lane lane;
    u64 url_hash; /* of the server that has had the parts sent so far */
    u64 bytes_max;
    u64 window;
    u64 sending_since;
    u64 offset;      /* how long a new window waits, so that a fleet's uploads are spread */
    u64 sending;     /* the start of the window that the lane is running */
    u64 quiet_until; /* as the server asked */
    bool last_chance;
    u64 windows[UPLOAD_RESULT_COUNT];
    u64 retries;
    struct destination *next;
};

/* A destination with no settings yet, and a queue with no folder yet. NULL is logged. */
struct destination *destination_new(const char *name);
/* Takes up what an earlier run left in `queues`. Blocks. */
int destination_load(struct destination *destination, int queues);
void destination_free(struct destination *destination);

/* `own` is NULL to stop sending. */
void destination_configure(struct destination *destination, const struct delivery_settings *all,
                           const struct destination_settings *own, u64 agent_start);
/* A window's file has been put in the queue's folder. */
void destination_add(struct destination *destination, u64 start, u64 size);

/* Sends without waiting, until the queue is empty or a try fails. */
void destination_hurry(struct destination *destination);
