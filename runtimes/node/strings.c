#include "runtimes/node/strings.h"

#include <unistr.h>

#define FORM_MASK 7
#define ONE_BYTE 8
#define PIECES_MAX 4096
#define PENDING_MAX 256
#define BLOCK_CHARACTERS (16 * KIB)
#define SOURCE_CHARACTERS_MAX (128 * MIB)
#define LINES_MAX MIB

enum string_form {
    FORM_SEQUENTIAL = 0,
    FORM_JOINED = 1,
    FORM_EXTERNAL = 2,
    FORM_SLICED = 3,
    FORM_THIN = 5,
};

struct piece {
    u64 string;
    u64 skip, length;
};

typedef void character_visitor(void *context, const u16 *characters, size_t count);

bool node_is_string(const struct target *target, u64 object)
{
    return node_type_of(object) <
           ((const struct node_layout *)target->layout)->types.first_nonstring;
}

static u64 length_of(const struct node_offsets *at, u64 string)
{
    return (u32)node_field(string, at->string_length);
}

bool node_is_blank(const struct target *target, u64 word)
{
    const struct node_layout *layout = target->layout;
    return node_is_integer(word) || node_type_of(word) == layout->types.oddball ||
           (node_is_string(target, word) && !length_of(&layout->offsets, word));
}

/* A string that is too small to hold the pointer leaves it to its resource, after the vtable. */
static u64 external_characters(const struct node_offsets *at, u64 string)
{
    u64 size = (u8)node_field(node_field(string, 0), NODE_MAP_WORDS) * WORD_BYTES;
    return size > at->string_body + WORD_BYTES
               ? node_field(string, at->string_body + WORD_BYTES)
               : walk_word(node_field(string, at->string_body) + WORD_BYTES);
}

static bool visit_flat(u64 address, u64 width, struct piece piece, character_visitor *visit,
                       void *context)
{
    u16 characters[BLOCK_CHARACTERS];
    for (u64 done = 0, count; done < piece.length; done += count) {
        count = LESSER(piece.length - done, BLOCK_CHARACTERS);
        if (!walk_read(characters, (u32)(count * width), address + (piece.skip + done) * width))
            return false;
        for (u64 i = count; width == 1 && i-- > 0;)
            characters[i] = ((const u8 *)characters)[i];
        visit(context, characters, count);
    }
    return true;
}

/* Visits the first `limit` characters, as UTF-16. */
static bool visit_string(const struct target *target, u64 string, u64 limit,
                         character_visitor *visit, void *context)
{
    const struct node_layout *layout = target->layout;
    const struct node_offsets *at = &layout->offsets;
    struct piece pending[PENDING_MAX] = {{string, 0, length_of(at, string)}};
    pending[0].length = LESSER(pending[0].length, limit);
    size_t count = 1;
    for (u32 i = 0; count > 0 && count < PENDING_MAX && i < PIECES_MAX; i++) {
        struct piece piece = pending[--count];
        u16 type = node_type_of(piece.string);
        if (type >= layout->types.first_nonstring)
            return false;
        enum string_form form = type & FORM_MASK;
        if (form == FORM_SEQUENTIAL || form == FORM_EXTERNAL) {
            u64 address = form == FORM_EXTERNAL ? external_characters(at, piece.string)
                                                : piece.string - 1 + at->string_body;
            if (!visit_flat(address, type & ONE_BYTE ? 1 : 2, piece, visit, context))
                return false;
            continue;
        }
        u64 second = form == FORM_THIN ? 0 : node_field(piece.string, at->string_body + WORD_BYTES);
        piece.string = node_field(piece.string, at->string_body);
        if (form == FORM_SLICED)
            piece.skip += (u32)node_integer(second);
        u64 first_length = form == FORM_JOINED ? length_of(at, piece.string) : UINT64_MAX;
        if (piece.skip + piece.length > first_length) {
            u64 from = GREATER(piece.skip, first_length);
            pending[count++] =
                (struct piece){second, from - first_length, piece.skip + piece.length - from};
            piece.length = from - piece.skip;
        }
        if (piece.length > 0)
            pending[count++] = piece;
    }
    return count == 0;
}

static void append_characters(void *buffer, const u16 *characters, size_t count)
{
    buffer_append(buffer, characters, count * sizeof(*characters));
}

char *node_text(const struct target *target, u64 string)
{
    CLEANUP(buffer_done) struct buffer wide = {};
    if (!node_is_object(string) ||
        !visit_string(target, string, FRAME_TEXT_MAX, append_characters, &wide) || !wide.count)
        return nullptr;
    const u16 *characters = (const void *)wide.items;
    size_t count = wide.count / sizeof(*characters);
    u8 *text = allocate(3 * count + 1);
    for (size_t i = 0, size = 0; i < count;) {
        ucs4_t character;
        i += (size_t)u16_mbtouc(&character, characters + i, count - i);
        size += (size_t)u8_uctomb(text + size, character ?: '?', 4);
    }
    return (char *)text;
}

struct line_finder {
    struct buffer *ends;
    u32 offset;
    u16 previous;
};

static void find_ends(void *context, const u16 *characters, size_t count)
{
    struct line_finder *finder = context;
    for (size_t i = 0; i < count; finder->previous = characters[i++], finder->offset++) {
        u16 character = characters[i];
        if (character > '\r' && (character | 1) != 0x2029)
            continue;
        bool ends = character >= '\r' || (character == '\n' && finder->previous != '\r');
        if (ends && finder->ends->count < LINES_MAX * sizeof(u32))
            buffer_append(finder->ends, &finder->offset, sizeof(u32));
    }
}

bool node_find_line_ends(const struct target *target, u64 string, struct buffer *ret)
{
    struct line_finder finder = {.ends = ret};
    bool is_read = visit_string(target, string, SOURCE_CHARACTERS_MAX, find_ends, &finder);
    if (ret->count < LINES_MAX * sizeof(u32))
        buffer_append(ret, &finder.offset, sizeof(u32));
    return is_read;
}
