/* The source of samples: a BPF program on each CPU's clock. */
#pragma once

#include "native/base/cleanup.h"
#include "orchestrator/samplers/selection.h"

/* A sample as it was taken. Lent for the length of a call. */
struct capture {
    const struct sample_record *sample;
    const struct walk_cursor *cursor; /* of a deferred walk, else NULL */
    const struct buffer *memory;      /* copies, as struct process_memory takes them */
    u64 weight;
};

struct sampler_listener {
    /* It is time for sampler_drain(). */
    void (*wake)(struct sampler_listener *listener);
    void (*handle)(struct sampler_listener *listener, const struct capture *capture);
    /* A process that is worth knowing before its first sample. */
    void (*announce)(struct sampler_listener *listener, const struct process_record *record);
};

struct sampler;

/* These two log their errors. */
int sampler_open(const struct selection *selection, u64 period, struct sampler_listener *listener,
                 struct sampler **ret);
int sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
void sampler_free(struct sampler *sampler);
DEFINE_AUTO(sampler)

/* Hands the listener every sample so far. */
void sampler_drain(struct sampler *sampler);

/* False only if the process is sure not to be sampled. */
bool sampler_may_select(const struct sampler *sampler, u32 pid);
u64 sampler_lost(const struct sampler *sampler);
struct store *sampler_store(const struct sampler *sampler);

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
