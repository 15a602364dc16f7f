/* V8's heap objects, as far as both the walker and naming read them. Freestanding. */
#pragma once

#include "runtimes/node/layout.h"

#define NODE_NO_TYPE 0xffff
/* Instructions start at a multiple of this. */
#define NODE_CODE_ALIGNMENT 32UL
/* So aligned, this many bytes never hold instructions of two code objects. */
#define NODE_LINE_BYTES 64UL
#define NODE_SEARCH_BLOCKS 128
#define NODE_SEARCH_BYTES (NODE_SEARCH_BLOCKS * (u64)WALK_SCRATCH_BYTES)
/* The part of a frame's key that is its function's alone. */
#define NODE_KEY_FUNCTION 0xffffffff00000000

enum node_frame_type {
    /* address: the shared function info; extra: the pc in generated code, or 0. */
    NODE_FUNCTION,
    /* Generated code with no known function. address: its first instruction; extra: the frame. */
    NODE_CODE,
    NODE_BUILTIN, /* position: the offset in the builtins */
    NODE_LOST,    /* an interpreted function that moved before a deferred walk read it */
};

enum node_note {
    NODE_NOTE_SCRIPT, /* its id, with the low bit set */
    NODE_NOTE_SCRIPT_MAP,
};

/* In walk_cursor.remembered. */
struct node_progress {
    u64 script; /* of the frame before, which is most often this frame's too */
    u64 script_id;
    u64 live_frame; /* the interpreter's registers still describe this frame */
    u64 bytecode_map;
};

/* A pointer to an object is its address plus one. */
INLINE bool node_is_object(u64 word)
{
    return (word & 0xffff800000000007) == 1 && word > PAGE_BYTES;
}

INLINE u64 node_field(u64 object, u64 offset)
{
    return node_is_object(object) ? walk_word(object - 1 + offset) : 0;
}

INLINE bool node_is_integer(u64 word)
{
    return (u32)word == 0;
}

INLINE s32 node_integer(u64 word)
{
    return (s32)(word >> 32);
}

INLINE u16 node_type_in(u64 map)
{
    u64 word = node_field(map, NODE_MAP_WORDS);
    return word ? (u16)(word >> (NODE_MAP_TYPE - NODE_MAP_WORDS) * 8) : NODE_NO_TYPE;
}

INLINE u16 node_type_of(u64 object)
{
    return node_type_in(node_field(object, 0));
}

/* A script's id, with the low bit set. Just that bit for a debug info, and 0 for all else. */
INLINE u64 node_script_id(struct walk *walk, u64 script)
{
    const struct node_layout *layout = walk_layout(walk);
    u64 map = node_field(script, 0);
    u64 type = walk_noted(walk, NODE_NOTE_SCRIPT_MAP, map) ?: node_type_in(map);
    walk_note(walk, NODE_NOTE_SCRIPT_MAP, map, type);
    if (type == layout->types.script)
        return node_field(script, layout->offsets.script_id) | 1;
    return type == layout->types.debug_info;
}

/* The same for the shared function info in the scratch area, from a memo if that can be trusted. */
INLINE u64 node_script_id_of(struct walk *walk, u64 shared, u64 script)
{
    const struct node_offsets *at = &((const struct node_layout *)walk_layout(walk))->offsets;
    if (!at->shared_has_serial)
        return node_script_id(walk, script);
    u64 serial = scratch_u32(walk, at->shared_literal_id + sizeof(u32));
    u64 key = hash_mix(hash_mix(shared, script), serial);
    u64 id = walk_recall(walk, key);
    if (!id && (id = node_script_id(walk, script)))
        walk_memorise(walk, key, id);
    return id;
}

/*
 * Tells a function from any other that had or will have the address of its shared function info.
 * 0 for anything else, and for a builtin, which has no script.
 */
INLINE u64 node_hot_function_key(struct walk *walk, u64 shared)
{
    const struct node_layout *layout = walk_layout(walk);
    const struct node_offsets *at = &layout->offsets;
    struct node_progress *progress = (void *)walk->cursor.remembered;
    u64 size = at->shared_literal_id + (1 + at->shared_has_serial) * sizeof(u32);
    if (!node_is_object(shared) || !walk_read_scratch(walk, size, shared - 1))
        return 0;
    u64 script = scratch_u64(walk, at->shared_script);
    if (script != progress->script || !script) {
        u64 id =
            walk_noted(walk, NODE_NOTE_SCRIPT, script) ?: node_script_id_of(walk, shared, script);
        if (!id)
            return 0;
        walk_note(walk, NODE_NOTE_SCRIPT, script, id);
        progress->script = script;
        progress->script_id = id - 1;
    }
    return hash_mix(shared, progress->script_id | scratch_u32(walk, at->shared_literal_id)) |
           1UL << 63;
}

ROUTINE u64 node_function_key(u64 shared)
{
    struct walk *walk = walk_current();
    return walk ? node_hot_function_key(walk, shared) : 0;
}

/* Folds in the line of instructions around `pc`: code is freed, and other code takes its place. */
INLINE u64 node_mix_line(u64 key, u64 pc)
{
    struct walk *walk = walk_current();
    u64 line = pc & ~(NODE_LINE_BYTES - 1);
    if (!walk || !walk_read(walk->scratch, NODE_LINE_BYTES, line))
        return key;
    key = hash_mix(key, line);
    for (u32 i = 0; i < NODE_LINE_BYTES / WORD_BYTES; i++)
        key = hash_mix(key, walk->scratch[i]);
    return key;
}

/* `bytecode` is 0 unless the frame is an interpreter's, and `pc` is 0 in the binary's builtins. */
INLINE u64 node_frame_key(u64 function_key, u64 bytecode, u64 pc)
{
    u64 key = hash_mix(function_key, bytecode);
    if (pc)
        key = node_mix_line(key, pc);
    return (function_key & NODE_KEY_FUNCTION) | (key & ~NODE_KEY_FUNCTION);
}

/* A position holds the pc's place in its line, and above that an interpreter's offset or 0. */
INLINE u32 node_position(u64 bytecode_offset, u64 pc)
{
    return (u32)(bytecode_offset * NODE_LINE_BYTES + pc % NODE_LINE_BYTES);
}

/* Code points at arrays, whose length lies where a map has its type. A map's map is its own. */
INLINE bool node_is_map(u64 object)
{
    u64 map = walk_word(object - 1);
    return walk_word(map - 1) == map;
}

/*
 * The last code header in the block that ends at `last`; 0 if there is none, and 1 if the block
 * cannot be read. It can call no routine: BPF allows eight nested calls, and this is the eighth.
 */
ROUTINE u64 node_header_in_block(u64 last)
{
    struct walk *walk = walk_current();
    u64 block = last & ~(WALK_SCRATCH_BYTES - 1UL);
    if (!walk || !walk_read(walk->scratch, WALK_SCRATCH_BYTES, block))
        return 1;
    u16 wanted = ((const struct node_layout *)walk_layout(walk))->types.instructions;
    for (u64 i = 0; i < WALK_SCRATCH_BYTES / NODE_CODE_ALIGNMENT; i++) {
        u64 header = last - i * NODE_CODE_ALIGNMENT;
        if (header < block)
            break;
        u64 map = scratch_u64(walk, header);
        if ((u16)node_field(map, NODE_MAP_TYPE) == wanted && node_is_map(map))
            return header;
    }
    return 0;
}

/*
 * The first instruction of the code that holds `pc`, or 0 if that is not within NODE_SEARCH_BYTES.
 * A function's own code field will not do: it points elsewhere after OSR or a change of tier.
 */
ROUTINE u64 node_code_start(u64 pc)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    u64 header_size = ((const struct node_layout *)walk_layout(walk))->offsets.code_header;
    u64 last = (pc & ~(NODE_CODE_ALIGNMENT - 1)) - header_size;
    for (u32 i = 0; i < NODE_SEARCH_BLOCKS; i++) {
        u64 header = node_header_in_block(last);
        if (header)
            return header == 1 ? 0 : header + header_size;
        last -= (last % WALK_SCRATCH_BYTES & ~(NODE_CODE_ALIGNMENT - 1)) + NODE_CODE_ALIGNMENT;
    }
    return 0;
}

/* For code that has no function. Its header points at objects that are its own. */
INLINE u64 node_code_key(const struct node_layout *layout, u64 start)
{
    u64 object = start - layout->offsets.code_header + 1;
    return node_mix_line(hash_mix(node_field(object, 8), node_field(object, 16)), start);
}
