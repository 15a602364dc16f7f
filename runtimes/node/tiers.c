/*
 * Bytecode has a table of source positions. Baseline code maps to that bytecode. Optimised code has
 * a table of its own, whose positions may lie in an inlined function; its deoptimisation data says
 * which, and from what position that was called.
 */
#include "runtimes/node/tiers.h"

#include "runtimes/node/arrays.h"
#include "runtimes/node/exits.h"
#include "runtimes/node/functions.h"
#include "runtimes/node/positions.h"

#define HOLDERS_MAX 3
#define INLINING_BYTES 16
#define OPERAND_WIDTHS 3
#define RECENT_FUNCTIONS 16

u64 node_optimised_function(const struct target *target, u64 code)
{
    const struct node_layout *layout = target->layout;
    u64 data = node_field(code, layout->offsets.code_deopt_data);
    if (node_length_of(data) <= layout->offsets.deopt_inlinings ||
        node_type_of(data) == layout->types.bytecode)
        return 0;
    u64 shared = node_element_of(data, layout->offsets.deopt_shared);
    for (u32 i = 0; i < 2; i++, shared = node_field(shared, WORD_BYTES)) /* it may be wrapped */
        if (node_type_of(shared) == layout->types.shared)
            return shared;
    return 0;
}

static u64 bytecode_of(const struct target *target, u64 shared)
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

struct function_site {
    u64 shared;
    struct node_script script;
    struct site site; /* at its first line */
};

static bool site_in(const struct target *target, u64 shared, struct sites *sites,
                    struct function_site *ret)
{
    const struct node_function *function = node_function_of(target, shared);
    if (!function)
        return false;
    const char *file = function->text + strlen(function->text) + 1;
    *ret = (struct function_site){shared, function->script,
                                  node_site_named(sites, function->text, file)};
    ret->site.line = ret->site.first_line = function->first_line;
    return true;
}

bool node_add_function(const struct target *target, u64 shared, struct sites *sites)
{
    struct function_site function;
    return site_in(target, shared, sites, &function) && node_sites_add(sites, function.site);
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
    node_read_table(target, node_field(bytecode, at->bytecode_positions), &ret->table);
    ret->next = node_read_positions(at, node_span_of(&ret->table));
    ret->has_next = node_next_position(&ret->next);
    struct function_site function;
    if (!bytecode || !site_in(target, shared, sites, &function) ||
        !node_lines_of(target, shared, &function.script, &ret->lines))
        return false;
    ret->site = function.site;
    return node_sites_add(sites, ret->site);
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
    CLEANUP(bytecode_lines_done) struct bytecode_lines lines = {};
    sites->tier = TIER_INTERPRETED;
    if (!begin_bytecode(target, shared, bytecode_of(target, shared), sites, &lines))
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
    CLEANUP(bytecode_lines_done) struct bytecode_lines lines = {};
    CLEANUP(buffer_done) struct buffer table = {}, body = {}, sizes = {};
    u64 bytecode = bytecode_of(target, shared);
    sites->tier = TIER_BASELINE;
    node_read_table(target, node_field(part.code, layout->offsets.code_positions), &table);
    if (!begin_bytecode(target, shared, bytecode, sites, &lines) ||
        !node_read_body(target, bytecode, layout->offsets.bytecode_body, &body) ||
        !memory_append(&target->memory, &sizes, (u64)layout->bytecode_count * OPERAND_WIDTHS,
                       layout->bytecode_sizes))
        return false;

    struct baseline_reader reader =
        node_read_baseline(node_span_of(&table), node_span_of(&body), node_span_of(&sizes));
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
    /* Neighbouring sites lie in the same few functions. */
    struct function_site recent[RECENT_FUNCTIONS];
    u32 recent_count;
};

static void optimised_done(struct optimised *code)
{
    buffer_done(&code->inlinings);
}

static struct function_site *recent_function(struct optimised *code, u64 shared,
                                             struct sites *sites)
{
    for (u32 i = 0; i < LESSER(code->recent_count, RECENT_FUNCTIONS); i++)
        if (code->recent[i].shared == shared)
            return &code->recent[i];
    struct function_site *function = &code->recent[code->recent_count % RECENT_FUNCTIONS];
    if (!site_in(code->target, shared, sites, function))
        return nullptr;
    code->recent_count++;
    return function;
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
                span_from(node_span_of(&code->inlinings), (u64)position.inlining * INLINING_BYTES);
            if (inlining.size < INLINING_BYTES)
                return false;
            packed = span_u64(inlining, 0);
            s32 literal = span_s32(inlining, WORD_BYTES);
            shared = literal < 0 ? shared : node_element_of(code->literals, (u64)literal);
        }
        struct function_site *function = recent_function(code, shared, sites);
        struct script_lines lines;
        if (!function || !node_lines_of(code->target, shared, &function->script, &lines))
            return false;
        struct site site = function->site;
        site.from = (u32)from;
        site.line = node_line_at(&lines, position.script_offset) ?: site.line;
        site.inlined = inlined;
        if (!node_sites_add(sites, site))
            return false;
        if (!inlined)
            return true;
    }
    return false;
}

/* The innermost function that both positions lie in. Callers are numbered before their callees. */
static u64 in_common(const struct optimised *code, u64 before, u64 after)
{
    for (u32 i = 0; i < 2 * FRAME_INLINED_MAX; i++) {
        s32 first = node_unpack_position(code->at, before).inlining;
        s32 second = node_unpack_position(code->at, after).inlining;
        if (first == second)
            return before ?: after;
        u64 call =
            span_u64(node_span_of(&code->inlinings), (u64)GREATER(first, second) * INLINING_BYTES);
        *(first > second ? &before : &after) = call;
    }
    return 0;
}

/* With no table, what lies between two known points counts for the function that holds both. */
static bool add_between_points(struct optimised *code, struct code_part part, struct sites *sites)
{
    CLEANUP(node_known_points_done) struct known_points points = {};
    node_find_known_points(code->target, part, &points);
    u64 from = 0, before = 0;
    ARRAY_FOREACH(point, points.list) {
        if (point->code_offset >= part.offset + from) {
            u64 to = point->code_offset - part.offset;
            if (!add_chain(code, in_common(code, before, point->packed), from, sites))
                return false;
            if (to >= part.size)
                return true;
            if (!add_chain(code, point->packed, to, sites))
                return false;
            from = to + 1;
        }
        before = point->packed;
    }
    return add_chain(code, in_common(code, before, 0), from, sites);
}

bool node_add_optimised(const struct target *target, u64 shared, struct code_part part,
                        struct sites *sites)
{
    const struct node_offsets *at = &((const struct node_layout *)target->layout)->offsets;
    u64 data = node_field(part.code, at->code_deopt_data);
    CLEANUP(buffer_done) struct buffer table = {};
    CLEANUP(optimised_done)
    struct optimised code = {
        .target = target,
        .at = at,
        .shared = shared,
        .literals = node_element_of(data, at->deopt_literals),
    };
    sites->tier = TIER_OPTIMISED;
    node_read_table(target, node_element_of(data, at->deopt_inlinings), &code.inlinings);
    node_read_table(target, node_field(part.code, at->code_positions), &table);
    if (table.count == 0)
        return add_between_points(&code, part, sites);

    /* A position is added once it is known where the next begins. 0 is no place in particular. */
    struct position_reader reader = node_read_positions(at, node_span_of(&table));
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
