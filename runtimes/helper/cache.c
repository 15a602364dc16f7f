#include "runtimes/helper/cache.h"

#include "native/base/clock.h"
#include "native/base/hash.h"

/* Else a trickle of new code would take hours to fill the budget, with what is of no more use. */
#define UNUSED_TIME_MAX (300 * SECOND)

struct cache_entry {
    struct cache_key key;
    struct buffer value;
    u64 used_at;
    struct cache_entry *prev, *next;
    UT_hash_handle hh;
    u64 bytes[];
};

const struct buffer *cache_find(struct cache *cache, const struct cache_key *key)
{
    struct cache_entry *entry;
    HASH_FIND(hh, cache->table, key, sizeof(*key), entry);
    if (!entry)
        return nullptr;
    entry->used_at = clock_read(CLOCK_MONOTONIC_COARSE);
    DL_DELETE(cache->by_use, entry);
    DL_APPEND(cache->by_use, entry);
    return &entry->value;
}

const struct buffer *cache_add(struct cache *cache, const struct cache_key *key, const void *bytes,
                               size_t size)
{
    u64 now = clock_read(CLOCK_MONOTONIC_COARSE);
    cache->used += sizeof(struct cache_entry) + size;
    while (cache->table && cache->by_use &&
           (cache->used > cache->budget || now - cache->by_use->used_at > UNUSED_TIME_MAX)) {
        struct cache_entry *oldest = cache->by_use;
        cache->used -= sizeof(*oldest) + oldest->value.count;
        DL_DELETE(cache->by_use, oldest);
        HASH_DEL(cache->table, oldest);
        free(oldest);
    }

    struct cache_entry *entry = allocate(sizeof(*entry) + size);
    entry->key = *key;
    entry->used_at = now;
    entry->value = (struct buffer){.items = (u8 *)entry->bytes, .count = size};
    if (size > 0)
        memcpy(entry->bytes, bytes, size);
    HASH_ADD(hh, cache->table, key, sizeof(entry->key), entry);
    DL_APPEND(cache->by_use, entry);
    return &entry->value;
}
