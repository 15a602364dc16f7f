/*
 * Says for how long what was read of a method stays true. Freestanding.
 *
 * Only a major collection frees or moves an old object. So between two of those, in one process,
 * the addresses of an old method entry and old code stand for one function, and a memo spares the
 * reads that would prove it. A major collection is counted as it starts, but marks and sweeps bit
 * by bit; it is surely over once a minor one has followed.
 */
#pragma once

#include "runtimes/ruby/keys.h"

/* Changes with each major collection. 0 while one may be under way, or if that cannot be told. */
ROUTINE u32 ruby_epoch(u64 vm)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct ruby_layout *layout = walk_layout(walk);
    const struct ruby_gc_counts *counts = (const void *)walk->scratch;
    if (!layout->offsets.old_flags || !layout->gc.heap_counts ||
        !walk_read_scratch(walk, sizeof(*counts),
                           walk_word(vm + layout->gc.vm_heap) + layout->gc.heap_counts) ||
        counts->minor + counts->major != counts->all)
        return 0;
    u64 key = hash_mix(walk->cursor.process, counts->major);
    u64 minor_at_first = walk_recall(walk, key);
    if (!minor_at_first)
        walk_memorise(walk, key, counts->minor + 1);
    return minor_at_first && counts->minor >= minor_at_first ? (u32)counts->major + 1 : 0;
}

INLINE bool ruby_is_old(const struct walk *walk, u64 object)
{
    u64 flags = ruby_offsets(walk)->old_flags;
    return (walk_word(object) & flags) == flags;
}
