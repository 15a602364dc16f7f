/* Numbers distinct byte strings from 0, in the order that they first appear. */
#pragma once

#include "native/base/arena.h"
#include "native/base/hash.h"

struct interned {
    u64 value; /* the caller's; starts at 0 */
    u32 index;
    u32 size;
    alignas(u64) u8 key[];
};

/* All zeroes is an empty one. Entries never move. */
struct interner {
    u64 *slots;
    size_t slot_count;
    struct arena arena;
    ARRAY(struct interned *) entries;
};

struct interned *interner_find(const struct interner *interner, const void *key, size_t size);
/* Finds or adds. Padding in a key must be zeroed. */
struct interned *interner_add(struct interner *interner, const void *key, size_t size);
void interner_done(struct interner *interner);

static inline u32 interner_count(const struct interner *interner)
{
    return (u32)interner->entries.count;
}

static inline const void *interner_key(const struct interner *interner, u32 index)
{
    return interner->entries.items[index]->key;
}

static inline size_t interner_key_size(const struct interner *interner, u32 index)
{
    return interner->entries.items[index]->size;
}

static inline u64 interner_value(const struct interner *interner, u32 index)
{
    return interner->entries.items[index]->value;
}
