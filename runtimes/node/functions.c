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

/* Under a debugger or coverage, older versions put a debug info in between. */
static u64 script_of(const struct node_layout *layout, u64 shared)
{
    u64 holder = node_field(shared, layout->offsets.shared_script);
    for (u64 i = 0, script = holder; i < DEBUG_INFO_WORDS; script = node_field(holder, ++i * 8))
        if (node_type_of(script) == layout->types.script)
            return script;
    return 0;
}

static const struct buffer *read_lines(const struct target *target, u64 shared, u64 script,
                                       const struct cache_key *key)
{
    CLEANUP(buffer_done) struct buffer made = {};
    u64 source = node_field(script, NODE_SCRIPT_SOURCE);
    s32 first = node_integer(node_field(script, NODE_SCRIPT_FIRST_LINE));
    buffer_append(&made, &first, sizeof(first));
    bool is_read = node_is_blank(target, source) || node_find_line_ends(target, source, &made);
    if (!script || script_of(target->layout, shared) != script ||
        node_field(script, NODE_SCRIPT_SOURCE) != source ||
        !(node_is_string(target, source) || node_is_blank(target, source)))
        return nullptr;
    made.count = is_read ? made.count : sizeof(first); /* it is in too many pieces */
    return cache_add(&lines_cache, key, made.items, made.count);
}

bool node_lines_of(const struct target *target, u64 shared, struct node_script *script,
                   struct script_lines *ret)
{
    const struct node_layout *layout = target->layout;
    struct cache_key key = {{layout->identity, script->address, script->id}};
    const struct buffer *cached = cache_find(&lines_cache, &key);
    if (!cached) {
        key.words[1] = script->address = script_of(layout, shared);
        key.words[2] = script->id = node_field(script->address, layout->offsets.script_id);
        cached =
            cache_find(&lines_cache, &key) ?: read_lines(target, shared, script->address, &key);
    }
    if (!cached)
        return false;
    const u32 *numbers = (const void *)cached->items;
    *ret = (struct script_lines){numbers + 1, cached->count / sizeof(u32) - 1, (s32)numbers[0]};
    return true;
}

u32 node_line_at(const struct script_lines *lines, s32 script_offset)
{
    if (!lines->count || script_offset < 0 || (u32)script_offset > lines->ends[lines->count - 1])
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
    const char *inner = nullptr;
    for (const char *at = file; (at = strstr(at, "node_modules/"));)
        inner = at += strlen("node_modules/");
    return inner;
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
    /* The number ends the object, which may end its page, so a whole word cannot be read. */
    u32 literal;
    bool is_read = walk_read(&literal, sizeof(literal), shared - 1 + at->shared_literal_id);
    /* A script's own code is its literal 0, and its scope info has no names. */
    if (is_read && literal == 0 && !node_is_string(target, node_field(shared, at->shared_name)))
        return (struct declaration){};
    if (node_type_of(name) == layout->types.scope_info)
        found = read_scope(target, name);
    if (at->shared_start) {
        found.inferred_name = node_field(shared, at->shared_inferred_name);
        found.start = (s32)node_field(shared, at->shared_start) >> START_FLAG_BITS;
    }
    return found;
}

/* NULL while a string is on the move. */
static char *name_of(const struct target *target, struct declaration declaration, const char *file,
                     u32 line)
{
    AUTO_FREE char *name = node_text(target, declaration.name);
    if (name) /* a WebAssembly export has only its number */
        return text_starts_with(file, "wasm:") ? format_text("wasm-function[%s]", name)
                                               : STEAL(name);

    name = node_text(target, declaration.inferred_name);
    if (!node_is_blank(target, declaration.name) ||
        (!name && !node_is_blank(target, declaration.inferred_name)))
        return nullptr;
    if (name && !((const struct node_layout *)target->layout)->offsets.infers_callees)
        return STEAL(name);
    const char *place = text_starts_with(file, "node:") ? file : text_file_name(file);
    return format_text("%s(anonymous:%s:%u)", name ?: "", node_path_in_packages(file) ?: place,
                       line);
}

const struct node_function *node_function_of(const struct target *target, u64 shared)
{
    const struct node_layout *layout = target->layout;
    struct cache_key key = {{layout->identity, node_function_key(shared)}};
    const struct buffer *cached = cache_find(&function_cache, &key);
    if (cached)
        return (const void *)cached->items;
    if (!key.words[1] || node_type_of(shared) != layout->types.shared)
        return nullptr;

    u64 script = script_of(layout, shared);
    u64 name_holder = node_field(shared, layout->offsets.shared_name);
    u64 script_name = node_field(script, NODE_SCRIPT_NAME);
    AUTO_FREE char *file = node_is_blank(target, script_name) ? duplicate_text("[eval]")
                                                              : node_text(target, script_name);
    struct script_lines lines;
    struct node_function function = {};
    if (!file || !node_lines_of(target, shared, &function.script, &lines))
        return nullptr;
    struct declaration declaration = declaration_of(target, shared);
    function.first_line = node_line_at(&lines, declaration.start);
    AUTO_FREE char *name = name_of(target, declaration, file, function.first_line);
    /* Last, so that it vouches for all that was read. */
    if (!name || node_function_key(shared) != key.words[1] || script_of(layout, shared) != script ||
        node_field(shared, layout->offsets.shared_name) != name_holder ||
        node_type_of(shared) != layout->types.shared)
        return nullptr;

    CLEANUP(buffer_done) struct buffer made = {};
    buffer_append(&made, &function, offsetof(struct node_function, text));
    buffer_append(&made, name, strlen(name) + 1);
    buffer_append(&made, file, strlen(file) + 1);
    return (const void *)cache_add(&function_cache, &key, made.items, made.count)->items;
}
