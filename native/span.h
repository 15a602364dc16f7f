/* A run of untrusted bytes. Reads past its end yield zero, NULL or an empty span. */
#pragma once

#include <string.h>

#include "native/base/types.h"

struct span {
    const u8 *bytes;
    u64 size;
};

static inline struct span span_from(struct span span, u64 offset)
{
    return offset < span.size ? (struct span){span.bytes + offset, span.size - offset}
                              : (struct span){0};
}

static inline struct span span_part(struct span span, u64 offset, u64 size)
{
    span = span_from(span, offset);
    span.size = LESSER(span.size, size);
    return span;
}

static inline bool span_read(struct span span, u64 offset, void *into, size_t size)
{
    span = span_from(span, offset);
    if (!span.bytes || span.size < size)
        return false;
    memcpy(into, span.bytes, size);
    return true;
}

static inline u64 span_number(struct span span, u64 offset, size_t size)
{
    u64 number = 0;
    (void)span_read(span, offset, &number, size);
    return number;
}

#define span_u8(span, offset) ((u8)span_number(span, offset, sizeof(u8)))
#define span_u32(span, offset) ((u32)span_number(span, offset, sizeof(u32)))
#define span_s32(span, offset) ((s32)span_number(span, offset, sizeof(s32)))
#define span_u64(span, offset) span_number(span, offset, sizeof(u64))

static inline const char *span_text(struct span span, u64 offset)
{
    span = span_from(span, offset);
    return span.size && memchr(span.bytes, 0, span.size) ? (const char *)span.bytes : NULL;
}

static inline bool span_starts_with(struct span span, const void *bytes, size_t size)
{
    return span.bytes && span.size >= size && memcmp(span.bytes, bytes, size) == 0;
}
