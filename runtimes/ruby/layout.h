/* Where a Ruby process keeps what its walker and names need. Freestanding. */
#pragma once

#include "native/thread_keys.h"
#include "runtimes/attachment.h"
#include "runtimes/ruby/offsets.h"

enum ruby_slot_kind {
    RUBY_SLOT_KEY,     /* a pthread key, which is `index` */
    RUBY_SLOT_STATIC,  /* `offset` from the thread pointer */
    RUBY_SLOT_DYNAMIC, /* `offset` into the thread-local block of module `index` */
};

/* Where each thread keeps its rb_thread_t. */
struct ruby_thread_slot {
    u32 kind; /* enum ruby_slot_kind */
    u32 index;
    u64 offset;
};

/* Where the VM says that it is collecting garbage, and how often it has. */
struct ruby_collector {
    u32 vm_heap;
    u32 heap_flags;
    u32 mask;        /* 0 if this build has no such flag */
    u32 heap_counts; /* of struct ruby_gc_counts, or 0 */
};

struct ruby_layout {
    struct address_range text;
    struct address_range dispatch; /* vm_exec_core */
    u64 symbol_names;              /* holds the array of each ID's name */
    u64 shapes;                    /* the list of them, in the one version that needs it */
    struct ruby_thread_slot thread;
    struct ruby_collector gc;
    struct ruby_offsets offsets;
};

/* What a frame runs: the `type` of a raw frame. */
enum ruby_frame_type {
    RUBY_OUTSIDE_METHOD,
    RUBY_METHOD,
    RUBY_C_METHOD,
    RUBY_WITHIN_METHOD,   /* a block, a rescue clause or eval's code */
    RUBY_BLOCK_AS_METHOD, /* by define_method */
    RUBY_GC,
};

/* A raw frame's position is the low half of its pc, with this bit if a JIT runs it. */
#define RUBY_COMPILED 1
