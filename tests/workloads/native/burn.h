/* What the workloads share. They run for an amount of CPU time, however busy the machine is. */
#pragma once

#include <stdlib.h>
#include <time.h>

/* A function with a frame of its own. */
#define FRAME __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static inline double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The first argument is always the CPU time to use. */
static inline double seconds_wanted(int argc, char **argv)
{
    return argc > 1 ? strtod(argv[1], NULL) : 1;
}

/* Each step waits for the one before, so its cost does not depend on where the code lies. */
static inline __attribute__((always_inline)) void spin(long steps)
{
    unsigned long value = 1;
    for (long i = 0; i < steps; i++) {
        value *= value;
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}
