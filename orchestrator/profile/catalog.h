/*
 * Numbers each distinct place in code as samples arrive, so that a stack is a short list of
 * numbers and each place is named once, whenever its name comes.
 */
#pragma once

#include "orchestrator/profile/merge.h"
#include "orchestrator/profile/tables.h"

/* Further locations all count as one. */
#define LOCATIONS_MAX (1U << 20)

enum location_kind {
    LOCATION_KERNEL,    /* key: the address */
    LOCATION_NATIVE,    /* scope: the binary; key: the file offset */
    LOCATION_RUNTIME,   /* scope: the layout's; the rest as in its raw frame */
    LOCATION_GENERATED, /* scope: the JIT's; key: the address; position: the epoch */
    LOCATION_FIXED,     /* key: a hash of the name and note that it was given at once */
};

struct location_key {
    u64 key;
    u32 scope;
    u32 position;
    u32 type;
    u32 kind;
};

/* Fits an interner's value. */
struct location {
    u32 first; /* in `frames` */
    u8 frame_count;
    u8 attempts;   /* to name it */
    bool asked;    /* a name is on its way */
    bool stand_in; /* a later name may replace its frames */
} __attribute__((may_alias));

struct catalog {
    const struct catalog *previous; /* whose names a new location takes over, or NULL */
    struct interner locations;
    u32 next; /* tried first, since a caller is mostly numbered right after its callee */
    struct profile *names; /* holds frames, and no samples */
    ARRAY(u32) frames;     /* indexes into `names`: each location's, innermost first */
};

void catalog_init(struct catalog *catalog, const struct catalog *previous);
void catalog_done(struct catalog *catalog);

/* Finds or adds, and returns the location's number. A new one may have no frames. */
u32 catalog_locate(struct catalog *catalog, const struct location_key *key);
struct location *catalog_location(const struct catalog *catalog, u32 number);
const struct location_key *catalog_key(const struct catalog *catalog, u32 number);

/* Gives a location its next frame outward. Frames of two locations must not be interleaved. */
void catalog_name(struct catalog *catalog, u32 number, const struct frame *frame);
/* Gives a location a frame that a later name replaces. */
void catalog_name_for_now(struct catalog *catalog, u32 number, const struct frame *frame);

/* The number here of a location of the previous catalog. */
u32 catalog_carry_over(struct catalog *catalog, u32 number);

/* A location that is just this frame. */
u32 catalog_fixed(struct catalog *catalog, const struct frame *frame);
