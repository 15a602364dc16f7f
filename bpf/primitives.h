/*
 * The walkers' primitives in the kernel. A sample runs on cold caches, so these touch little
 * memory: the stack is read a block at a time, and most rules come from memos. Each return from a
 * call is mispredicted on some CPUs, so the usual way through a native frame makes none.
 */
#pragma once

#include "bpf/memos.h"

#define RANGE_SEARCH_STEPS 11
_Static_assert(1 << RANGE_SEARCH_STEPS == CODE_RANGES_MAX, "the search must reach every range");

#define RULE_MISSING 0
/* Keeps a rule from being 0. It is a bit of `start`, which a walk has no use for. */
#define RULE_FOUND 1

INLINE struct capture *capture_of(const struct walk *walk)
{
    return (struct capture *)walk;
}

PRIMITIVE struct walk *walk_current(void)
{
    return (struct walk *)capture_current();
}

PRIMITIVE const void *walk_layout(const struct walk *walk)
{
    return store_space_at(&store, capture_of(walk)->space) + 1;
}

PRIMITIVE bool walk_read(void *into, u32 size, u64 address)
{
    return bpf_probe_read_user(into, size, (const void *)address) == 0;
}

ROUTINE u64 walk_stack_word(u64 address)
{
    struct capture *capture = capture_current();
    if (!capture)
        return 0;
    u64 block = address & ~(STACK_BLOCK_BYTES - 1UL);
    if (block != capture->block_address)
        capture->block_address =
            walk_read(capture->block, STACK_BLOCK_BYTES, block) ? block : NO_STACK_BLOCK;
    if (block != capture->block_address || address % WORD_BYTES) {
        capture->walk.faulted = true;
        return 0;
    }
    return capture->block[address % STACK_BLOCK_BYTES / WORD_BYTES];
}

PRIMITIVE u64 walk_hot_stack_word(struct walk *walk, u64 address)
{
    const struct capture *capture = capture_of(walk);
    u64 offset = address - capture->block_address;
    if (offset & ~(STACK_BLOCK_BYTES - WORD_BYTES))
        return walk_stack_word(address);
    OPAQUE(offset);
    return *(const u64 *)((const u8 *)capture->block + (offset & (STACK_BLOCK_BYTES - WORD_BYTES)));
}

/*
 * The searches do not branch on what they find, which the verifier would have to follow.
 * Yields all ones if a <= b. Both must be under 2^63.
 */
INLINE u64 mask_if_at_most(u64 a, u64 b)
{
    u64 difference = b - a;
    OPAQUE(difference);
    return ~(u64)((s64)difference >> 63);
}

INLINE u64 bounded(u64 index, u64 limit)
{
    OPAQUE(index);
    return index % limit;
}

ROUTINE u64 rule_in_chunk(u32 module, u64 file_offset)
{
    const struct stored_chunk *chunk = store_find_chunk(&store, module, file_offset / CHUNK_BYTES);
    if (!chunk)
        return RULE_MISSING;
    const union unwind_rule *rules = (const void *)(chunk + 1);
    u64 at = 0;
    for (u64 left = chunk->rule_count, i = 0; left > 1 && i < CHUNK_BITS; i++) {
        u64 half = left / 2;
        at += half & mask_if_at_most(rules[bounded(at + half, CHUNK_BYTES)].start,
                                     file_offset % CHUNK_BYTES);
        left -= half;
    }
    return rules[bounded(at, CHUNK_BYTES)].bits | RULE_FOUND;
}

INLINE const struct code_range *ranges_of(const struct stored_space *space)
{
    return (const void *)((const u64 *)(space + 1) + space->layout_words);
}

/* The index of the last range that starts at or before `address`. */
ROUTINE u64 range_search(u32 position, u64 address)
{
    const struct stored_space *space = store_space_at(&store, position);
    const struct code_range *ranges = ranges_of(space);
    u64 at = 0;
    for (u64 left = space->range_count, i = 0; left > 1 && i < RANGE_SEARCH_STEPS; i++) {
        u64 half = left / 2;
        at += half & mask_if_at_most(ranges[bounded(at + half, CODE_RANGES_MAX)].start, address);
        left -= half;
    }
    return at;
}

INLINE const struct code_range *range_at(u32 position, u64 address)
{
    u64 at = bounded(range_search(position, address), CODE_RANGES_MAX);
    const struct stored_space *space = store_space_at(&store, position);
    const struct code_range *range = &ranges_of(space)[at];
    return space->range_count && address >= range->start && address < range->end ? range : NULL;
}

PRIMITIVE const struct code_range *walk_find_range(struct walk *walk, u64 address)
{
    return range_at(capture_of(walk)->space, address);
}

ROUTINE u64 rule_search(u32 position, u64 address)
{
    const struct code_range *range = range_at(position, address);
    if (!range)
        return RULE_MISSING;
    u64 rule = code_range_has_rules(range)
                   ? rule_in_chunk(range->module, address - range->start + range->file_offset)
                   : code_range_default_rule(range).bits | RULE_FOUND;
    if (rule != RULE_MISSING)
        memo_add(memo_hash(MEMO_RULE, position, address), rule);
    return rule;
}

PRIMITIVE enum walk_status walk_find_rule(struct walk *walk, u64 address, union unwind_rule *ret)
{
    struct capture *capture = capture_of(walk);
    ret->bits = memo_find(capture, memo_hash(MEMO_RULE, capture->space, address))
                    ?: rule_search(capture->space, address);
    return ret->bits == RULE_MISSING ? WALK_DEFERRED : WALK_ON;
}

PRIMITIVE u64 walk_recall(struct walk *walk, u64 key)
{
    struct capture *capture = capture_of(walk);
    return memo_find(capture, memo_hash(MEMO_RUNTIME, capture->space, key));
}

PRIMITIVE void walk_memorise(struct walk *walk, u64 key, u64 value)
{
    memo_add(memo_hash(MEMO_RUNTIME, capture_of(walk)->space, key), value);
}

INLINE bool is_named(struct capture *capture, u64 key)
{
    u64 function = function_hash(capture->sample.scope, key);
    u64 hash = memo_hash(MEMO_NAMED, store.named_epoch, function);
    if (memo_find(capture, hash))
        return true;
    if (!store_is_named(&store, function))
        return false;
    memo_add(hash, true);
    return true;
}

PRIMITIVE bool walk_emit(struct walk *walk, const struct raw_frame *frame)
{
    struct capture *capture = capture_of(walk);
    u64 at = capture->sample.kernel_count + (u64)walk->frame_count * RAW_FRAME_WORDS;
    OPAQUE(at);
    if (at > SAMPLE_WORDS_MAX - RAW_FRAME_WORDS)
        return false;
    *(struct raw_frame *)&capture->words[at] = *frame;
    walk->frame_count++;
    if (frame->kind != RAW_RUNTIME || is_named(capture, frame->key))
        return false;
    capture->sample.wants_names = true;
    return true;
}

ROUTINE int walk_keep(u64 address, u32 size)
{
    struct capture *capture = capture_current();
    return capture && send_memory(capture, address, size, WALK_KEEP_BYTES);
}
