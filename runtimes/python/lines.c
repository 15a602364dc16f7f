#include "runtimes/python/lines.h"

#include "runtimes/python/layout.h"

/* Up to 3.9: pairs of the bytes to the next line's start, and the lines to it. */
static u32 line_by_starts(struct span table, bool is_signed, u32 line, u32 position)
{
    for (u64 at = 0, start = 0; at + 1 < table.size; at += 2) {
        start += table.bytes[at];
        if (start > position)
            break;
        line += is_signed ? (u32)(s8)table.bytes[at + 1] : table.bytes[at + 1];
    }
    return line;
}

/* 3.10: pairs of a range's bytes, and its line less the last one's. */
static u32 line_by_ranges(struct span table, u32 line, u32 position)
{
    const s8 no_line = -128;
    for (u64 at = 0, end = 0; at + 1 < table.size; at += 2) {
        s8 step = (s8)table.bytes[at + 1];
        line += step == no_line ? 0 : (u32)step;
        end += table.bytes[at];
        if (position < end)
            return step == no_line ? 0 : line;
    }
    return 0;
}

static s32 signed_varint(struct span bytes)
{
    u32 value = 0;
    for (u32 i = 0; i < 5; i++) {
        value |= (u32)(span_u8(bytes, i) & 63) << i * 6;
        if (!(span_u8(bytes, i) & 64))
            break;
    }
    return value & 1 ? -(s32)(value >> 1) : (s32)(value >> 1);
}

/* From 3.11: each entry starts with the only byte in it that has the top bit set. */
static u32 line_by_locations(struct span table, u32 line, u32 position)
{
    enum {
        ONE_LINE = 10,
        NO_COLUMNS = 13,
        NO_LOCATION = 15
    };
    for (u64 at = 0, end = 0; at < table.size; at++) {
        u8 head = table.bytes[at];
        if (!(head & 0x80))
            continue;
        u32 form = head >> 3 & 15;
        if (form >= ONE_LINE && form != NO_LOCATION)
            line +=
                form < NO_COLUMNS ? form - ONE_LINE : (u32)signed_varint(span_from(table, at + 1));
        end += 2UL * ((head & 7) + 1);
        if (position < end)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

u32 python_line_at(u32 version, struct span table, u32 first_line, u32 position)
{
    /* A frame that has not started is before its first instruction. */
    if ((s32)position < 0)
        return first_line;
    if (version >= PYTHON_VERSION(3, 11))
        return line_by_locations(table, first_line, position);
    if (version == PYTHON_VERSION(3, 10))
        return line_by_ranges(table, first_line, position);
    return line_by_starts(table, version >= PYTHON_VERSION(3, 6), first_line, position);
}
