/* Names a Python frame from its code object. */
#include "runtimes/python/names.h"

#include <unistr.h>

#include "native/base/text.h"
#include "runtimes/python/keys.h"
#include "runtimes/python/lines.h"

#define LINE_TABLE_BYTES_MAX (FUNCTION_BYTES_MAX / 2)

/* Followed by the name and the file, each with its NUL, and the line table. */
struct python_function {
    u32 first_line;
    u32 file_at;
    u32 line_table_at;
    bool has_lines;
};

/* Appends a str as UTF-8 with a NUL. In 2.7 it is bytes, which stay as they are. */
static bool append_text(const struct python_layout *layout, u64 address, struct buffer *to)
{
    struct python_text text;
    u8 characters[FRAME_TEXT_MAX * sizeof(ucs4_t)];
    if (!python_read_text(walk_current(), address, &text) || text.width == 0 ||
        text.width > sizeof(ucs4_t))
        return false;
    size_t length = LESSER(text.length, FRAME_TEXT_MAX);
    if (!walk_read(characters, (u32)(length * text.width), text.data))
        return false;
    for (size_t i = 0; i < length; i++) {
        ucs4_t character = 0;
        memcpy(&character, characters + i * text.width, text.width);
        u8 encoded[6] = {(u8)character};
        int size = layout->offsets.text_data ? u8_uctomb(encoded, character, sizeof(encoded)) : 1;
        if (character && size > 0)
            buffer_append(to, encoded, (size_t)size);
        else
            buffer_append(to, "?", 1);
    }
    buffer_append(to, "", 1);
    return true;
}

/* A long table is not among the sample's copies, and is good only if the code still has it. */
static bool append_line_table(const struct target *target, u64 code, u64 table, struct buffer *to)
{
    const struct python_offsets *at = &((const struct python_layout *)target->layout)->offsets;
    struct process_memory copied = target->memory;
    struct process_memory live = {.fd = copied.fd};
    copied.fd = -1;
    u64 size = memory_word(&target->memory, table + PYTHON_SIZE_OFFSET(at));
    if (size > LINE_TABLE_BYTES_MAX)
        return false;
    return memory_append(&copied, to, size, table + at->bytes_data) ||
           (memory_append(&live, to, size, table + at->bytes_data) &&
            memory_word(&live, table + PYTHON_SIZE_OFFSET(at)) == size &&
            memory_word(&live, code + at->code_line_table) == table);
}

int python_load_function(const struct target *target, const struct raw_frame *frame,
                         struct buffer *ret)
{
    const struct python_layout *layout = target->layout;
    const struct python_offsets *at = &layout->offsets;
    struct walk *walk = walk_current();
    if (!walk_read_scratch(walk, layout->code_span, frame->address))
        return -ESTALE;
    struct python_function function = {.first_line = scratch_u32(walk, at->code_first_line)};
    u64 name = scratch_u64(walk, at->code_name);
    u64 file = scratch_u64(walk, at->code_file);
    u64 line_table = scratch_u64(walk, at->code_line_table);

    buffer_append(ret, &function, sizeof(function));
    if (!append_text(layout, name, ret))
        return -ESTALE;
    function.file_at = (u32)ret->count;
    if (!append_text(layout, file, ret))
        return -ESTALE;
    function.line_table_at = (u32)ret->count;
    function.has_lines = append_line_table(target, frame->address, line_table, ret);
    memcpy(ret->items, &function, sizeof(function));

    /* Last, so that it vouches for all that was read. */
    python_progress(walk)->file = 0;
    return python_code_key(walk, frame->address) == frame->key ? 0 : -ESTALE;
}

/* The installed package that a file belongs to, else the file's own module. */
static char *package_of(const char *file)
{
    const char *packages = strstr(file, "-packages/");
    const char *name = packages ? packages + strlen("-packages/") : text_file_name(file);
    size_t length = strcspn(name, "/");
    if (!name[length] && text_ends_with(name, ".py"))
        length -= strlen(".py");
    return format_text("%.*s", (int)length, name);
}

void python_describe(const struct target *target, const struct buffer *function,
                     const struct raw_frame *frame, struct frame_sink *sink, size_t index)
{
    const struct python_layout *layout = target->layout;
    const struct python_function *header = (const void *)function->items;
    const char *file = (const char *)function->items + header->file_at;
    AUTO_FREE char *package = package_of(file);
    struct frame named = {
        .kind = FRAME_PYTHON,
        .tier = TIER_INTERPRETED,
        .name = (const char *)(header + 1),
        .module = package,
        .file = file,
        .first_line = header->first_line,
    };
    struct span line_table = {function->items + header->line_table_at,
                              function->count - header->line_table_at};
    if (header->has_lines)
        named.line =
            python_line_at(layout->version, line_table, header->first_line, frame->position);
    sink->add(sink, index, &named);
}
