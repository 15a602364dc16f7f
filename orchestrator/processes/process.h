/*
 * The process table, kept by the kernel's events. A `struct process` is one program under one PID:
 * an exec or the PID's reuse makes a new one, and samples keep the old one alive while they need
 * it.
 */
#pragma once

#include "bpf/records.h"
#include "orchestrator/host/workload.h"
#include "orchestrator/processes/mappings.h"
#include "runtimes/attachment.h"
#include "runtimes/list.h"

/* Past this, a process is followed only from its first sample. */
#define PROCESSES_MAX 65536

/* A runtime's layout. Forked children share it, and so the names of its functions. */
struct layout {
    u32 references;
    u32 scope;
    enum runtime_id runtime;
    struct attachment attachment;
};

/* What the policy says of a process. */
struct verdict {
    u32 policy_version; /* 0 until it has been asked */
    bool is_off;
    struct buffer labels;
};

struct process {
    u32 references;
    struct process_identity identity;
    bool identified; /* by a sample; events give only the PID */
    bool retired;    /* out of the table: its PID may now mean something else */
    u64 born_at;     /* or 0, if before our time */
    u64 exited_at;   /* its first thread, which the others may outlive */
    u32 sampled_tid;
    u32 parent_pid; /* or 0 */

    struct workload *workload; /* its own once that has been read; before, its forebear's or NULL */
    bool workload_is_of_other_program;
    u64 workload_read_at; /* or 0 */
    struct verdict verdict;

    struct mappings mappings;
    bool has_all_mappings;
    u64 probe_again_at; /* since something was stalled; or 0 */
    int memory;         /* /proc/PID/mem, held only for a runtime */

    struct runtime_naming *gathered;
    struct jit *jit; /* once generated code has been sampled */
    struct layout *layout;
    bool runtime_refused;
    u32 helper_crashes;
    char *refusal; /* why, but only of a process that is examined */
    u32 attach_attempts;
    u32 attach_doubts;
    u64 attach_again_at; /* or 0 */

    bool prepared; /* nothing is left to find out before its samples can be handled */
    bool preparing;
    struct held_sample *waiting;
    size_t held_bytes;

    u32 space;          /* its position in the sampler's store, or 0 */
    u64 space_good_for; /* samples up to this time */

    struct process *prev, *next; /* among those that have exited */
    UT_hash_handle hh;
};

struct process_table {
    struct process *by_pid;
    struct process *exited;
    void (*on_retire)(struct process_table *table, struct process *process);
};

struct process *process_hold(struct process *process);
void process_release(struct process *process);

/* The binary that holds its runtime, or NULL. */
const struct binary *process_runtime_binary(const struct process *process);

struct process *processes_find(const struct process_table *table, u32 pid);
/* Adds a process of which nothing is known, in the place of any that had the PID. */
struct process *processes_add(struct process_table *table, u32 pid, u64 time);

void processes_on_fork(struct process_table *table, u32 parent, u32 child, u64 time);
void processes_on_exec(struct process_table *table, u32 pid, u64 time);
void processes_on_map(struct process_table *table, u32 pid, const struct mapping *mapping,
                      u64 time);
void processes_on_exit(struct process_table *table, u32 pid, u64 time);

/* The process that the sampler saw at `time`, as a new reference. */
struct process *processes_match(struct process_table *table,
                                const struct process_identity *identity, u64 time);

/* Retires the processes that had exited by `time`. */
void processes_sweep(struct process_table *table, u64 time);
void processes_retire_all(struct process_table *table);
