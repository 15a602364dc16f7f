/* Names V8's frames: works out what each one's code is, and keeps the sites in that code. */
#include "runtimes/node/names.h"

#include "runtimes/node/builtins.h"
#include "runtimes/node/functions.h"
#include "runtimes/node/tiers.h"
#include "runtimes/node/x86_64.h"

#define CODE_BYTES_MAX (2 * MIB)
#define REGEXP_DATA 24
#define REGEXP_DATA_WORDS 12

static u64 code_object(const struct node_layout *layout, u64 start)
{
    u64 object = start - layout->offsets.code_header + 1;
    return layout->offsets.code_is_split ? node_field(object, NODE_STREAM_CODE) : object;
}

/* The line of generated code around `pc`. */
static struct code_part part_around(const struct node_layout *layout, u64 pc, u32 *ret_skipped)
{
    u64 start = 0;
    for (u64 back = 0; !start && back < CODE_BYTES_MAX; back += NODE_SEARCH_BYTES / 2)
        start = node_code_start(pc - back);
    u64 line = pc & ~(NODE_LINE_BYTES - 1);
    *ret_skipped = (u32)(GREATER(line, start) - line);
    return (struct code_part){
        .code = start ? code_object(layout, start) : 0,
        .start = start,
        .offset = GREATER(line, start) - start,
        .size = NODE_LINE_BYTES,
    };
}

static bool add_by_tier(const struct target *target, const struct raw_frame *frame,
                        struct sites *sites)
{
    u64 shared = frame->address;
    u32 skipped = 0;
    struct code_part part = {};
    if (frame->extra)
        part = part_around(target->layout, frame->extra, &skipped);

    /* After OSR, optimised code runs on a frame that still looks like the interpreter's. */
    bool added;
    if (node_optimised_function(target, part.code) == shared)
        added = node_add_optimised(target, shared, part, sites);
    else if (node_is_baseline_of(target, shared, part.code))
        added = node_add_baseline(target, shared, part, sites);
    else
        return frame->position >= NODE_LINE_BYTES && node_add_interpreted(target, shared, sites);
    ARRAY_FOREACH(site, sites->list)
        site->from += skipped;
    return added;
}

static bool load_function_frame(const struct target *target, const struct raw_frame *frame,
                                struct sites *sites)
{
    u64 shared = frame->address;
    bool added = add_by_tier(target, frame, sites);

    /*
     * Last, so that it vouches for all that was read. The rest of the key may differ: code that is
     * still this function's changes whenever the collector moves an object that it points at.
     */
    if ((node_function_key(shared) ^ frame->key) & NODE_KEY_FUNCTION)
        return false;
    if (added)
        return true;

    /* Its code has gone since, or the sample fell between two frames. The function stands. */
    node_sites_done(sites);
    sites->tier = TIER_NONE;
    if (!node_add_function(target, shared, sites))
        return false;
    sites->list.items[0].line = 0;
    return true;
}

/* The pattern, if `object` is the regular expression that `code` was made for, or its data. */
static char *pattern_in(const struct target *target, u64 object, u64 code)
{
    const struct node_types *types = &((const struct node_layout *)target->layout)->types;
    if (node_type_of(object) == types->regexp)
        object = node_field(object, REGEXP_DATA);
    u64 words[REGEXP_DATA_WORDS];
    if (!node_is_object(object) || !walk_read(words, sizeof(words), object - 1))
        return nullptr;
    for (size_t i = 1, source = 0; i < LENGTH(words); i++) {
        u16 type = node_type_of(words[i]);
        if (!source && type < types->first_nonstring)
            source = i;
        if (source &&
            (type == types->code_wrapper ? node_field(words[i], WORD_BYTES) : words[i]) == code)
            return node_text(target, words[source]);
    }
    return nullptr;
}

static char *regexp_name(const struct target *target, u64 fp, u64 code)
{
    for (u64 at = fp, word; at < fp + WALK_KEEP_BYTES; at += WORD_BYTES) {
        if (!memory_read_copied(&target->memory, &word, sizeof(word), at))
            break;
        AUTO_FREE char *pattern = pattern_in(target, word, code);
        if (pattern)
            return format_text("RegExp:%s", pattern);
    }
    return duplicate_text("RegExp");
}

static bool load_code(const struct target *target, const struct raw_frame *frame,
                      struct sites *sites)
{
    const struct node_layout *layout = target->layout;
    u64 code = code_object(layout, frame->address);
    u64 shared = node_optimised_function(target, code);
    struct code_part whole = {.code = code, .start = frame->address, .size = NODE_SEARCH_BYTES};
    if (shared)
        return node_add_optimised(target, shared, whole, sites);

    AUTO_FREE char *name = nullptr;
    bool on_heap = layout->offsets.builtins_on_heap;
    s32 builtin = on_heap ? (s32)node_field(code, NODE_CODE_BUILTIN) : -1;
    if (builtin >= 0) {
        sites->kind = FRAME_NATIVE;
        name = node_builtin_name(target, (u32)builtin);
    } else if ((u8)walk_word(frame->address) == NODE_JUMP) { /* to a prologue that is made last */
        name = regexp_name(target, frame->extra, code);
    } else if (on_heap) {
        sites->kind = FRAME_NATIVE;
        name = duplicate_text("Builtins_Stub");
    }
    return name && node_sites_add(sites, node_site_named(sites, name, ""));
}

static bool load_builtins(const struct target *target, struct sites *sites)
{
    sites->kind = FRAME_NATIVE;
    for (u32 i = 0, offset; node_builtin_offset(target, i, &offset); i++) {
        AUTO_FREE char *name = node_builtin_name(target, i);
        if (!name)
            return false;
        struct site site = node_site_named(sites, name, "");
        site.from = offset;
        if (!node_sites_add(sites, site))
            return false;
    }
    return sites->list.count == ((const struct node_layout *)target->layout)->builtins.table_count;
}

int node_load_function(const struct target *target, const struct raw_frame *frame,
                       struct buffer *ret)
{
    CLEANUP(node_sites_done) struct sites sites = {.kind = FRAME_JAVASCRIPT};
    bool loaded = false;
    if (frame->type == NODE_FUNCTION)
        loaded = load_function_frame(target, frame, &sites);
    else if (frame->type == NODE_CODE)
        loaded = load_code(target, frame, &sites) &&
                 node_code_key(target->layout, frame->address) == frame->key;
    else if (frame->type == NODE_BUILTIN)
        loaded = load_builtins(target, &sites);
    if (!loaded)
        return -ESTALE;
    node_sites_pack(&sites, ret);
    return 0;
}

void node_describe(UNUSED const struct target *target, const struct buffer *function,
                   const struct raw_frame *frame, struct frame_sink *sink, size_t index)
{
    u32 position = frame->position;
    if (frame->type == NODE_FUNCTION)
        position = node_sites_tier(function) == TIER_INTERPRETED ? position / NODE_LINE_BYTES
                                                                 : position % NODE_LINE_BYTES;
    node_sites_describe(function, position, sink, index);
}
