#include "runtimes/node/positions.h"

#include <stdint.h>

#define INLINING_SHIFT 31
#define POSITION_FLAG_BITS 2
/* The first two bytecodes are the prefixes that widen operands. */
#define PREFIXES 2

struct source_position node_unpack_position(const struct node_offsets *at, u64 packed)
{
    /* Both are stored plus one. */
    return (struct source_position){
        .script_offset = (s32)((packed & INT32_MAX) >> at->position_shift) - 1,
        .inlining = (u16)(packed >> INLINING_SHIFT) - 1,
    };
}

u64 node_pack_position(const struct node_offsets *at, struct source_position position)
{
    return (((u32)position.script_offset + 1) << at->position_shift & INT32_MAX) |
           (u64)(u16)((u32)position.inlining + 1) << INLINING_SHIFT;
}

struct position_reader node_read_positions(const struct node_offsets *at, struct span table)
{
    return (struct position_reader){
        .at = at,
        .rest = table,
        .code_offset = at->positions_start_before_entry ? -1 : 0,
    };
}

bool node_next_position(struct position_reader *reader)
{
    u64 code_step, position_step;
    if (!span_take_varint(&reader->rest, &code_step) ||
        !span_take_varint(&reader->rest, &position_step))
        return false;
    /* The low bits say whether this is a statement, and whether a debugger may stop there. */
    code_step >>= reader->at->positions_have_flags ? POSITION_FLAG_BITS : 1;
    if (code_step > INT32_MAX || reader->code_offset + (s64)code_step > INT32_MAX)
        return false;
    reader->code_offset += (s32)code_step;
    reader->packed += position_step >> 1 ^ -(position_step & 1);
    return true;
}

struct baseline_reader node_read_baseline(struct span table, struct span bytecode,
                                          struct span sizes)
{
    struct baseline_reader reader = {.rest = table, .bytecode = bytecode, .sizes = sizes};
    (void)span_take_varint(&reader.rest, &reader.code_end);
    return reader;
}

bool node_next_baseline(struct baseline_reader *reader)
{
    u64 at = reader->next_bytecode_offset;
    u64 row_size = reader->sizes.size / (PREFIXES + 1);
    u8 first = span_u8(reader->bytecode, at);
    u64 prefixes = first < PREFIXES;
    u8 operation = span_u8(reader->bytecode, at + prefixes);
    u64 size = span_u8(reader->sizes, (prefixes ? first + 1 : 0) * row_size + operation);
    u64 code_size;
    if (operation >= row_size || !size || at + prefixes + size > reader->bytecode.size ||
        !span_take_varint(&reader->rest, &code_size))
        return false;
    reader->bytecode_offset = at;
    reader->next_bytecode_offset = at + prefixes + size;
    reader->code_start = reader->code_end;
    reader->code_end += code_size;
    return true;
}
