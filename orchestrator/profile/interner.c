#include "orchestrator/profile/interner.h"

static struct interned *find_hashed(const struct interner *interner, const void *key, size_t size,
                                    unsigned hash)
{
    struct interned *entry;
    HASH_FIND_BYHASHVALUE(hh, interner->table, key, size, hash, entry);
    return entry;
}

struct interned *interner_find(const struct interner *interner, const void *key, size_t size)
{
    unsigned hash;
    HASH_VALUE(key, size, hash);
    return find_hashed(interner, key, size, hash);
}

struct interned *interner_add(struct interner *interner, const void *key, size_t size)
{
    unsigned hash;
    HASH_VALUE(key, size, hash);
    struct interned *entry = find_hashed(interner, key, size, hash);
    if (entry)
        return entry;

    entry = allocate(sizeof(*entry) + size);
    entry->index = interner_count(interner);
    memcpy(entry->key, key, size);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, interner->table, entry->key, size, hash, entry);
    ARRAY_PUSH(interner->entries, entry);
    return entry;
}

void interner_done(struct interner *interner)
{
    HASH_CLEAR(hh, interner->table);
    ARRAY_FOREACH(entry, interner->entries)
        free(*entry);
    ARRAY_FREE(interner->entries);
}
