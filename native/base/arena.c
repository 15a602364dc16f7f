#include "native/base/arena.h"

#define BLOCK_BYTES_MIN 256
#define BLOCK_BYTES_MAX (64 * KIB)

struct arena_block {
    struct arena_block *previous;
    size_t size;
    size_t used;
    alignas(u64) u8 bytes[];
};

void *arena_take(struct arena *arena, size_t size)
{
    size += -size % alignof(u64);
    struct arena_block *block = arena->block;
    if (!block || block->size - block->used < size) {
        size_t room = block ? LESSER(block->size * 2, BLOCK_BYTES_MAX) : BLOCK_BYTES_MIN;
        room = GREATER(room, size);
        block = allocate(sizeof(*block) + room);
        *block = (struct arena_block){.previous = arena->block, .size = room};
        arena->block = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

void arena_done(struct arena *arena)
{
    for (struct arena_block *block = arena->block, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    arena->block = nullptr;
}
