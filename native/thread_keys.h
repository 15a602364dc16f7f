/* pthread_getspecific(), from outside the process. Freestanding. */
#pragma once

#include "native/walk.h"

enum c_library {
    LIBC_GLIBC,
    LIBC_MUSL,
};

/* Offsets from the thread pointer on x86-64. */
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
