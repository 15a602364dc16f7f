/*
 * Tells one code object from another. Freestanding.
 *
 * A freed code object's address goes to the next one that is made, and so do the addresses of its
 * strings. So its key takes in what the name and the file say.
 */
#pragma once

#include "runtimes/python/threads.h"

/* Names and paths that are alike differ at their ends. */
#define PYTHON_KEY_TEXT_WORDS 6
/* Most texts follow their header, and this much takes in both. */
#define PYTHON_TEXT_READ_BYTES 160

enum python_note {
    PYTHON_NOTE_CODE,
    PYTHON_NOTE_FILE,
};

struct python_text {
    u64 data;
    u64 length;
    u64 width; /* of a character: one, two or four bytes */
    u64 read;  /* how much of the object is in the scratch area */
};

INLINE bool python_read_text(struct walk *walk, u64 address, struct python_text *ret)
{
    const struct python_layout *layout = walk_layout(walk);
    const struct python_offsets *at = &layout->offsets;
    u64 size = LESSER(PAGE_BYTES - address % PAGE_BYTES, PYTHON_TEXT_READ_BYTES);
    size = GREATER(size, (u64)(at->text_data ?: at->bytes_data));
    if (!walk_read_scratch(walk, size, address))
        return false;
    *ret = (struct python_text){address + at->bytes_data, scratch_u64(walk, PYTHON_SIZE_OFFSET(at)),
                                1, size};
    if (!at->text_data)
        return true;
    u32 state = scratch_u32(walk, at->text_state) >> (layout->text_kind_bit & 31);
    bool is_compact = state & 8;
    bool is_ascii = state & 16;
    ret->width = state & 7;
    ret->data = address + at->text_data;
    if (!is_compact || !is_ascii)
        ret->data += PYTHON_TEXT_EXTRA(layout->version);
    if (!is_compact)
        ret->data = walk_word(ret->data);
    return true;
}

ROUTINE u32 python_text_key(u64 address)
{
    struct walk *walk = walk_current();
    struct python_text text;
    if (!walk || !python_read_text(walk, address, &text))
        return 0;
    u64 size = text.length * text.width;
    u64 ending = LESSER(size, PYTHON_KEY_TEXT_WORDS * WORD_BYTES);
    u64 end = text.data + size - address;
    if (text.data - address > text.read || end > text.read) {
        end = WORD_BYTES + ending;
        OPAQUE(ending);
        if (ending > PYTHON_KEY_TEXT_WORDS * WORD_BYTES ||
            !walk_read(walk->scratch + 1, (u32)ending, text.data + size - ending))
            return 0;
    }
    u64 key = size;
    for (u64 done = 0; done < PYTHON_KEY_TEXT_WORDS * WORD_BYTES && done < ending;) {
        done += WORD_BYTES;
        u64 word = scratch_unaligned_u64(walk, end - done);
        key = hash_mix(key, word >> (GREATER(done, ending) - ending) * 8);
    }
    return (u32)(key >> 32);
}

/* What python_code_key() yields for code that is not part of the program. Keys are odd. */
#define PYTHON_NO_CODE 0
#define PYTHON_INTERNAL_CODE 2

INLINE u64 python_code_key(struct walk *walk, u64 address)
{
    const struct python_layout *layout = walk_layout(walk);
    const struct python_offsets *at = &layout->offsets;
    if (!walk_read_scratch(walk, layout->code_span, address) ||
        scratch_u64(walk, at->object_type) != layout->code_type)
        return PYTHON_NO_CODE;
    u64 name = scratch_u64(walk, at->code_name);
    u64 file = scratch_u64(walk, at->code_file);
    u64 first_line = scratch_u32(walk, at->code_first_line);
    /* From 3.13, a constructor returns through a frame whose name and file are both __init__. */
    if (name == file && !first_line)
        return PYTHON_INTERNAL_CODE;
    u64 key = hash_mix(address, scratch_u64(walk, at->code_line_table));
    key = hash_mix(key, first_line << 32 ^ scratch_u64(walk, PYTHON_SIZE_OFFSET(at)));

    struct python_progress *progress = python_progress(walk);
    if (file != progress->file)
        progress->file_key = (u32)walk_noted(walk, PYTHON_NOTE_FILE, file) ?: python_text_key(file);
    progress->file = file;
    walk_note(walk, PYTHON_NOTE_FILE, file, progress->file_key);
    return hash_mix(key, (u64)python_text_key(name) << 32 | progress->file_key) | 1;
}

/*
 * A serial number stands for a code object for good, so a memo under it spares the reads of the
 * code and its texts. 3.12 numbers each code object, and 3.11 each function that it has optimised a
 * call to. From 3.13 the numbers start again with each interpreter, and so prove nothing.
 */
struct python_memo {
    u64 place; /* the code's address in its process */
    u64 hint;  /* what was last there: PYTHON_HAS_SERIAL, or the key of named code that had none */
    u64 id;    /* its place and its serial number */
    u64 key;   /* as memorised under `id` */
};

#define PYTHON_HAS_SERIAL 4

/* What is known of the code of the frame in the scratch area. What is not is 0. */
INLINE struct python_memo python_recall(struct walk *walk, const struct python_offsets *at,
                                        u64 code)
{
    struct python_memo memo = {};
    if (!WALK_HAS_MEMOS || !(at->function_serial | at->code_serial))
        return memo;
    u64 serial_at = at->code_serial
                        ? code + at->code_serial
                        : scratch_u64(walk, PYTHON_FRAME_FUNCTION) + at->function_serial;
    memo.place = hash_mix(walk->cursor.process, code);
    memo.hint = walk_recall(walk, memo.place);
    if (memo.hint & 1 || !walk_read_scratch(walk, sizeof(u32), serial_at) || !scratch_u32(walk, 0))
        return memo;
    memo.id = hash_mix(memo.place, scratch_u32(walk, 0)) | 1;
    memo.key = walk_recall(walk, memo.id);
    return memo;
}

/* Both are made together, so that they lie together. */
INLINE void python_memorise(struct walk *walk, const struct python_memo *memo, u64 key)
{
    if (memo->place)
        walk_memorise(walk, memo->place, memo->id ? PYTHON_HAS_SERIAL : key);
    if (memo->id)
        walk_memorise(walk, memo->id, key);
}

/* Sends the start of a str or a bytes object along with the sample. */
ROUTINE int python_keep_object(u64 address)
{
    /* The next page may not be there. */
    u64 left = PAGE_BYTES - address % PAGE_BYTES;
    u8 byte;
    bool stops = left < WALK_KEEP_BYTES && !walk_read(&byte, sizeof(byte), address + left);
    return walk_keep(address, stops ? (u32)left : WALK_KEEP_BYTES);
}

/* Sends what names a code object along with the sample, in case it is soon freed. */
INLINE void python_keep_code(struct walk *walk, u64 address)
{
    const struct python_layout *layout = walk_layout(walk);
    if (!walk_read_scratch(walk, layout->code_span, address))
        return;
    (void)walk_keep(address, layout->code_span);
    (void)python_keep_object(scratch_u64(walk, layout->offsets.code_name));
    (void)python_keep_object(scratch_u64(walk, layout->offsets.code_file));
    (void)python_keep_object(scratch_u64(walk, layout->offsets.code_line_table));
}
