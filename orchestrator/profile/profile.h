/* A profile: named stacks and their weights. Every output is a view of one. */
#pragma once

#include "native/base/cleanup.h"
#include "native/frame.h"

/*
 * A profile's samples are all on CPU, or all waits. A wait's innermost frame is a marker that says
 * its kind, such as `[wait: disk]`, and the period of waits is a microsecond. With `off-cpu`, the
 * agent makes one profile of each sort for a window.
 */
enum sample_kind {
    SAMPLE_ON_CPU,
    SAMPLE_RUN_QUEUE,
    SAMPLE_DISK,
    SAMPLE_NETWORK,
    SAMPLE_LOCK,
    SAMPLE_SLEEP,
    SAMPLE_OTHER_WAIT,
    SAMPLE_KIND_COUNT,
};

#define SAMPLE_LABELS_MAX 24
#define PROFILE_FACTS_MAX 256
/* Of all samples together: 292 years, the most that pprof can hold. */
#define PROFILE_WEIGHT_MAX ((1UL << 63) - 1)

struct label {
    const char *name;
    const char *value;
};

/* Whose sample it is. A number of 0 or a NULL text means not known. */
struct sample_owner {
    const char *process;
    const char *thread;
    u64 process_start; /* since boot; with `pid` and `exec_generation`, the process's identity */
    u32 pid;
    u32 exec_generation;
    u32 tid;
    /*
     * The first SAMPLE_LABELS_MAX that count are kept. A label does not count if it has no name or
     * no value, or if its name came earlier or is `process`, `thread`, `pid` or `tid`.
     */
    const struct label *labels;
    size_t label_count;
};

struct profile_times {
    u64 start; /* since the Unix epoch */
    u64 duration;
    u64 period; /* the weight of one sample, by which counts are derived */
};

struct profile;

struct profile *profile_new(const struct profile_times *times);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile)

/* Returns the frame's index; equal frames share one. Texts are copied, bounded and made printable.
 */
u32 profile_add_frame(struct profile *profile, const struct frame *frame);

/* `frames` are indexes, innermost first. Equal samples add up. `weight` is in nanoseconds. */
void profile_add_sample(struct profile *profile, enum sample_kind kind,
                        const struct sample_owner *owner, const u32 *frames, size_t depth,
                        u64 weight);

/* A fact of the host. It replaces one of the same name, and is ignored if it has no value. */
void profile_add_fact(struct profile *profile, const char *name, const char *value);
