/* Finds out about a process what the supervisor would, with no sampler. These turn the loop. */
#pragma once

#include "native/names/debug_file.h"
#include "orchestrator/processes/process.h"

struct binary_names {
    enum name_source source;
    struct build_id build_id;
    char go_release[32]; /* or empty */
};

int examine_start(void);
void examine_stop(void);

/* Valid until examine_stop(). It is still `preparing` if its files do not answer. */
const struct process *examine_process(u32 pid);

int examine_binary(const struct binary *binary, struct binary_names *ret);
