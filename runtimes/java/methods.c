#include "runtimes/java/methods.h"

#include "runtimes/java/keys.h"
#include "runtimes/java/streams.h"

#define LINE_TABLE_BYTES_MAX (64 * KIB)

/* Followed by the name, signature, package and file, each with its NUL, and the line table. */
struct loaded_method {
    u32 signature_at;
    u32 package_at;
    u32 file_at;
    u32 line_table_at;
};

static u16 read_u16(const struct target *target, u64 address)
{
    u16 value;
    return memory_read(&target->memory, &value, sizeof(value), address) ? value : 0;
}

/* HotSpot's UTF-8 has two surrogates of three bytes each for a character that should take four. */
static void join_surrogates(struct buffer *text, size_t start)
{
    u8 *to = text->items + start;
    for (const u8 *from = to, *end = text->items + text->count; from < end;) {
        if (end - from < 6 || from[0] != 0xed || from[1] >> 4 != 0xa || from[3] != 0xed) {
            *to++ = *from++;
            continue;
        }
        u32 plane = (from[1] & 15) + 1;
        u8 joined[] = {0xf0 | plane >> 2, 0x80 | (plane & 3) << 4 | (from[2] >> 2 & 15),
                       0x80 | (from[2] & 3) << 4 | (from[4] & 15), from[5]};
        to = mempcpy(to, joined, sizeof(joined));
        from += 6;
    }
    text->count = (size_t)(to - text->items);
}

bool java_append_symbol(const struct target *target, u64 symbol, struct buffer *to)
{
    const struct java_offsets *at = &((const struct java_layout *)target->layout)->offsets;
    size_t start = to->count;
    size_t length = read_u16(target, symbol + at->symbol_length);
    if (!length || !memory_append(&target->memory, to, LESSER(length, FRAME_TEXT_MAX),
                                  symbol + at->symbol_body))
        return false;
    join_surrogates(to, start);
    buffer_append(to, "", 1);
    return true;
}

static u64 pool_symbol(const struct target *target, const struct java_offsets *at, u64 pool,
                       u16 index)
{
    return index ? java_pool_symbol(
                       memory_word(&target->memory, pool + at->pool_size + index * WORD_BYTES))
                 : 0;
}

static u64 source_file_symbol(const struct target *target, const struct java_offsets *at, u64 pool,
                              u64 class)
{
    if (at->pool_source != JAVA_ABSENT)
        return pool_symbol(target, at, pool, read_u16(target, pool + at->pool_source));
    if (at->class_source != JAVA_ABSENT)
        return pool_symbol(target, at, pool, read_u16(target, class + at->class_source));
    if (at->class_source_symbol != JAVA_ABSENT)
        return memory_word(&target->memory, class + at->class_source_symbol);
    return 0;
}

/* As it lies below a source folder: com/shop/Cart.java. Empty for a class without one. */
static void append_file(const struct target *target, u64 symbol, const char *class_name,
                        size_t package_length, struct buffer *to)
{
    size_t start = to->count;
    buffer_append(to, class_name, package_length ? package_length + 1 : 0);
    for (size_t i = start; i < to->count; i++)
        if (to->items[i] == '.')
            to->items[i] = '/';
    if (!symbol || !java_append_symbol(target, symbol, to)) {
        to->count = start;
        buffer_append(to, "", 1);
    }
}

int java_method_load(const struct target *target, u64 method, u64 key, struct buffer *ret)
{
    const struct java_layout *layout = target->layout;
    const struct java_offsets *at = &layout->offsets;
    const struct process_memory *memory = &target->memory;
    struct walk *walk = walk_current();
    u64 constant = memory_word(memory, method + at->method_const);
    if (!walk_read_scratch(walk, at->const_size, constant))
        return -ESTALE;
    u64 pool = scratch_u64(walk, at->const_pool);
    u64 class = memory_word(memory, pool + at->pool_holder);

    CLEANUP(buffer_done) struct buffer class_text = {};
    if (!java_append_symbol(target, memory_word(memory, class + at->class_name), &class_text))
        return -ESTALE;
    char *class_name = (char *)class_text.items;
    java_spell_class(class_name);
    const char *last_dot = strrchr(class_name, '.');
    size_t package_length = last_dot ? (size_t)(last_dot - class_name) : 0;

    struct loaded_method header = {};
    buffer_append(ret, &header, sizeof(header));
    buffer_append(ret, class_name, strlen(class_name));
    buffer_append(ret, ".", 1);
    u64 name = pool_symbol(target, at, pool, scratch_u16(walk, at->const_name));
    u64 signature = pool_symbol(target, at, pool, scratch_u16(walk, at->const_signature));
    if (!java_append_symbol(target, name, ret))
        return -ESTALE;
    header.signature_at = (u32)ret->count;
    if (!java_append_symbol(target, signature, ret))
        return -ESTALE;
    header.package_at = (u32)ret->count;
    buffer_append(ret, class_name, package_length);
    buffer_append(ret, "", 1);
    header.file_at = (u32)ret->count;
    append_file(target, source_file_symbol(target, at, pool, class), class_name, package_length,
                ret);
    header.line_table_at = (u32)ret->count;
    memcpy(ret->items, &header, sizeof(header));

    /* The lines follow the bytecode. Only their own terminator says where they end. */
    u64 lines_at = at->const_size + scratch_u16(walk, at->const_code_size);
    u64 size = scratch_u32(walk, at->const_words) * WORD_BYTES;
    if (scratch_u8(walk, at->const_flags) & layout->has_lines_flag && size > lines_at &&
        !memory_append(memory, ret, LESSER(size - lines_at, LINE_TABLE_BYTES_MAX),
                       constant + lines_at))
        return -ESTALE;
    /* Last, so that it vouches for all that was read. */
    return java_method_key(method, key & JAVA_KEY_HAS_NAMES) == key ? 0 : -ESTALE;
}

struct frame java_method_frame(const struct target *target, const struct buffer *loaded, s32 index)
{
    const struct loaded_method *header = (const void *)loaded->items;
    const char *texts = (const char *)loaded->items;
    u32 version = ((const struct java_layout *)target->layout)->version;
    struct span lines =
        span_from((struct span){loaded->items, loaded->count}, header->line_table_at);
    return (struct frame){
        .kind = FRAME_JAVA,
        .name = (const char *)(header + 1),
        .signature = texts + header->signature_at,
        .module = texts[header->package_at] ? texts + header->package_at : nullptr,
        .file = texts[header->file_at] ? texts + header->file_at : nullptr,
        .first_line = java_line_at(lines, version, 0),
        .line = java_line_at(lines, version, (u32)GREATER(index, 0)),
    };
}
