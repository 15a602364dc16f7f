/* A thread's pthread keys and thread-local variables, from outside the process. Freestanding. */
#pragma once

#include "native/walk.h"

enum c_library {
    LIBC_GLIBC,
    LIBC_MUSL,
};

/* Offsets from the thread pointer on x86-64. */
#define TLS_MODULE_TABLE 0x08
#define GLIBC_KEY_BLOCKS 0x510
#define GLIBC_KEYS_IN_BLOCK 32
#define MUSL_KEY_VALUES 0x80

/* The thread's value for `key`, or 0. Nothing tells us the library, so callers check the value. */
INLINE u64 thread_key_value(u64 thread_pointer, u32 key, enum c_library library)
{
    if (library == LIBC_MUSL)
        return walk_word(walk_word(thread_pointer + MUSL_KEY_VALUES) + key * WORD_BYTES);
    u64 block =
        walk_word(thread_pointer + GLIBC_KEY_BLOCKS + key / GLIBC_KEYS_IN_BLOCK * WORD_BYTES);
    /* Each entry is a sequence number and the value. */
    return walk_word(block + (key % GLIBC_KEYS_IN_BLOCK * 2 + 1) * WORD_BYTES);
}

/* Where each thread has a thread-local variable. accessor_thread_local() finds this out. */
struct thread_local_place {
    u64 module; /* whose block `offset` is in, or 0 if it is from the thread pointer */
    s64 offset;
};

/* The thread's value of a word. It is rubbish if the thread has never used the module's block. */
INLINE u64 thread_local_value(u64 thread_pointer, const struct thread_local_place *place,
                              enum c_library library)
{
    u64 block = thread_pointer;
    if (place->module)
        block = walk_word(walk_word(thread_pointer + TLS_MODULE_TABLE) +
                          place->module * (library == LIBC_MUSL ? 1 : 2) * WORD_BYTES);
    return walk_word(block + (u64)place->offset);
}
