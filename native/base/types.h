/* Integer types and small macros. Freestanding, so the BPF program shares them. */
#pragma once

#include <stddef.h>

typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef __INT8_TYPE__ s8;
typedef __INT16_TYPE__ s16;
typedef __INT32_TYPE__ s32;
typedef __INT64_TYPE__ s64;

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort() and bsearch(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

#define KIB 1024UL
#define MIB (1024 * KIB)

#define INLINE static inline __attribute__((always_inline))
#define UNUSED [[maybe_unused]]
#define PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Folds one more word into a hash. Either may be a plain address or number: they do not cancel. */
INLINE u64 hash_mix(u64 hash, u64 word)
{
    hash = (hash * 0xd6e8feb86659fd93 ^ word ^ (word >> 32)) * 0x9e3779b97f4a7c15;
    return (hash ^ (hash >> 29)) * 0xbf58476d1ce4e5b9 + (hash >> 32);
}
