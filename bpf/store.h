/*
 * What the sampler knows of processes and code: one block of fixed size, which the supervisor
 * writes through a mapping, with no system calls and no locks. Freestanding.
 *
 * Spaces (a process's code ranges and runtime layout) and chunks of unwind rules are appended to
 * two circular pools, and never changed. A position counts all words ever appended, so it shows
 * whether its entry has since been overwritten. An index maps a hash to a position, in slots of
 * one word that are written at a stroke. What is missing or too old is simply learned again.
 */
#pragma once

#include "bpf/records.h"
#include "native/code_range.h"

#define INDEX_WAYS 8
/* In the process index, the ways from here on are the BPF program's, for children at their fork. */
#define INDEX_FIRST_INHERITED_WAY 4
#define PROCESS_INDEX_SETS 2048
#define CHUNK_INDEX_SETS 2048
#define SPACE_POOL_WORDS (64U << 10)
#define CHUNK_POOL_WORDS (256U << 10)
#define NAMED_FILTER_WORDS 8192

/* Followed by `layout_words` of layout, then the ranges in rising order. */
struct stored_space {
    u32 scope; /* numbers the layout, and the functions that are found by it */
    u16 range_count;
    u8 layout_words;
    u8 runtime : 6;
    u8 is_off : 1;    /* the process is not to be sampled */
    u8 impatient : 1; /* a runtime is starting up: wake the supervisor to ask again */
};

/* Followed by the rules. */
struct stored_chunk {
    u32 module;
    u32 chunk;
    u64 rule_count;
};

#define WORDS_IN(type) (sizeof(type) / WORD_BYTES)
/* An entry never wraps, so each pool runs on for this long; the verifier needs it rounded up. */
#define SPACE_WORDS_MAX (1 + 256 + CODE_RANGES_MAX * WORDS_IN(struct code_range))
#define CHUNK_WORDS_MAX (WORDS_IN(struct stored_chunk) + CHUNK_BYTES)

struct store {
    u64 process_index[PROCESS_INDEX_SETS][INDEX_WAYS];
    u64 chunk_index[CHUNK_INDEX_SETS][INDEX_WAYS];
    u64 named_filter[NAMED_FILTER_WORDS]; /* a Bloom filter of runtime functions that have names */
    u32 space_head;
    u32 chunk_head;
    u32 named_count;
    u32 named_epoch;    /* how often the filter has been cleared */
    u64 wait_ends_lost; /* the BPF program's count */
    u64 spaces[SPACE_POOL_WORDS + SPACE_WORDS_MAX];
    u64 chunks[CHUNK_POOL_WORDS + CHUNK_WORDS_MAX];
};

INLINE u64 process_hash(const struct process_identity *process)
{
    return hash_mix(hash_mix(process->pid, process->start_time), process->exec_generation);
}

INLINE u64 chunk_hash(u32 module, u32 chunk)
{
    return hash_mix(0, (u64)module << 32 | chunk);
}

INLINE u64 function_hash(u32 scope, u64 key)
{
    return hash_mix(scope, key);
}

/* The hash's low half is a slot's tag, and its high half picks the set. */
INLINE u32 index_set(u64 hash, u32 sets)
{
    return (u32)(hash >> 32) % sets;
}

INLINE u64 index_slot(u64 hash, u32 position)
{
    return hash << 32 | position;
}

/* A position, or 0. */
INLINE u32 index_find(const volatile u64 *set, u64 hash)
{
    for (u32 way = 0; way < INDEX_WAYS; way++) {
        u64 slot = set[way];
        if (slot >> 32 == (u32)hash)
            return (u32)slot;
    }
    return 0;
}

/* An entry is given up a little early, so that it is not overwritten under a walk. */
INLINE bool space_is_intact(const struct store *store, u32 position)
{
    return position && store->space_head - position < SPACE_POOL_WORDS - SPACE_WORDS_MAX;
}

INLINE u32 store_find_space(const struct store *store, const struct process_identity *process)
{
    u64 hash = process_hash(process);
    u32 position = index_find(store->process_index[index_set(hash, PROCESS_INDEX_SETS)], hash);
    return space_is_intact(store, position) ? position : 0;
}

INLINE const struct stored_space *store_space_at(const struct store *store, u32 position)
{
    return (const void *)&store->spaces[position % SPACE_POOL_WORDS];
}

INLINE const struct stored_chunk *store_find_chunk(const struct store *store, u32 module, u32 chunk)
{
    u64 hash = chunk_hash(module, chunk);
    u32 position = index_find(store->chunk_index[index_set(hash, CHUNK_INDEX_SETS)], hash);
    if (!position || store->chunk_head - position >= CHUNK_POOL_WORDS - CHUNK_WORDS_MAX)
        return nullptr;
    const struct stored_chunk *found = (const void *)&store->chunks[position % CHUNK_POOL_WORDS];
    return found->module == module && found->chunk == chunk ? found : nullptr;
}

INLINE u64 named_filter_bits(u64 hash)
{
    return 1UL << (hash & 63) | 1UL << (hash >> 6 & 63) | 1UL << (hash >> 12 & 63) |
           1UL << (hash >> 18 & 63);
}

INLINE bool store_is_named(const struct store *store, u64 hash)
{
    u64 bits = named_filter_bits(hash);
    return (store->named_filter[index_set(hash, NAMED_FILTER_WORDS)] & bits) == bits;
}
