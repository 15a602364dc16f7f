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
                              : (struct span){};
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

/* Takes a number in LEB128 off the front. False if it is cut short, or too long. */
static inline bool span_take_varint(struct span *rest, u64 *ret)
{
    u64 number = 0;
    for (u32 shift = 0; rest->size > 0 && shift < 64; shift += 7) {
        u8 byte = rest->bytes[0];
        *rest = span_from(*rest, 1);
        number |= (u64)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) {
            *ret = number;
            return true;
        }
    }
    return false;
}

static inline bool span_take_signed_varint(struct span *rest, s64 *ret)
{
    u64 size = rest->size, number;
    if (!span_take_varint(rest, &number))
        return false;
    u64 unused_bits = 64 - LESSER((size - rest->size) * 7, 64);
    *ret = (s64)(number << unused_bits) >> unused_bits;
    return true;
}

static inline const char *span_text(struct span span, u64 offset)
{
    span = span_from(span, offset);
    return span.size && memchr(span.bytes, 0, span.size) ? (const char *)span.bytes : nullptr;
}

static inline bool span_starts_with(struct span span, const void *bytes, size_t size)
{
    return span.bytes && span.size >= size && memcmp(span.bytes, bytes, size) == 0;
}
