/* The part of a profile that may leave the host. */
#pragma once

#include "orchestrator/profile/tables.h"
#include "orchestrator/upload/uploader/host.h"

/* Indexes of a profile's samples. */
struct selection {
    u32 *items;
    size_t count;
};

struct excerpt_options {
    size_t depth_max; /* a deeper stack loses its root end, and starts with `[truncated]` */
    bool owners;      /* keep the process's name and labels, and the host's facts */
    bool threads;
    bool pids;
};

/* A new profile of these samples, with no notes, and with home folders as `~`. */
struct profile *excerpt_new(const struct profile *source, struct selection samples,
                            const struct excerpt_options *options);

/* The on-CPU samples, grouped by owner, in an order that only the profile decides. Free `items`. */
struct selection select_by_owner(const struct profile *profile);
/* The samples from `at` on that have the same owner. */
struct selection same_owner(const struct profile *profile, struct selection all, size_t at);

#define SERIES_LABELS_MAX 30

/* All that tells an owner's samples, on this host, from any others. */
struct series {
    struct label labels[SERIES_LABELS_MAX];
    size_t count;
    char pid[sizeof("4294967295")];
};

/* Adds labels until it is full. `spellings` maps our names to the server's, and ends with NULL. */
void series_fill(struct series *series, const struct profile *profile,
                 const struct owner_row *owner, const struct host *host,
                 const struct label *spellings);
