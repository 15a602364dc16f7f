/* Byte strings by key. The one used longest ago goes, once it is over the budget or long unused. */
#pragma once

#include "native/base/memory.h"

struct cache_key {
    u64 words[3];
};

struct cache {
    size_t budget;
    size_t used;
    struct cache_entry *table;
    struct cache_entry *by_use;
};

/* Results are valid until the next cache_add(). */
const struct buffer *cache_find(struct cache *cache, const struct cache_key *key);
const struct buffer *cache_add(struct cache *cache, const struct cache_key *key, const void *bytes,
                               size_t size);
