#include "orchestrator/samplers/store_writer.h"

/* With more, the filter would too often take a new function for a named one. */
#define NAMED_FUNCTIONS_MAX (2 * NAMED_FILTER_WORDS)

/* Moves a pool's head on first, which retires what is about to be overwritten. */
static u32 reserve(u32 *head, size_t words)
{
    u32 position = *head ? *head : 1;
    __atomic_store_n(head, position + (u32)words, __ATOMIC_SEQ_CST);
    return position;
}

/* Takes the hash's own way, else an empty one, else the oldest. */
static void index_put(u64 *set, u32 ways, u64 hash, u32 position, u32 head)
{
    u32 chosen = 0;
    u64 greatest_age = 0;
    for (u32 way = 0; way < ways; way++) {
        u64 age = set[way] ? (u32)(head - (u32)set[way]) : 1UL << 32;
        if (set[way] >> 32 == (u32)hash)
            age = 1UL << 33;
        if (age > greatest_age) {
            greatest_age = age;
            chosen = way;
        }
    }
    if (set[chosen] != index_slot(hash, position))
        __atomic_store_n(&set[chosen], index_slot(hash, position), __ATOMIC_RELEASE);
}

u32 store_put_space(struct store *store, struct stored_space space, const void *layout,
                    size_t layout_size, const struct buffer *ranges)
{
    space.layout_words = (u8)((layout_size + WORD_BYTES - 1) / WORD_BYTES);
    space.range_count = (u16)(ranges->count / sizeof(struct code_range));
    u32 position = reserve(&store->space_head, 1 + space.layout_words + ranges->count / WORD_BYTES);
    u64 *words = &store->spaces[position % SPACE_POOL_WORDS];
    memcpy(words, &space, sizeof(space));
    if (layout_size > 0)
        memcpy(words + 1, layout, layout_size);
    if (ranges->count > 0)
        memcpy(words + 1 + space.layout_words, ranges->items, ranges->count);
    return position;
}

bool store_space_is_fresh(const struct store *store, u32 position)
{
    return position && store->space_head - position < SPACE_POOL_WORDS / 4 * 3;
}

void store_bind(struct store *store, const struct process_identity *process, u32 position)
{
    u64 hash = process_hash(process);
    u64 *set = store->process_index[index_set(hash, PROCESS_INDEX_SETS)];
    if (position) {
        index_put(set, INDEX_FIRST_INHERITED_WAY, hash, position, store->space_head);
        return;
    }
    for (u32 way = 0; way < INDEX_WAYS; way++)
        if (set[way] >> 32 == (u32)hash)
            __atomic_store_n(&set[way], 0, __ATOMIC_RELEASE);
}

void store_unbind_off(struct store *store)
{
    for (u32 set = 0; set < PROCESS_INDEX_SETS; set++)
        for (u32 way = 0; way < INDEX_WAYS; way++) {
            u32 position = (u32)store->process_index[set][way];
            if (space_is_intact(store, position) && store_space_at(store, position)->is_off)
                __atomic_store_n(&store->process_index[set][way], 0, __ATOMIC_RELAXED);
        }
}

void store_put_chunk(struct store *store, u32 module, u32 chunk, const union unwind_rule *rules,
                     size_t count)
{
    if (store_find_chunk(store, module, chunk))
        return;
    u32 position = reserve(&store->chunk_head, WORDS_IN(struct stored_chunk) + count);
    struct stored_chunk *stored = (void *)&store->chunks[position % CHUNK_POOL_WORDS];
    *stored = (struct stored_chunk){.module = module, .chunk = chunk, .rule_count = count};
    memcpy(stored + 1, rules, count * sizeof(*rules));
    u64 hash = chunk_hash(module, chunk);
    index_put(store->chunk_index[index_set(hash, CHUNK_INDEX_SETS)], INDEX_WAYS, hash, position,
              store->chunk_head);
}

void store_forget_named(struct store *store)
{
    memset(store->named_filter, 0, sizeof(store->named_filter));
    store->named_count = 0;
    __atomic_add_fetch(&store->named_epoch, 1, __ATOMIC_RELEASE);
}

void store_mark_named(struct store *store, u32 scope, u64 key)
{
    u64 hash = function_hash(scope, key);
    if (store_is_named(store, hash))
        return;
    if (store->named_count == NAMED_FUNCTIONS_MAX)
        store_forget_named(store);
    store->named_count++;
    store->named_filter[index_set(hash, NAMED_FILTER_WORDS)] |= named_filter_bits(hash);
}
