/* All times are nanoseconds. */
#pragma once

#include <time.h>

#include "native/base/types.h"

#define MICROSECOND 1000UL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline u64 clock_time_of(struct timespec time)
{
    return (u64)time.tv_sec * SECOND + (u64)time.tv_nsec;
}

static inline struct timespec clock_timespec_of(u64 time)
{
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

static inline u64 clock_read(clockid_t clock)
{
    struct timespec time;
    (void)clock_gettime(clock, &time);
    return clock_time_of(time);
}

/* The clock of samples, process events and timers. */
static inline u64 clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}
