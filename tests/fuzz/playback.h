/*
 * Stands in for the processes that recorder.c saw: their memory, and the supervisor that opens
 * their files. The linker sends the helper's reads here, where a plan's damage is done to them.
 */
#pragma once

#include "runtimes/runtime.h"
#include "tests/fuzz/damage.h"

/* The descriptor of a recorded process's memory. */
#define PLAYBACK_MEMORY (1 << 20)

/* Each holds if all its bits are set. */
enum option {
    OPTION_ATTACH = 0xf,
    OPTION_FILL_GAPS = 0x30, /* every address can be read */
    OPTION_DEFERRED = 0x1c0,
    OPTION_FRESH = 0x600,
    OPTION_NAME_ALL = 0xf800,
    OPTION_AS_IN_KERNEL = 0x30000, /* walkers hear that frames have no names yet */
};

static inline bool has(const struct plan *plan, enum option option)
{
    return (plan->options & option) == option;
}

enum phase {
    PHASE_ATTACH,
    PHASE_WALK,
    PHASE_NAME,
    PHASE_COUNT,
};

/* A process at one time. */
struct moment {
    const struct recording *recording;
    u32 time;
    struct target target;
    struct walk_cursor cursor;
    u32 sound_reads[PHASE_COUNT]; /* how many each phase makes, with no damage */
};

struct recording {
    enum runtime_id runtime;
    u32 binary;
    struct moment attached;
    struct attachment attachment;
    ARRAY(struct moment) samples;
    ARRAY(struct page) pages;
};

/* Keeps the file's bytes. */
void playback_load(struct buffer file, struct recording *ret);

void playback_begin(const struct plan *plan);
/* Each damage's place is one of the phase's reads. Returns a count of those. */
const u32 *playback_enter(const struct moment *moment, enum phase phase);
/* Takes away the damage, and all that the helper has learned under it. */
void playback_end(void);

/* Counts as a read what does not come from memory. */
void playback_damage(void *bytes, size_t size);
