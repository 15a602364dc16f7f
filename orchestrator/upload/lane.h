/* One user of the network, in the event loop: it waits, hands the uploader a task, and hears back.
 */
#pragma once

#include "orchestrator/supervision/loop.h"
#include "orchestrator/upload/connection.h"

struct lane;

struct lane_hooks {
    /* The wait is over: call lane_run(), or rest. */
    void (*on_time)(struct lane *lane);
    /* Each task gets one final report, whatever goes wrong. */
    void (*on_report)(struct lane *lane, const struct report *report);
};

enum lane_state {
    LANE_RESTING,
    LANE_WAITING,
    LANE_RUNNING,
};

/* Embed one, set its hooks, and find its owner with CONTAINER_OF. */
struct lane {
    const struct lane_hooks *hooks;
    enum lane_state state;
    u32 failures; /* in a row */
    char *logged; /* the problem that was last logged */
    struct connection connection;
    struct watch socket;
    struct watch timer;
    struct opening *opening;
};

/* The task's TASK_SUBJECT: the file `name` in the folder `fd`, or with no name `fd` itself. */
struct subject {
    int fd;
    const char *name;
};
#define NO_SUBJECT ((struct subject){.fd = -1})

/* Logs its errors. */
int lane_init(struct lane *lane, const struct lane_hooks *hooks);
void lane_done(struct lane *lane);

/* Replaces any earlier wait. Not while running. */
void lane_wait(struct lane *lane, u64 duration);
/* Counts a failure, and waits for longer with each, after the time that the server `asked` for. */
void lane_back_off(struct lane *lane, u64 asked);
/* Opens the task's files anew on a worker, so that rotated ones take effect, and sends it. */
void lane_run(struct lane *lane, const struct task *task, struct subject subject);
/* Gives up the wait or the task, with no report, and the channel. */
void lane_stop(struct lane *lane);

/* Logs "WHAT: PROBLEM" unless that was the last one logged. NULL forgets it. */
void lane_log(struct lane *lane, const char *what, const char *problem);
