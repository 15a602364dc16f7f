/* What perf events do not say of a sampled thread. Safe on any thread. */
#pragma once

#include "orchestrator/samplers/inbox.h"

struct thread_facts {
    struct sampled_thread thread;
    u64 main_stack;
    u64 thread_pointer;
    int cpu; /* on which it runs or waits to, or -1 */
    bool is_kernel_thread;
};

struct perf_threads;

struct perf_threads *perf_threads_new(const struct selection *selection, const struct inbox *inbox);
void perf_threads_free(struct perf_threads *table);

/* False if the thread is not to be sampled. */
bool perf_threads_find(struct perf_threads *table, u32 pid, u32 tid, struct thread_facts *ret);
