/*
 * Finds the method that a Ruby frame belongs to, and the key that tells its function from every
 * other. Freestanding: naming uses it too, to see that what it read is still that function.
 */
#pragma once

#include "runtimes/ruby/layout.h"

/* The bits of a key that ruby_origin() gives, and that naming does not check. */
#define RUBY_KEY_ORIGIN 0xffffffUL
/* In a method's key: define_method made it, so that no file tells its name. */
#define RUBY_KEY_MADE 2UL
#define RUBY_PATH_END_WORDS 5
#define RUBY_NIL_MAX 8

INLINE const struct ruby_offsets *ruby_offsets(const struct walk *walk)
{
    return &((const struct ruby_layout *)walk_layout(walk))->offsets;
}

INLINE u64 ruby_read_imemo(struct walk *walk, u64 object)
{
    return object && walk_read_scratch(walk, RUBY_SLOT_BYTES, object)
               ? scratch_u64(walk, 0) & RUBY_IMEMO_MASK
               : 0;
}

/* The method entry that a slot of an environment leads to, or 0. It is left in the scratch area. */
ROUTINE u64 ruby_read_method(u64 slot)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    u64 kind = ruby_read_imemo(walk, slot);
    /* Once a method has used $~ or $_, what holds those stands in for it. */
    if (kind == RUBY_IMEMO_SVAR) {
        slot = scratch_u64(walk, RUBY_SVAR_METHOD);
        kind = ruby_read_imemo(walk, slot);
    }
    return kind == RUBY_IMEMO_METHOD ? slot : 0;
}

/*
 * For the method entry in the scratch area; 0 unless it runs `iseq`, if that is given. Ruby never
 * reuses a serial number, whatever becomes of the addresses.
 */
ROUTINE u64 ruby_method_key(u64 iseq)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct ruby_offsets *at = ruby_offsets(walk);
    u64 owner = scratch_u64(walk, RUBY_ENTRY_OWNER);
    if (!walk_read_scratch(walk, GREATER(at->definition_id, at->definition_serial) + WORD_BYTES,
                           scratch_u64(walk, RUBY_ENTRY_DEFINITION)) ||
        (iseq && scratch_u64(walk, at->definition_iseq) != iseq))
        return 0;
    bool is_made = (scratch_u64(walk, 0) & RUBY_DEFINITION_MASK) == RUBY_DEFINED_BY_BLOCK;
    u64 serial = at->definition_serial
                     ? scratch_u64(walk, at->definition_serial)
                     : walk_word(walk_word(owner + at->class_extension) + at->class_serial);
    u64 key = hash_mix(hash_mix(owner, serial), scratch_u64(walk, at->definition_id));
    key = hash_mix(key, scratch_u64(walk, at->definition_iseq)) & ~RUBY_KEY_MADE;
    return key | is_made * RUBY_KEY_MADE | 1;
}

/* Reads an iseq's body, up to its first line, into the scratch area. */
INLINE bool ruby_read_body(struct walk *walk, u64 iseq)
{
    return ruby_read_imemo(walk, iseq) == RUBY_IMEMO_ISEQ &&
           walk_read_scratch(walk, ruby_offsets(walk)->body_base_label + 3 * WORD_BYTES,
                             scratch_u64(walk, RUBY_ISEQ_BODY));
}

/* For code that has no serial number. Without a method to vouch for it, its texts count too. */
ROUTINE u64 ruby_code_key(u64 iseq, u64 method_key)
{
    struct walk *walk = walk_current();
    /* A method's code in another kind of frame is left over from an earlier call. */
    if (!walk || !ruby_read_body(walk, iseq) ||
        scratch_u8(walk, RUBY_BODY_TYPE) == RUBY_METHOD_CODE)
        return 0;
    const struct ruby_offsets *at = ruby_offsets(walk);
    u64 label = scratch_u64(walk, at->body_base_label + WORD_BYTES);
    u64 key = hash_mix(method_key, scratch_u64(walk, at->body_code));
    key = hash_mix(key, scratch_u64(walk, at->body_path));
    key = hash_mix(key, (u64)scratch_u32(walk, at->body_base_label + 2 * WORD_BYTES) << 32 |
                            scratch_u32(walk, at->body_size));
    key = hash_mix(key, label);
    if (!method_key && walk_read_scratch(walk, RUBY_SLOT_BYTES, label))
        for (u32 i = 2; i < RUBY_SLOT_BYTES / WORD_BYTES; i++)
            key = hash_mix(key, walk->scratch[i]);
    return key | 1;
}

/* 0 if these are not a function. */
INLINE u64 ruby_function_key(u32 type, u64 iseq, u64 method_key)
{
    u64 key = method_key;
    if (type != RUBY_OUTSIDE_METHOD && !key)
        return 0;
    if (type != RUBY_METHOD && type != RUBY_C_METHOD && !(key = ruby_code_key(iseq, key)))
        return 0;
    return (hash_mix(key, iseq + type) | 1UL << 63) & ~RUBY_KEY_ORIGIN;
}

/*
 * Forks share their names, yet two that go on to load look-alike code give it the same addresses
 * and serial numbers. So the end of its file's path counts too. Code that is from no file is named
 * for each process.
 */
ROUTINE u64 ruby_origin(u64 iseq)
{
    struct walk *walk = walk_current();
    if (!walk || !ruby_read_body(walk, iseq))
        return 0;
    const struct ruby_offsets *at = ruby_offsets(walk);
    const struct ruby_object *object = (const void *)walk->scratch;
    u64 path = scratch_u64(walk, at->body_path);
    u64 real_path = at->paths_apart ? scratch_u64(walk, at->body_path + WORD_BYTES) : path;
    bool was_read = walk_read_scratch(walk, RUBY_SLOT_BYTES, path);
    if (was_read && (object->flags & RUBY_OBJECT_MASK) == RUBY_ARRAY_OBJECT) {
        path = object->words[0];
        real_path = object->words[1];
        was_read = walk_read_scratch(walk, RUBY_SLOT_BYTES, path);
    }
    struct ruby_text text = ruby_text_of(at, object, path);
    u64 size = LESSER(text.length, RUBY_PATH_END_WORDS * WORD_BYTES);
    __builtin_memset(walk->scratch, 0, RUBY_PATH_END_WORDS * WORD_BYTES);
    if (!was_read || !walk_read_scratch(walk, size, text.bytes + text.length - size))
        return walk->cursor.process;
    /* The VM's own code, such as <internal:array>, may have no real path either. */
    if (real_path <= RUBY_NIL_MAX && scratch_u8(walk, size - 1) != '>')
        return walk->cursor.process;
    u64 origin = text.length;
    for (u32 i = 0; i < RUBY_PATH_END_WORDS; i++)
        origin = hash_mix(origin, walk->scratch[i]);
    return origin;
}
