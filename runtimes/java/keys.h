/* Tells methods and compiled code from any that had or will have their address. Freestanding. */
#pragma once

#include "runtimes/java/layout.h"

#define JAVA_KEY_HAS_NAMES 2

/* The blob's header is in the scratch area. */
INLINE u64 java_place_in(const struct walk *walk, struct java_place place, u64 blob)
{
    return place.is_address ? scratch_u64(walk, place.offset)
                            : blob + scratch_u32(walk, place.offset);
}

/* The nmethod's header is in the scratch area. No two compilations have the same number. */
INLINE u64 java_nmethod_key(const struct walk *walk, const struct java_offsets *at, u64 nmethod)
{
    return hash_mix(hash_mix(nmethod, scratch_u32(walk, at->nmethod_id)),
                    scratch_u64(walk, at->nmethod_method));
}

/* Old versions use a constant pool entry's lowest bit as a flag. */
INLINE u64 java_pool_symbol(u64 entry)
{
    return entry & ~1UL;
}

/* Folds in a Symbol, which gets a random hash when it is made. Yields 0 if it cannot be read. */
INLINE u64 java_mix_symbol(struct walk *walk, const struct java_offsets *at, u64 key, u64 symbol)
{
    if (!walk_read_scratch(walk, sizeof(u16), symbol + at->symbol_hash))
        return 0;
    return hash_mix(hash_mix(key, symbol), scratch_u16(walk, 0));
}

/*
 * Yields 0 if there is no Method at this address. A class that is loaded after another was unloaded
 * may match it in every address, so the key takes in the class's and the method's names. Those may
 * lie in pages of the shared archive that were never touched, which BPF cannot read; the key then
 * lacks JAVA_KEY_HAS_NAMES. Leaves the ConstMethod's address in the scratch area's second word.
 */
ROUTINE u64 java_method_key(u64 method, u32 with_names)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct java_offsets *at = &((const struct java_layout *)walk_layout(walk))->offsets;
    u64 constant = walk_word(method + at->method_const);
    if (!walk_read_scratch(walk, at->const_size, constant))
        return 0;
    u64 pool = scratch_u64(walk, at->const_pool);
    if (!pool || (method | constant | pool) % WORD_BYTES)
        return 0;
    u64 name_at = pool + at->pool_size + scratch_u16(walk, at->const_name) * WORD_BYTES;
    u64 key = hash_mix(hash_mix(method, name_at), scratch_u32(walk, at->const_words));
    walk->scratch[1] = constant;

    u64 named = 0;
    if (with_names)
        named = java_mix_symbol(walk, at, key, java_pool_symbol(walk_word(name_at)));
    if (named)
        named = java_mix_symbol(walk, at, named,
                                walk_word(walk_word(pool + at->pool_holder) + at->class_name));
    return named ? named | JAVA_KEY_HAS_NAMES | 1 : (key & ~(u64)JAVA_KEY_HAS_NAMES) | 1;
}
