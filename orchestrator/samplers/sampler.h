/* A source of samples. Each kind fills in one table of functions. */
#pragma once

#include "native/base/cleanup.h"
#include "orchestrator/samplers/process_events.h"
#include "orchestrator/samplers/selection.h"

struct walk_needs;

/* What to sample, and how. */
struct sampling {
    const struct selection *selection;
    const char *sampler; /* a kind's name; "auto" or NULL for the best that works */
    u32 frequency;
    bool on_cpu;
    bool off_cpu;
    bool starts_paused;
};

/* A sample as it was taken. Lent for the length of a call. */
struct capture {
    const struct sample_record *sample;
    const struct walk_cursor *cursor; /* of a deferred walk, else NULL */
    const struct buffer *memory;      /* copies, as struct process_memory takes them */
    u32 later_bytes;                  /* as in struct snapshot_facts */
};

struct sampler_listener {
    /* It is time for drain(). */
    void (*wake)(struct sampler_listener *listener);
    void (*handle)(struct sampler_listener *listener, const struct capture *capture);
    /* A process that is worth knowing before its first sample. */
    void (*announce)(struct sampler_listener *listener, const struct process_record *record);
    void (*end_wait)(struct sampler_listener *listener, const struct wait_end_record *record);
    struct process_event_listener *events;
};

/* Each kind's own struct embeds this. */
struct sampler {
    const struct sampler_kind *kind;
    struct store *store;
    struct process_events *events; /* NULL if drain() hands those over too */
    const char *lacks;             /* beside the best kind, or NULL */
};

struct sampler_kind {
    const char *name;
    bool stops_threads;
    bool reads_heap_later;
    /* Takes no samples until set_period(). Logs its errors. */
    int (*open)(const struct sampling *sampling, struct sampler_listener *listener,
                struct sampler **ret);
    void (*free)(struct sampler *sampler);

    /* Starts sampling, or changes its pace with no gap. 0 pauses it. Logs its errors. */
    int (*set_period)(struct sampler *sampler, u64 period);
    /* Optional: samples a CPU that has come online. May be called again for the same one. */
    int (*add_cpu)(struct sampler *sampler, int cpu);
    /* Hands the listener every sample so far. */
    void (*drain)(struct sampler *sampler);
    /* Only for a kind that walks nothing itself: what a helper needed for this thread. */
    void (*learn)(struct sampler *sampler, const struct sampled_thread *thread,
                  const struct walk_needs *needs);

    /* False only if the process is sure not to be sampled. */
    bool (*may_select)(const struct sampler *sampler, u32 pid);
    u64 (*lost)(const struct sampler *sampler);
    /* Optional, and may yield NULL. As the kernel prints `%ps`; valid until the next call. */
    const char *(*kernel_symbol)(struct sampler *sampler, u64 address);
};

extern const struct sampler_kind bpf_sampler, perf_sampler, ptrace_sampler;
/* The best first, then NULL. */
extern const struct sampler_kind *const sampler_kinds[];

/* Opens the kind that was asked for, or the best that works. Logs its errors, and its choice. */
int sampler_open(const struct sampling *sampling, struct sampler_listener *listener,
                 struct sampler **ret);

/*
 * Whether a kind would work. Takes no sample and logs nothing. The text, which the caller frees, is
 * the cause and the fix of a failure; else what the kind lacks here, perhaps "".
 */
int sampler_probe(const struct sampler_kind *kind, const struct sampling *sampling,
                  char **ret_text);

/* For cpu_watch_check(), with a sampler as the context. */
int sampler_add_cpu(void *context, int cpu);

/* Whether `auto` may use a kind on these targets. */
bool sampler_suits(const struct sampler_kind *kind, const struct selection *selection);

static inline const u64 *sample_kernel_frames(const struct sample_record *sample)
{
    return (const u64 *)(sample + 1);
}

/* Heap frames, then stack frames. */
static inline const struct raw_frame *sample_user_frames(const struct sample_record *sample)
{
    return (const void *)(sample_kernel_frames(sample) + sample->kernel_count);
}

static inline size_t sample_size(const struct sample_record *sample)
{
    return (size_t)((const u8 *)(sample_user_frames(sample) + sample->heap_count +
                                 sample->stack_count) -
                    (const u8 *)sample);
}
