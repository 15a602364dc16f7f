/* Copies, in one system call as a rule, all of a thread's memory that a walk is likely to need. */
#pragma once

#include <sys/uio.h>

#include "orchestrator/samplers/inbox.h"

#define SNAPSHOT_STACK_BYTES_MAX (256 * KIB)

struct snapshot {
    /* The stack, its root if that lies apart, runs of blocks, and perhaps a second stack. */
    struct iovec places[BLOCKS_MAX + 3];
    size_t copied[BLOCKS_MAX + 3];
    size_t count;
    size_t first_of_other_stack;
    u8 bytes[SNAPSHOT_STACK_BYTES_MAX + 64 * KIB + BLOCKS_MAX * BLOCK_BYTES];
};

/* Yields how many bytes could be read. */
size_t snapshot_read(u32 tid, void *into, size_t size, u64 address);

/* `main_stack` is where the first thread's stack starts. */
void snapshot_take(struct snapshot *snapshot, const struct taken_sample *sample, u64 main_stack,
                   const struct walk_needs *needs);

/*
 * Fills in the sample's memory. `earlier` is the stack from its pointer up, if the snapshot was
 * taken later than the sample.
 */
void snapshot_pack(struct snapshot *snapshot, const u8 *earlier, size_t size,
                   struct taken_sample *sample);
