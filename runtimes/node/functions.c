#include "runtimes/node/functions.h"

#include "native/base/text.h"
#include "runtimes/helper/cache.h"

#define INLINE_NAMES_MAX 75
#define DEBUG_INFO_WORDS 6
#define START_FLAG_BITS 2

/* V8 finds line ends only when it is asked for a line, so we do it from the source. */
static struct cache lines_cache = {.budget = 4 * MIB};
/* A function is named again for each stretch of its code, and wherever it is inlined. */
static struct cache function_cache = {.budget = MIB};

struct script_lines node_lines_of(const struct target *target, u64 script)
{
    const struct node_layout *layout = target->layout;
    struct cache_key key = {
        {layout->identity, script, node_field(script, layout->offsets.script_id)}};
    const struct buffer *cached = cache_find(&lines_cache, &key);
    if (!cached) {
        CLEANUP(buffer_done) struct buffer made = {0};
        u64 source = node_field(script, NODE_SCRIPT_SOURCE);
        if (!node_is_string(target, source))
            return (struct script_lines){0};
        /* The first line's number goes last, and is all that is kept of a source past our limits.
         */
        bool found = node_find_line_ends(target, source, &made);
        u32 first = (u32)node_integer(node_field(script, NODE_SCRIPT_FIRST_LINE));
        made.count = found ? made.count : 0;
        first = found ? first : (u32)INT32_MIN;
        buffer_append(&made, &first, sizeof(first));
        cached = cache_add(&lines_cache, &key, made.items, made.count);
    }
    struct script_lines lines = {(const void *)cached->items, cached->count / sizeof(u32) - 1, 0};
    lines.first = (s32)lines.ends[lines.count];
    return lines;
}

u32 node_line_at(const struct script_lines *lines, s32 script_offset)
{
    if (!lines->ends || script_offset < 0)
        return 0;
    size_t low = 0;
    for (size_t high = lines->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (lines->ends[middle] < (u32)script_offset)
            low = middle + 1;
        else
            high = middle;
    }
    return (u32)GREATER((s64)low + lines->first + 1, 0);
}

const char *node_path_in_packages(const char *file)
{
    const char *inner = NULL;
    for (const char *at = file; (at = strstr(at, "node_modules/"));)
        inner = at += strlen("node_modules/");
    return inner;
}

/* Under a debugger or coverage, older versions put a debug info in between. */
static u64 script_of(const struct node_layout *layout, u64 shared)
{
    u64 holder = node_field(shared, layout->offsets.shared_script);
    for (u64 i = 0, script = holder; i < DEBUG_INFO_WORDS; script = node_field(holder, ++i * 8))
        if (node_type_of(script) == layout->types.script)
            return script;
    return 0;
}

struct declaration {
    u64 name, inferred_name;
    s32 start;
};

/* After its variables, a function's scope info has: [receiver] name slot inferred-name [start]. */
static struct declaration read_scope(const struct target *target, u64 scope)
{
    const struct node_offsets *at = &((const struct node_layout *)target->layout)->offsets;
    u64 counts = at->scope_counts;
    u64 words = 0;
    if (at->shared_start) { /* parameters and locals on the stack are listed too */
        words = (u32)node_integer(node_field(scope, counts)) + 1UL;
        counts += WORD_BYTES;
        words += (u32)node_integer(node_field(scope, counts));
    }
    u64 locals = (u32)node_integer(node_field(scope, counts + WORD_BYTES));
    words += locals + (at->scope_hashes_many_names && locals >= INLINE_NAMES_MAX ? 1 : locals);

    u64 name_at = at->scope_variables + words * WORD_BYTES;
    if (node_is_integer(node_field(scope, name_at + 2 * WORD_BYTES)))
        name_at += WORD_BYTES;
    u64 start = node_field(scope, at->scope_start ?: name_at + 3 * WORD_BYTES);
    return (struct declaration){
        .name = node_field(scope, name_at),
        .inferred_name = node_field(scope, name_at + 2 * WORD_BYTES),
        .start = node_is_integer(start) ? node_integer(start) : -1,
    };
}

static struct declaration declaration_of(const struct target *target, u64 shared)
{
    const struct node_layout *layout = target->layout;
    const struct node_offsets *at = &layout->offsets;
    u64 name = node_field(shared, at->shared_name);
    struct declaration found = {.name = name, .start = -1};
    /* A script's own code is its literal 0, and its scope info has no names. */
    if (!(u32)node_field(shared, at->shared_literal_id) &&
        !node_is_string(target, node_field(shared, at->shared_name)))
        return (struct declaration){0};
    if (node_type_of(name) == layout->types.scope_info)
        found = read_scope(target, name);
    if (at->shared_start) {
        found.inferred_name = node_field(shared, at->shared_inferred_name);
        found.start = (s32)node_field(shared, at->shared_start) >> START_FLAG_BITS;
    }
    return found;
}

const struct node_function *node_function_of(const struct target *target, u64 shared)
{
    const struct node_layout *layout = target->layout;
    struct cache_key key = {{layout->identity, node_function_key(shared)}};
    const struct buffer *cached = cache_find(&function_cache, &key);
    if (cached)
        return (const void *)cached->items;
    if (!key.words[1] || node_type_of(shared) != layout->types.shared)
        return NULL;

    struct node_function function = {.script = script_of(layout, shared)};
    struct declaration declaration = declaration_of(target, shared);
    struct script_lines lines = node_lines_of(target, function.script);
    function.first_line = node_line_at(&lines, declaration.start);
    AUTO_FREE char *file = node_text(target, node_field(function.script, NODE_SCRIPT_NAME))
                               ?: duplicate_text("[eval]");
    AUTO_FREE char *name =
        node_text(target, declaration.name) ?: node_text(target, declaration.inferred_name);
    if (!name)
        name = format_text("(anonymous:%s:%u)",
                           node_path_in_packages(file)
                               ?: text_starts_with(file, "node:") ? file
                                                                  : text_file_name(file),
                           function.first_line);
    /* Last, so that it vouches for all that was read. */
    if (!function.script || node_function_key(shared) != key.words[1] ||
        node_type_of(shared) != layout->types.shared)
        return NULL;

    CLEANUP(buffer_done) struct buffer made = {0};
    function.text_size = (u32)(strlen(name) + strlen(file) + 2);
    buffer_append(&made, &function, sizeof(function));
    buffer_append(&made, name, strlen(name) + 1);
    buffer_append(&made, file, strlen(file) + 1);
    return (const void *)cache_add(&function_cache, &key, made.items, made.count)->items;
}
