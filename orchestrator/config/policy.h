/* Applies the rules: whether a process is profiled, and under which labels. */
#pragma once

#include "orchestrator/config/settings.h"
#include "orchestrator/host/workload.h"
#include "runtimes/list.h"

struct policy {
    const struct settings *settings; /* NULL to profile everything, whatever it asks for */
    const char *host_name;
    const char *region; /* or NULL */
};

/* What is known of a process. */
struct candidate {
    const struct workload *workload; /* NULL if it had gone before it could be read */
    const char *service;             /* for want of a better name; may be NULL */
    enum runtime_id runtime;
};

/* Returns whether to profile it, and appends labels as NAME, NUL, VALUE, NUL. */
bool policy_decide(const struct policy *policy, const struct candidate *candidate,
                   struct buffer *labels);

/* Whether knowing the region switches anything off. */
bool policy_is_off_by_region(const struct policy *policy);

/* Whether the rollout includes this host. Raising the percentage only ever adds hosts. */
bool policy_includes_host(const struct policy *policy);
