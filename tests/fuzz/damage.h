/*
 * Binaries and processes are too large to be inputs. So an input picks one of the seeds and a spot
 * in it, and lists the damage to do there. Linking this in gives libFuzzer mutations that suit it.
 */
#pragma once

#include "tests/fuzz/support.h"

#define DAMAGES_MAX 31

struct damage {
    u64 value;
    u32 offset; /* within the place */
    u16 place;
    u8 size;
    u8 how; /* modulo DAMAGE_WAYS; the rest is the target's to use */
};

enum damage_way {
    DAMAGE_SET,
    DAMAGE_ADD,
    DAMAGE_FLIP,
    DAMAGE_COPY, /* from elsewhere */
    DAMAGE_WAYS,
};

struct plan {
    u32 seed;
    u32 spot;
    u64 options;
    struct damage damages[DAMAGES_MAX];
    size_t count;
};

struct plan plan_of(struct span input);

/* Up to a word of new bytes. */
struct patch {
    u64 offset;
    u64 bytes;
    size_t size;
};

/* What the damage does to a place, which is not empty. */
struct patch damage_patch(const struct damage *damage, struct span place);

/* Does the damage in memory that is writable after all, until damage_undo(). */
void damage_in_place(const struct damage *damage, struct span place);
void damage_undo(void);
