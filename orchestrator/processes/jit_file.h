/* Finds the file in which a process's JIT names its code. */
#pragma once

#include "orchestrator/processes/process.h"

/* A JIT announces a jitdump file by mapping it. Returns a new descriptor, or negative errno. */
int jit_file_open_dump(const struct process *process);

/* Opens /tmp/perf-PID.map as the process sees it. May block. */
int jit_file_open_perf_map(const struct process_identity *process);
