/* A profile's time by function. */
#pragma once

#include "native/base/memory.h"
#include "orchestrator/profile/profile.h"

/* All zeroes asks for every function of every sample. */
struct function_query {
    u32 pid;
    bool before;        /* of a comparison, the first profile rather than the second */
    const char *callee; /* asks for this one's callers; their Self is then its own, under them */
};

struct function_time {
    const char *name; /* the profile's */
    enum frame_kind kind;
    u32 pid; /* if the row is of a process */
    u64 self;
    u64 total;
};

struct function_times {
    ARRAY(struct function_time) rows;
    u64 whole; /* of all the samples that were asked about */
};

/*
 * Gives a row for each of the profile's texts, in their order; those of no function stay empty.
 * A wait's Self goes to its innermost frame outside the kernel, since all waits end alike.
 */
struct function_times functions_add_up(const struct profile *profile,
                                       const struct function_query *query);
void function_times_done(struct function_times *times);

/* For qsort(): by Self, then Total, then name. */
int functions_hottest_first(const void *left, const void *right);
