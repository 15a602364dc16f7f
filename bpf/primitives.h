/*
 * The walkers' primitives in the kernel. A sample runs on cold caches, so these touch little
 * memory: the stack is read a block at a time, and most rules come from memos. Each return from a
 * call is mispredicted on some CPUs, so the usual way through a native frame makes none.
 */
#pragma once

#include "bpf/memos.h"

#define RANGE_SEARCH_STEPS 11
static_assert(1 << RANGE_SEARCH_STEPS == CODE_RANGES_MAX, "the search must reach every range");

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

INLINE bool load_block(struct block *block, u64 address)
{
    u64 start = address & ~(STACK_BLOCK_BYTES - 1UL);
    if (start != block->address)
        block->address = walk_read(block->words, STACK_BLOCK_BYTES, start) ? start : NO_STACK_BLOCK;
    return start == block->address;
}

INLINE u64 block_word(const struct block *block, u64 offset)
{
    OPAQUE(offset);
    return *(const u64 *)((const u8 *)block->words + (offset & (STACK_BLOCK_BYTES - WORD_BYTES)));
}

ROUTINE u64 walk_stack_word(u64 address)
{
    struct capture *capture = capture_current();
    if (!capture)
        return 0;
    struct block *block = &capture->blocks[WALK_RUN_STACK];
    if (!load_block(block, address) || address % WORD_BYTES) {
        capture->walk.faulted = true;
        return 0;
    }
    return block_word(block, address);
}

PRIMITIVE u64 walk_hot_stack_word(struct walk *walk, u64 address)
{
    const struct block *block = &capture_of(walk)->blocks[WALK_RUN_STACK];
    u64 offset = address - block->address;
    return offset & ~(STACK_BLOCK_BYTES - WORD_BYTES) ? walk_stack_word(address)
                                                      : block_word(block, offset);
}

ROUTINE int walk_read_in_run(u32 run, u32 size, u64 address)
{
    struct capture *capture = capture_current();
    if (!capture)
        return false;
    struct walk *walk = &capture->walk;
    if (address % WORD_BYTES || size > WALK_SCRATCH_BYTES ||
        address % STACK_BLOCK_BYTES + size > STACK_BLOCK_BYTES)
        return walk_read_scratch(walk, size, address);
    struct block *block = run == WALK_RUN_STACK ? &capture->blocks[WALK_RUN_STACK]
                                                : &capture->blocks[WALK_RUN_FRAMES];
    if (!load_block(block, address))
        return false;
    for (u64 i = 0; i < LENGTH(walk->scratch) && i * WORD_BYTES < size; i++)
        walk->scratch[i] = block_word(block, address + i * WORD_BYTES);
    return true;
}

PRIMITIVE bool walk_hot_read_in_run(struct walk *walk, u32 run, u32 size, u64 address)
{
    const struct block *block = &capture_of(walk)->blocks[run];
    u64 offset = address - block->address;
    if (offset > STACK_BLOCK_BYTES - size || offset % WORD_BYTES)
        return walk_read_in_run(run, size, address);
    for (u64 i = 0; i < size / WORD_BYTES; i++)
        walk->scratch[i] = block_word(block, offset + i * WORD_BYTES);
    return true;
}

/* The sample's number is in the hash, so notes need no clearing. */
INLINE u64 note_hash(const struct capture *capture, u32 kind, u64 address)
{
    return hash_mix(capture->number << 2 | kind, address);
}

PRIMITIVE void walk_note(struct walk *walk, u32 kind, u64 address, u64 value)
{
    struct capture *capture = capture_of(walk);
    u64 hash = note_hash(capture, kind, address);
    capture->notes[index_set(hash, NOTES_MAX)] = (struct note){hash, value};
}

PRIMITIVE u64 walk_noted(const struct walk *walk, u32 kind, u64 address)
{
    const struct capture *capture = capture_of(walk);
    u64 hash = note_hash(capture, kind, address);
    const struct note *note = &capture->notes[index_set(hash, NOTES_MAX)];
    return note->hash == hash ? note->value : 0;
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

/* The range with this index, if there is one and it holds `address`. */
INLINE const struct code_range *range_holding(u32 position, u64 at, u64 address)
{
    const struct stored_space *space = store_space_at(&store, position);
    const struct code_range *range = &ranges_of(space)[bounded(at, CODE_RANGES_MAX)];
    return at < space->range_count && address >= range->start && address < range->end ? range
                                                                                      : nullptr;
}

/* A JIT's frames are mostly in one range. */
PRIMITIVE const struct code_range *walk_find_range(struct walk *walk, u64 address)
{
    struct capture *capture = capture_of(walk);
    const struct code_range *range = range_holding(capture->space, capture->last_range, address);
    if (range)
        return range;
    capture->last_range = range_search(capture->space, address);
    return range_holding(capture->space, capture->last_range, address);
}

ROUTINE u64 rule_search(u32 position, u64 address)
{
    const struct code_range *range =
        range_holding(position, range_search(position, address), address);
    if (!range)
        return RULE_MISSING;
    u64 rule = code_range_has_rules(range)
                   ? rule_in_chunk(range->module, address - range->start + range->file_offset)
                   : code_range_default_rule(range).bits | RULE_FOUND;
    if (rule != RULE_MISSING)
        memo_add(MEMO_RULE, position, address, rule);
    return rule;
}

PRIMITIVE enum walk_status walk_find_rule(struct walk *walk, u64 address, union unwind_rule *ret)
{
    struct capture *capture = capture_of(walk);
    ret->bits = memo_find(capture, MEMO_RULE, capture->space, address)
                    ?: rule_search(capture->space, address);
    return ret->bits == RULE_MISSING ? WALK_DEFERRED : WALK_ON;
}

INLINE u64 while_names_last(u64 key)
{
    return key ^ (u64)store.named_epoch << 48;
}

PRIMITIVE u64 walk_recall(struct walk *walk, u64 key)
{
    struct capture *capture = capture_of(walk);
    return memo_find(capture, MEMO_RUNTIME, capture->space, while_names_last(key));
}

PRIMITIVE void walk_memorise(struct walk *walk, u64 key, u64 value)
{
    memo_add(MEMO_RUNTIME, capture_of(walk)->space, while_names_last(key), value);
}

INLINE bool is_named(struct capture *capture, u64 key)
{
    u64 function = function_hash(capture->sample.scope, key);
    u32 epoch = store.named_epoch;
    if (memo_find(capture, MEMO_NAMED, epoch, function))
        return true;
    if (!store_is_named(&store, function))
        return false;
    memo_add(MEMO_NAMED, epoch, function, true);
    return true;
}

PRIMITIVE void walk_emit_named(struct walk *walk, const struct raw_frame *frame)
{
    struct capture *capture = capture_of(walk);
    u64 at = capture->sample.kernel_count + (u64)walk->frame_count * RAW_FRAME_WORDS;
    OPAQUE(at);
    if (at > SAMPLE_WORDS_MAX - RAW_FRAME_WORDS)
        return;
    *(struct raw_frame *)&capture->words[at] = *frame;
    walk->frame_count++;
}

PRIMITIVE bool walk_emit(struct walk *walk, const struct raw_frame *frame)
{
    struct capture *capture = capture_of(walk);
    walk_emit_named(walk, frame);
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
