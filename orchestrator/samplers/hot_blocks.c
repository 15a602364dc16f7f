#include "orchestrator/samplers/hot_blocks.h"

#include <pthread.h>

#include "native/base/memory.h"

/* Threads that share a place take turns. Untouched places cost no memory. */
#define PLACES 1021
/* A block loses this part of its worth with each walk, and is dropped when none is left. */
#define FADING 16

struct place {
    struct process_identity process;
    u32 tid;
    struct walk_needs needs;
};

struct hot_blocks {
    pthread_mutex_t lock;
    struct place places[PLACES];
};

struct hot_blocks *hot_blocks_new(void)
{
    struct hot_blocks *table = NEW(struct hot_blocks);
    (void)pthread_mutex_init(&table->lock, nullptr);
    return table;
}

static bool is_of(const struct place *place, const struct sampled_thread *thread)
{
    return place->tid == thread->tid &&
           memcmp(&place->process, &thread->process, sizeof(place->process)) == 0;
}

static void fade(struct walk_needs *needs)
{
    u32 kept = 0;
    for (u32 i = 0; i < needs->block_count; i++) {
        struct needed_block block = needs->blocks[i];
        block.worth -= (block.worth + FADING - 1) / FADING;
        if (block.worth > 0)
            needs->blocks[kept++] = block;
    }
    needs->block_count = kept;
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(((const struct needed_block *)a)->address,
                   ((const struct needed_block *)b)->address);
}

void hot_blocks_learn(struct hot_blocks *table, const struct sampled_thread *thread,
                      const struct walk_needs *needs)
{
    struct walk_needs known;
    hot_blocks_of(table, thread, &known);
    fade(&known);
    known.read_live_memory = needs->read_live_memory;
    for (u32 i = 0; i < LESSER(needs->block_count, BLOCKS_MAX); i++) {
        struct needed_block block = needs->blocks[i];
        block.address -= block.address % BLOCK_BYTES;
        walk_needs_add(&known, block);
    }
    qsort(known.blocks, known.block_count, sizeof(*known.blocks), compare_addresses);

    (void)pthread_mutex_lock(&table->lock);
    table->places[thread->tid % PLACES] = (struct place){thread->process, thread->tid, known};
    (void)pthread_mutex_unlock(&table->lock);
}

void hot_blocks_of(struct hot_blocks *table, const struct sampled_thread *thread,
                   struct walk_needs *ret)
{
    (void)pthread_mutex_lock(&table->lock);
    const struct place *place = &table->places[thread->tid % PLACES];
    *ret = is_of(place, thread) ? place->needs : (struct walk_needs){.read_live_memory = true};
    (void)pthread_mutex_unlock(&table->lock);
}
