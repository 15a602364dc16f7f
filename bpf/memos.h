/*
 * A cache of what is dear to work out again: unwind rules, above all. A sample runs on cold caches,
 * and a thread's outer frames are mostly those of its last sample. So the memos of a kind lie in
 * the order in which they were made, and the one after the last hit is tried before the index.
 */
#pragma once

#include "bpf/state.h"

#define MEMOS_MAX 8192
#define MEMO_INDEX_SLOTS 16384

/* `check` is the hash xor the value, so a memo that two CPUs tore is just a miss. */
struct memo {
    u64 check;
    u64 value;
};

static struct memo memos[MEMO_KIND_COUNT][MEMOS_MAX] __attribute__((aligned(64)));
static u16 memo_index[MEMO_INDEX_SLOTS];
/* Were it static, clang would split it up, and Linux 5.10 would refuse its BTF. */
u32 memo_heads[MEMO_KIND_COUNT];

INLINE u64 memo_hash(enum memo_kind kind, u32 scope, u64 key)
{
    return hash_mix((u64)scope << 2 | kind, key);
}

INLINE u64 memo_at(enum memo_kind kind, u64 at, u64 hash)
{
    OPAQUE(at);
    const volatile struct memo *memo = &memos[kind][at % MEMOS_MAX];
    u64 value = memo->value;
    return (memo->check ^ value) == hash ? value : 0;
}

/* The value, or 0. */
INLINE u64 memo_find(struct capture *capture, enum memo_kind kind, u32 scope, u64 key)
{
    u64 hash = memo_hash(kind, scope, key);
    u32 at = capture->next_memos[kind];
    u64 value = memo_at(kind, at, hash);
    if (!value) {
        at = memo_index[index_set(hash, MEMO_INDEX_SLOTS)];
        value = memo_at(kind, at, hash);
    }
    if (value)
        capture->next_memos[kind] = at + 1;
    return value;
}

INLINE void memo_add(enum memo_kind kind, u32 scope, u64 key, u64 value)
{
    u64 hash = memo_hash(kind, scope, key);
    u32 at = memo_heads[kind]++ % MEMOS_MAX;
    memos[kind][at] = (struct memo){.check = hash ^ value, .value = value};
    memo_index[index_set(hash, MEMO_INDEX_SLOTS)] = (u16)at;
}
