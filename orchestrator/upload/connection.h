/* Channels to the uploader. It runs for as long as there is one. */
#pragma once

#include "native/base/clock.h"
#include "orchestrator/upload/task.h"

/* Far more than the largest profile takes to split, and a request to time out. */
#define UPLOADER_SILENCE_MAX (120 * SECOND)
#define UPLOADER_LOST "the uploader ended or hung"

/* All zeroes is a closed one. */
struct connection {
    struct channel channel;
    u32 generation; /* which uploader it leads to */
};

/* Starts the uploader if need be. Call it from the main thread, with which the uploader dies. */
int connection_open(struct connection *connection);
void connection_close(struct connection *connection);
/* For one whose uploader died or misbehaved. Ends that uploader, which breaks its other channels.
 */
void connection_abandon(struct connection *connection);

u64 uploader_restarts(void);
/* 0 if none is running. */
pid_t uploader_pid(void);

/* How long to wait after this many failures in a row. Doubles from `first`, with jitter. */
u64 backoff_time(u32 failures, u64 first, u64 longest);
/* Less than `limit`, or 0. */
u64 random_time(u64 limit);
