/*
 * Each frame of each sample is looked up here, on cold caches. So entries lie close together in the
 * order that they came, and a slot holds some bits of the hash beside the entry's address.
 */
#include "orchestrator/profile/interner.h"

#define ADDRESS_MASK ((1UL << 48) - 1)
#define SLOTS_MIN 16

/* The key's slot, or the empty one that it would take. */
static u64 *slot_of(const struct interner *interner, const void *key, size_t size, u64 hash)
{
    for (size_t at = hash;; at++) {
        u64 *slot = &interner->slots[at & (interner->slot_count - 1)];
        const struct interned *entry = (const void *)(*slot & ADDRESS_MASK);
        if (!entry || ((*slot ^ hash) <= ADDRESS_MASK && entry->size == size &&
                       memcmp(entry->key, key, size) == 0))
            return slot;
    }
}

static u64 slot_for(const struct interned *entry, u64 hash)
{
    return (hash & ~ADDRESS_MASK) | (u64)entry;
}

static void add_slots(struct interner *interner)
{
    free(interner->slots);
    interner->slot_count = GREATER(interner->slot_count * 2, SLOTS_MIN);
    interner->slots = allocate(interner->slot_count * sizeof(*interner->slots));
    ARRAY_FOREACH(each, interner->entries) {
        const struct interned *entry = *each;
        u64 hash = XXH3_64bits(entry->key, entry->size);
        *slot_of(interner, entry->key, entry->size, hash) = slot_for(entry, hash);
    }
}

struct interned *interner_find(const struct interner *interner, const void *key, size_t size)
{
    if (!interner->slots)
        return nullptr;
    return (struct interned *)(*slot_of(interner, key, size, XXH3_64bits(key, size)) &
                               ADDRESS_MASK);
}

struct interned *interner_add(struct interner *interner, const void *key, size_t size)
{
    if (interner->entries.count >= interner->slot_count / 4 * 3)
        add_slots(interner);
    u64 hash = XXH3_64bits(key, size);
    u64 *slot = slot_of(interner, key, size, hash);
    if (*slot)
        return (struct interned *)(*slot & ADDRESS_MASK);

    struct interned *entry = arena_take(&interner->arena, sizeof(*entry) + size);
    entry->index = interner_count(interner);
    entry->size = (u32)size;
    memcpy(entry->key, key, size);
    ARRAY_PUSH(interner->entries, entry);
    *slot = slot_for(entry, hash);
    return entry;
}

void interner_done(struct interner *interner)
{
    arena_done(&interner->arena);
    free(interner->slots);
    free((void *)interner->entries.items);
    *interner = (struct interner){};
}
