/*
 * Optimised code ends in a row of exits, one for each check and call at which it can be
 * deoptimised. Its relocation records give each exit's source position. A check jumps to its exit,
 * and the table of safepoints leads from a call to its exit.
 */
#include "runtimes/node/exits.h"

#include "runtimes/node/arrays.h"
#include "runtimes/node/positions.h"
#include "runtimes/node/x86_64.h"

#define EXITS_MAX 65536
#define CHECKS_WITHIN (2 * KIB)
#define SAFEPOINTS_HEADER 16

/*
 * Records run backwards: a tag, a step in the code, and data. An exit has four in a row, whose tags
 * count up: the script offset, the inlining, a reason of one byte, and the exit's number.
 */
#define RECORDS_BYTES 21
#define RECORD_NUMBER 0
#define RECORD_REASON 6
#define RECORD_INLINING 9
#define RECORD_OFFSET 15
#define TAG_STEP 4

struct exits {
    u64 start;
    u64 count;
    u64 *positions; /* 0 where it is not known */
};

void node_known_points_done(struct known_points *points)
{
    ARRAY_FREE(points->list);
}

/* Whether the record below `above` has this tag, and is for the same instruction. */
static bool has_record(struct span records, u64 above, u32 tag)
{
    return span_u8(records, above - 1) == tag && span_u8(records, above - 2) == 0;
}

static u32 record_data(struct span records, u64 at)
{
    return __builtin_bswap32(span_u32(records, at));
}

static void read_positions(const struct node_offsets *at, struct span rest, struct exits *exits)
{
    for (; rest.size >= RECORDS_BYTES; rest = span_from(rest, 1)) {
        u32 tag = span_u8(rest, RECORDS_BYTES - 1);
        if (!has_record(rest, RECORD_OFFSET, tag + TAG_STEP) ||
            !has_record(rest, RECORD_INLINING, tag + 2 * TAG_STEP) ||
            !has_record(rest, RECORD_REASON, tag + 3 * TAG_STEP))
            continue;
        u32 number = record_data(rest, RECORD_NUMBER);
        struct source_position position = {(s32)record_data(rest, RECORD_OFFSET),
                                           (s32)record_data(rest, RECORD_INLINING)};
        if (number < exits->count)
            exits->positions[number] = node_pack_position(at, position);
    }
}

static void add_point(const struct exits *exits, u64 number, u64 end, struct known_points *points)
{
    if (number < exits->count && exits->positions[number] && end > 0)
        ARRAY_PUSH(points->list, (struct known_point){end - 1, exits->positions[number]});
}

static void add_checks(const struct target *target, struct code_part part,
                       const struct exits *exits, struct known_points *points)
{
    CLEANUP(buffer_done) struct buffer bytes = {};
    u64 from = part.offset - LESSER(part.offset, CHECKS_WITHIN);
    u64 to = LESSER(part.offset + part.size + CHECKS_WITHIN, exits->start);
    if (from >= to || !memory_append(&target->memory, &bytes, to - from, part.start + from))
        return;
    struct span code = node_span_of(&bytes);
    for (u64 end = NODE_BRANCH_BYTES; end <= code.size; end++) {
        u64 distance = from + end + span_u32(code, end - sizeof(u32)) - exits->start;
        if (node_is_branch(span_u32(code, end - NODE_BRANCH_BYTES)) &&
            !(distance % NODE_EXIT_BYTES))
            add_point(exits, distance / NODE_EXIT_BYTES, from + end, points);
    }
}

static u64 low_bytes(struct span bytes, u64 at, u64 count)
{
    u64 value = 0;
    while (count-- > 0)
        value = value << 8 | span_u8(bytes, at + count);
    return value;
}

/* An entry: the return address, its exit's number plus one, the exit, a byte, and registers. */
static void add_calls(const struct target *target, struct code_part part, const struct exits *exits,
                      struct known_points *points)
{
    const struct node_offsets *at = &((const struct node_layout *)target->layout)->offsets;
    u64 table = part.start + (u32)node_field(part.code, at->code_size);
    u64 header = walk_word(table + at->safepoint_count);
    u64 count = (u32)header, form = header >> 32;
    u64 registers = form >> 1 & 7, address = form >> 4 & 7, number = form >> 7 & 7;
    u64 stride = 2 * address + number + 1 + registers;
    CLEANUP(buffer_done) struct buffer bytes = {};
    if (!(form & 1) || count > EXITS_MAX ||
        !memory_append(&target->memory, &bytes, count * stride, table + SAFEPOINTS_HEADER))
        return;
    struct span entries = node_span_of(&bytes);
    for (u64 entry = 0; entry < entries.size; entry += stride)
        add_point(exits, low_bytes(entries, entry + address, number) - 1,
                  low_bytes(entries, entry, address), points);
}

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const struct known_point *)a)->code_offset,
                   ((const struct known_point *)b)->code_offset);
}

void node_find_known_points(const struct target *target, struct code_part part,
                            struct known_points *ret)
{
    const struct node_offsets *at = &((const struct node_layout *)target->layout)->offsets;
    if (!at->code_size)
        return;
    CLEANUP(buffer_done) struct buffer records = {};
    u64 stream = part.start - at->code_header + 1;
    node_read_table(target, node_field(stream, NODE_STREAM_RELOCATIONS), &records);
    u64 data = node_field(part.code, at->code_deopt_data);
    struct exits exits = {
        .start = (u32)node_integer(node_element_of(data, at->deopt_inlinings + 1UL)),
        .count = LESSER(records.count / RECORDS_BYTES, EXITS_MAX),
    };
    AUTO_FREE u64 *positions = exits.positions = allocate(exits.count * sizeof(*positions));
    read_positions(at, node_span_of(&records), &exits);
    add_checks(target, part, &exits, ret);
    add_calls(target, part, &exits, ret);
    if (ret->list.count > 0)
        qsort(ret->list.items, ret->list.count, sizeof(struct known_point), compare_points);
}
