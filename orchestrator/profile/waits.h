/* What a thread waited for, and for how long at a time. */
#pragma once

#include "bpf/records.h"
#include "orchestrator/profile/profile.h"

/* Bucket 0 is under a microsecond, and bucket N from 2^(N-1) up to 2^N microseconds. */
#define LATENCY_BUCKETS 32

struct latencies {
    u64 counts[SAMPLE_KIND_COUNT][LATENCY_BUCKETS];
};

/* Such as "run queue". */
const char *wait_title(enum sample_kind kind);
/* The kind that a frame such as `[wait: disk]` stands for, else SAMPLE_ON_CPU. */
enum sample_kind wait_of_marker(const char *name);

/*
 * Tells a wait's kind from its frames, and puts that kind's marker in place of the sampler's own
 * frames. There must be room for one more before `*frames`.
 */
enum sample_kind wait_classify(struct profile *profile, enum wait_state state, u32 **frames,
                               size_t *depth);

u32 latency_bucket(u64 length);

/* As facts of the profile. */
void latencies_store(const struct latencies *latencies, struct profile *profile);
void latencies_load(const struct profile *profile, struct latencies *ret);
