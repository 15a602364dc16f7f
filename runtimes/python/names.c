/* Names a Python frame from its code object. */
#include "runtimes/python/names.h"

#include <unistr.h>

#include "native/base/text.h"
#include "runtimes/python/walker.h"

#define LINE_TABLE_BYTES_MAX (FUNCTION_BYTES_MAX / 2)

/* Followed by the name and the file, each with its NUL, and the line table. */
struct python_function {
    u32 first_line;
    u32 file_at;
    u32 line_table_at;
};

/* Appends a str as UTF-8 with a NUL. Its characters are one, two or four bytes wide. */
static bool append_text(const struct target *target, u64 address, struct buffer *to)
{
    const struct python_offsets *at = &((const struct python_layout *)target->layout)->offsets;
    u8 header[UINT8_MAX];
    u64 length;
    if (!memory_read(&target->memory, header, at->text_ascii_data, address))
        return false;
    memcpy(&length, header + at->text_length, sizeof(length));
    length = LESSER(length, FRAME_TEXT_MAX);
    size_t width = header[at->text_state] >> 2 & 7;
    bool compact = header[at->text_state] & 0x20;
    bool ascii = header[at->text_state] & 0x40;
    u64 data = !compact ? memory_word(&target->memory, address + at->text_compact_data)
                        : address + (ascii ? at->text_ascii_data : at->text_compact_data);

    u8 characters[FRAME_TEXT_MAX * sizeof(ucs4_t)];
    if (width == 0 || width > sizeof(ucs4_t) ||
        !memory_read(&target->memory, characters, length * width, data))
        return false;
    for (size_t i = 0; i < length; i++) {
        ucs4_t character = 0;
        u8 encoded[6];
        memcpy(&character, characters + i * width, width);
        int size = character ? u8_uctomb(encoded, character, sizeof(encoded)) : 0;
        buffer_append(to, size > 0 ? encoded : (const u8 *)"?", (size_t)GREATER(size, 1));
    }
    buffer_append(to, "", 1);
    return true;
}

int python_load_function(const struct target *target, const struct raw_frame *frame,
                         struct buffer *ret)
{
    const struct python_offsets *at = &((const struct python_layout *)target->layout)->offsets;
    struct walk *walk = walk_current();
    if (!walk_read_scratch(walk, at->code_line_table + WORD_BYTES, frame->address))
        return -ESTALE;

    struct python_function function = {.first_line = scratch_u32(walk, at->code_first_line)};
    u64 line_table = scratch_u64(walk, at->code_line_table);
    u64 line_table_size = memory_word(&target->memory, line_table + at->bytes_size);
    buffer_append(ret, &function, sizeof(function));
    if (!append_text(target, scratch_u64(walk, at->code_name), ret))
        return -ESTALE;
    function.file_at = (u32)ret->count;
    if (!append_text(target, scratch_u64(walk, at->code_file), ret))
        return -ESTALE;
    function.line_table_at = (u32)ret->count;
    memcpy(ret->items, &function, sizeof(function));
    if (!memory_append(&target->memory, ret, LESSER(line_table_size, LINE_TABLE_BYTES_MAX),
                       line_table + at->bytes_data))
        return -ESTALE;
    /* Last, so that it vouches for all that was read. */
    return python_code_key(frame->address) == frame->key ? 0 : -ESTALE;
}

static s32 signed_varint(const u8 *at, const u8 *end)
{
    u32 value = 0;
    for (u32 shift = 0; at < end && shift < 30; shift += 6) {
        value |= (u32)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(s32)(value >> 1) : (s32)(value >> 1);
}

/* Each entry of the location table starts with the only byte in it that has the top bit set. */
static u32 line_at(const u8 *at, const u8 *end, u32 first_line, u32 position)
{
    enum {
        ONE_LINE = 10,
        NO_COLUMNS = 13,
        NO_LOCATION = 15
    };
    u32 line = first_line;
    u64 covered = 0;
    /* A frame that has not started is one instruction before its first. */
    if ((s32)position < 0)
        return first_line;
    for (; at < end; at++) {
        if (!(*at & 0x80))
            continue;
        u32 form = *at >> 3 & 15;
        if (form >= ONE_LINE && form != NO_LOCATION)
            line += form < NO_COLUMNS ? form - ONE_LINE : (u32)signed_varint(at + 1, end);
        covered += 2UL * ((*at & 7) + 1);
        if (position < covered)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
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

void python_describe(UNUSED const struct target *target, const struct buffer *function,
                     const struct raw_frame *frame, struct frame_sink *sink, size_t index)
{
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
        .line = line_at(function->items + header->line_table_at, function->items + function->count,
                        header->first_line, frame->position),
    };
    sink->add(sink, index, &named);
}
