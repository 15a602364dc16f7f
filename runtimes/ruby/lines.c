/*
 * Ruby has an entry for each run of instructions. Up to 2.5 the entry says where the run starts.
 * Later versions keep that in an index, which gives for each position how many runs start up to it.
 */
#include "runtimes/ruby/lines.h"

#include "runtimes/ruby/layout.h"

/* Longer code has no lines past these. */
#define ENTRIES_MAX (FUNCTION_BYTES_MAX / 2 / sizeof(struct ruby_line))
#define POSITIONS_MAX MIB

/* The index opens with counts of 7 bits, nine to a word. Then come blocks, with a bit for each. */
#define COUNTED_POSITIONS 54
#define COUNTS_IN_WORD 9
#define COUNT_BITS 7
#define COUNTS_BYTES (COUNTED_POSITIONS / COUNTS_IN_WORD * WORD_BYTES)
#define BLOCK_POSITIONS 512
#define BLOCK_HEADER_BYTES 16
#define BLOCK_BYTES (BLOCK_HEADER_BYTES + BLOCK_POSITIONS / 8)

static u64 index_size(u64 positions)
{
    if (positions < COUNTED_POSITIONS)
        return (positions + COUNTS_IN_WORD - 1) / COUNTS_IN_WORD * WORD_BYTES;
    return COUNTS_BYTES +
           (positions - COUNTED_POSITIONS + BLOCK_POSITIONS - 1) / BLOCK_POSITIONS * BLOCK_BYTES;
}

static bool starts_run(struct span index, u64 position, u64 runs_before)
{
    if (position < COUNTED_POSITIONS) {
        u64 counts = span_u64(index, position / COUNTS_IN_WORD * WORD_BYTES);
        return (counts >> position % COUNTS_IN_WORD * COUNT_BITS & 0x7f) > runs_before;
    }
    u64 bit = (position - COUNTED_POSITIONS) % BLOCK_POSITIONS;
    u64 block = COUNTS_BYTES + (position - COUNTED_POSITIONS) / BLOCK_POSITIONS * BLOCK_BYTES;
    return span_u8(index, block + BLOCK_HEADER_BYTES + bit / 8) >> bit % 8 & 1;
}

bool ruby_append_lines(const struct target *target, u64 body, u32 code_size, struct buffer *to)
{
    const struct ruby_offsets *at = &((const struct ruby_layout *)target->layout)->offsets;
    const struct process_memory *memory = &target->memory;
    u64 count = (u32)memory_word(memory, body + at->body_line_count);
    u64 positions = LESSER(code_size, POSITIONS_MAX);
    CLEANUP(buffer_done) struct buffer table = {};
    CLEANUP(buffer_done) struct buffer index = {};
    count = LESSER(count, ENTRIES_MAX);
    if (count == 0)
        return true;
    bool is_indexed = at->body_line_index && count > 1;
    if (!memory_append(memory, &table, count * at->line_size,
                       memory_word(memory, body + at->body_lines)) ||
        (is_indexed && !memory_append(memory, &index, index_size(positions),
                                      memory_word(memory, body + at->body_line_index))))
        return false;

    struct span entries = {table.items, table.count};
    struct ruby_line last = {};
    for (u32 run = 0, position = 0; run < count; run++, position++) {
        while (is_indexed && position < positions &&
               !starts_run((struct span){index.items, index.count}, position, run))
            position++;
        u64 entry = (u64)run * at->line_size;
        struct ruby_line next = {position, span_u32(entries, entry)};
        if (!at->body_line_index)
            (void)span_read(entries, entry, &next, sizeof(next));
        if (next.line != last.line)
            buffer_append(to, &next, sizeof(next));
        last = next;
    }
    return true;
}

u32 ruby_line_at(struct span lines, u32 position)
{
    u32 line = 0;
    struct ruby_line next;
    for (u64 at = 0; span_read(lines, at, &next, sizeof(next)) && next.position <= position;
         at += sizeof(next))
        line = next.line;
    /* eval takes any number for its first line. */
    return (s32)line < 0 ? 0 : line;
}
