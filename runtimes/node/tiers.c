/*
 * Bytecode has a table of source positions. Baseline code maps to that bytecode. Optimised code has
 * a table of its own, whose positions may lie in an inlined function; its deoptimisation data says
 * which, and from what position that was called.
 */
#include "runtimes/node/tiers.h"

#include "runtimes/node/functions.h"
#include "runtimes/node/positions.h"

#define TABLE_BYTES_MAX (4 * MIB)
#define HOLDERS_MAX 3
#define INLINING_BYTES 16
#define WEAK_BIT 2UL
#define OPERAND_WIDTHS 3

static struct span span_of(const struct buffer *buffer)
{
    return (struct span){buffer->items, buffer->count};
}

static u64 length_of(u64 array)
{
    return (u32)node_integer(node_field(array, NODE_ARRAY_LENGTH));
}

static u64 element_of(u64 array, u64 index)
{
    return node_field(array, NODE_ARRAY_BODY + index * WORD_BYTES) & ~WEAK_BIT;
}

static bool read_body(const struct target *target, u64 array, u64 body, struct buffer *ret)
{
    u64 length = length_of(array);
    return length <= TABLE_BYTES_MAX &&
           memory_append(&target->memory, ret, length, array - 1 + body);
}

/* Leaves `ret` empty if there is no table. Older versions wrap it once an error has been thrown. */
static void read_table(const struct target *target, u64 table, struct buffer *ret)
{
    const struct node_types *types = &((const struct node_layout *)target->layout)->types;
    for (u32 i = 0; i < 2; i++, table = node_field(table, WORD_BYTES)) {
        u16 type = node_type_of(table);
        if (type == types->bytes || type == types->trusted_bytes) {
            (void)read_body(target, table, NODE_ARRAY_BODY, ret);
            return;
        }
    }
}

u64 node_optimised_function(const struct target *target, u64 code)
{
    const struct node_layout *layout = target->layout;
    u64 data = node_field(code, layout->offsets.code_deopt_data);
    if (length_of(data) <= layout->offsets.deopt_inlinings ||
        node_type_of(data) == layout->types.bytecode)
        return 0;
    u64 shared = element_of(data, layout->offsets.deopt_shared);
    for (u32 i = 0; i < 2; i++, shared = node_field(shared, WORD_BYTES)) /* it may be wrapped */
        if (node_type_of(shared) == layout->types.shared)
            return shared;
    return 0;
}

u64 node_bytecode_of(const struct target *target, u64 shared)
{
    const struct node_layout *layout = target->layout;
    u64 data = node_field(shared, layout->offsets.shared_data);
    for (u32 i = 0; i < HOLDERS_MAX; i++) {
        u16 type = node_type_of(data);
        if (type == layout->types.bytecode)
            return data;
        if (type == layout->types.code)
            data = node_field(data, layout->offsets.code_deopt_data);
        else if (type == layout->types.baseline_data)
            data = node_field(data, 2 * WORD_BYTES);
        else if (type == layout->types.interpreter_data)
            data = node_field(data, WORD_BYTES);
    }
    return 0;
}

bool node_is_baseline_of(const struct target *target, u64 shared, u64 code)
{
    const struct node_layout *layout = target->layout;
    u64 data = node_field(shared, layout->offsets.shared_data);
    if (node_type_of(data) == layout->types.baseline_data)
        data = node_field(data, WORD_BYTES);
    return code && data == code;
}

/* A site in the function, at its first line. */
static bool site_in(const struct target *target, u64 shared, struct sites *sites, struct site *ret,
                    struct script_lines *ret_lines)
{
    const struct node_function *function = node_function_of(target, shared);
    if (!function)
        return false;
    *ret = node_site_named(sites, function->text, function->text + strlen(function->text) + 1);
    ret->line = ret->first_line = function->first_line;
    if (ret_lines)
        *ret_lines = node_lines_of(target, function->script);
    return true;
}

bool node_add_function(const struct target *target, u64 shared, struct sites *sites)
{
    struct site site;
    return site_in(target, shared, sites, &site, NULL) && node_sites_add(sites, site);
}

/* A function's lines, read by rising bytecode offset. */
struct bytecode_lines {
    struct buffer table;
    struct position_reader next;
    bool has_next;
    struct script_lines lines;
    struct site site;
};

static void bytecode_lines_done(struct bytecode_lines *lines)
{
    buffer_done(&lines->table);
}

static bool begin_bytecode(const struct target *target, u64 shared, u64 bytecode,
                           struct sites *sites, struct bytecode_lines *ret)
{
    const struct node_offsets *at = &((const struct node_layout *)target->layout)->offsets;
    read_table(target, node_field(bytecode, at->bytecode_positions), &ret->table);
    ret->next = node_read_positions(at, span_of(&ret->table));
    ret->has_next = node_next_position(&ret->next);
    return bytecode && site_in(target, shared, sites, &ret->site, &ret->lines) &&
           node_sites_add(sites, ret->site);
}

/* Gives the positions from `from` on the line of this bytecode. */
static bool add_bytecode(struct bytecode_lines *lines, s64 bytecode_offset, u64 from,
                         struct sites *sites)
{
    s32 script_offset = NODE_NO_OFFSET;
    for (; lines->has_next && lines->next.code_offset <= bytecode_offset;
         lines->has_next = node_next_position(&lines->next))
        script_offset = node_unpack_position(lines->next.at, lines->next.packed).script_offset;
    u32 line = node_line_at(&lines->lines, script_offset);
    if (!line || line == lines->site.line)
        return true;
    lines->site.line = line;
    lines->site.from = (u32)from;
    return node_sites_add(sites, lines->site);
}

bool node_add_interpreted(const struct target *target, u64 shared, struct sites *sites)
{
    CLEANUP(bytecode_lines_done) struct bytecode_lines lines = {0};
    sites->tier = TIER_INTERPRETED;
    if (!begin_bytecode(target, shared, node_bytecode_of(target, shared), sites, &lines))
        return false;
    s64 first = lines.next.at->bytecode_body - 1;
    while (lines.has_next)
        if (!add_bytecode(&lines, lines.next.code_offset, (u64)(lines.next.code_offset + first),
                          sites))
            return false;
    return true;
}

bool node_add_baseline(const struct target *target, u64 shared, struct code_part part,
                       struct sites *sites)
{
    const struct node_layout *layout = target->layout;
    CLEANUP(bytecode_lines_done) struct bytecode_lines lines = {0};
    CLEANUP(buffer_done) struct buffer table = {0}, body = {0}, sizes = {0};
    u64 bytecode = node_bytecode_of(target, shared);
    sites->tier = TIER_BASELINE;
    read_table(target, node_field(part.code, layout->offsets.code_positions), &table);
    if (!begin_bytecode(target, shared, bytecode, sites, &lines) ||
        !read_body(target, bytecode, layout->offsets.bytecode_body, &body) ||
        !memory_append(&target->memory, &sizes, (u64)layout->bytecode_count * OPERAND_WIDTHS,
                       layout->bytecode_sizes))
        return false;

    struct baseline_reader reader =
        node_read_baseline(span_of(&table), span_of(&body), span_of(&sizes));
    while (node_next_baseline(&reader) && reader.code_start < part.offset + part.size)
        if (reader.code_end > part.offset &&
            !add_bytecode(&lines, (s64)reader.bytecode_offset,
                          GREATER(reader.code_start, part.offset) - part.offset, sites))
            return false;
    return true;
}

struct optimised {
    const struct target *target;
    const struct node_offsets *at;
    u64 shared;
    u64 literals;
    struct buffer inlinings;
    /* The function of the site before, which is most often this one's too. */
    u64 last_shared;
    struct site last_site;
    struct script_lines last_lines;
};

static void optimised_done(struct optimised *code)
{
    buffer_done(&code->inlinings);
}

/* Adds the function at this position, and each that it is inlined into. */
static bool add_chain(struct optimised *code, u64 packed, u64 from, struct sites *sites)
{
    for (u32 depth = 0; depth < FRAME_INLINED_MAX; depth++) {
        struct source_position position = node_unpack_position(code->at, packed);
        bool inlined = position.inlining != NODE_NOT_INLINED;
        u64 shared = code->shared;
        if (inlined) {
            struct span inlining =
                span_from(span_of(&code->inlinings), (u64)position.inlining * INLINING_BYTES);
            if (inlining.size < INLINING_BYTES)
                return false;
            packed = span_u64(inlining, 0);
            s32 literal = span_s32(inlining, WORD_BYTES);
            shared = literal < 0 ? shared : element_of(code->literals, (u64)literal);
        }
        if (shared != code->last_shared &&
            !site_in(code->target, shared, sites, &code->last_site, &code->last_lines))
            return false;
        code->last_shared = shared;
        struct site site = code->last_site;
        site.from = (u32)from;
        site.line = node_line_at(&code->last_lines, position.script_offset) ?: site.line;
        site.inlined = inlined;
        if (!node_sites_add(sites, site))
            return false;
        if (!inlined)
            return true;
    }
    return false;
}

bool node_add_optimised(const struct target *target, u64 shared, struct code_part part,
                        struct sites *sites)
{
    const struct node_offsets *at = &((const struct node_layout *)target->layout)->offsets;
    u64 data = node_field(part.code, at->code_deopt_data);
    CLEANUP(buffer_done) struct buffer table = {0};
    CLEANUP(optimised_done)
    struct optimised code = {
        .target = target,
        .at = at,
        .shared = shared,
        .literals = element_of(data, at->deopt_literals),
    };
    sites->tier = TIER_OPTIMISED;
    read_table(target, element_of(data, at->deopt_inlinings), &code.inlinings);
    read_table(target, node_field(part.code, at->code_positions), &table);

    /* Each position is added once it is known where the next begins. 0 is no place in particular.
     */
    struct position_reader reader = node_read_positions(at, span_of(&table));
    u64 packed = 0;
    for (u64 from = part.offset; from < part.offset + part.size; packed = reader.packed) {
        if (!node_next_position(&reader)) {
            /* The last entry runs on over the exits to which deoptimised frames return. */
            bool inlined = node_unpack_position(at, packed).inlining != NODE_NOT_INLINED;
            return add_chain(&code, inlined ? 0 : packed, from - part.offset, sites);
        }
        if (reader.code_offset <= (s64)from)
            continue;
        if (!add_chain(&code, packed, from - part.offset, sites))
            return false;
        from = (u64)reader.code_offset;
    }
    return true;
}
