/* The rows that top shows. */
#pragma once

#include "orchestrator/outputs/functions.h"

enum listing_sort {
    SORT_BY_SELF,
    SORT_BY_TOTAL,
    SORT_BY_NAME,
    SORT_COUNT,
};

struct listing_query {
    bool processes; /* rather than functions */
    struct function_query functions;
    enum listing_sort sort;
    const char *filter; /* a part of a name, in any letter case */
};

/* Names are the profile's. A process's Self is its time outside the kernel. */
struct function_times listing_of(const struct profile *profile, const struct listing_query *query);

/* Such as `1.52 CPUs in use, 151 samples in 1.0 s`. */
char *listing_headline(const struct profile *profile, bool off_cpu);
