/* What passes between the supervisor and a helper for a walk of which the sampler did no part. */
#pragma once

#include "native/base/types.h"

#define BLOCK_BYTES 512UL
#define BLOCKS_MAX 64

struct snapshot_facts {
    u64 time;
    /*
     * If the thread had run on by the time that its heap was copied, the copies begin with this
     * many bytes that show its stack as it was then.
     */
    u64 later_bytes;
};

struct needed_block {
    u64 address;
    u64 worth;
};

/* What of a process's memory, beside the stack, walks need. It changes little between samples. */
struct walk_needs {
    u32 read_live_memory;
    u32 block_count;
    struct needed_block blocks[BLOCKS_MAX];
};

enum heap_trust {
    HEAP_DISCARDED,
    HEAP_READ_LATER,
    HEAP_OF_THE_SAMPLE,
};

struct whole_walk_result {
    u32 stack_status;
    u32 heap_status;
    u32 heap_trust;
    u32 heap_count;
    struct walk_needs needs;
};

/* Adds to a block's worth. When there is no room, it takes the place of one that is worth less. */
static inline void walk_needs_add(struct walk_needs *needs, struct needed_block added)
{
    struct needed_block *least = needs->blocks;
    for (struct needed_block *block = least; block < needs->blocks + needs->block_count; block++) {
        if (block->address == added.address) {
            block->worth += added.worth;
            return;
        }
        if (block->worth < least->worth)
            least = block;
    }
    if (needs->block_count < BLOCKS_MAX)
        needs->blocks[needs->block_count++] = added;
    else if (least->worth < added.worth)
        *least = added;
}
