/*
 * Tells PHP's functions apart. Freestanding.
 *
 * Without opcache, each request compiles its functions anew at addresses that others have had. So a
 * key is made of a function's name, class, file and lines, and is the same in every request and
 * every worker of a pool. The helper makes it again to vouch for what it reads.
 */
#pragma once

#include "runtimes/php/layout.h"

/* What walk_keep() can send of a string. */
#define PHP_TEXT_MAX (WALK_KEEP_BYTES - PHP_STRING_TEXT)
/* PHP's hash collides easily, so this much of the text goes with it. */
#define PHP_HASHED_TEXT_BYTES 24

enum php_text {
    PHP_NAME,
    PHP_CLASS,
    PHP_FILE,
    PHP_TEXT_COUNT,
};

/*
 * A raw frame's `type` has a bit for each text that is keyed by its address: in opcache's shared
 * memory, it may lie in a page that this worker has never touched, where BPF cannot read.
 */
#define PHP_BY_ADDRESS(text) (1U << (text))

struct php_function {
    u64 name, scope, file; /* 0 where it has none */
    u64 opcodes, opcodes_size;
    u32 first_line;
    bool is_internal;
};

INLINE u32 php_function_size(const struct php_offsets *at, bool is_internal)
{
    return is_internal ? PHP_FUNCTION_SCOPE + WORD_BYTES : at->function_line_start + sizeof(u32);
}

/* False if there is no function at `address`, as when it has just been freed. */
INLINE bool php_read_function(struct walk *walk, const struct php_offsets *at, u64 address,
                              struct php_function *ret)
{
    /* An internal function is shorter, and may end its page. */
    bool is_whole = walk_read_scratch(walk, php_function_size(at, false), address);
    if (!is_whole && !walk_read_scratch(walk, php_function_size(at, true), address))
        return false;
    u8 type = scratch_u8(walk, 0);
    *ret = (struct php_function){
        .name = scratch_u64(walk, PHP_FUNCTION_NAME),
        .scope = scratch_u64(walk, PHP_FUNCTION_SCOPE),
        .is_internal = type == PHP_INTERNAL_FUNCTION,
    };
    if (ret->is_internal)
        return true;
    /* Code that a method includes has that method's class as its scope. */
    if (!ret->name)
        ret->scope = 0;
    ret->file = scratch_u64(walk, at->function_filename);
    ret->opcodes = scratch_u64(walk, at->function_opcodes);
    ret->opcodes_size = (u64)scratch_u32(walk, at->function_last) * PHP_OP_BYTES;
    ret->first_line = scratch_u32(walk, at->function_line_start);
    return is_whole && (type == PHP_USER_FUNCTION || type == PHP_EVAL_CODE);
}

/* The header, and as much of the hashed text as is sure to be on its page. */
INLINE u64 php_text_head_size(u64 address)
{
    u64 size = PHP_STRING_TEXT + PHP_HASHED_TEXT_BYTES;
    return address % PAGE_BYTES + size <= PAGE_BYTES ? size : PHP_STRING_TEXT;
}

/* A hash of the zend_string at `address`, or 0 if there is none that can be read. */
ROUTINE u64 php_text_key(u64 address)
{
    struct walk *walk = walk_current();
    if (!address)
        return 1;
    u64 head_size = php_text_head_size(address);
    if (!walk || !walk_read_scratch(walk, head_size, address) ||
        (scratch_u32(walk, PHP_STRING_TYPE_INFO) & ~PHP_GC_FLAGS) != PHP_IS_STRING)
        return 0;
    u64 hash = scratch_u64(walk, PHP_STRING_HASH);
    u64 length = scratch_u64(walk, PHP_STRING_LENGTH);
    u64 key = hash_mix(hash, length);
    length = LESSER(length, hash ? PHP_HASHED_TEXT_BYTES : PHP_TEXT_MAX);
    u64 size = PHP_STRING_TEXT + length;
    if (size > head_size && !walk_read_scratch(walk, size, address))
        return 0;
    OPAQUE(size);
    walk->scratch[size % WALK_SCRATCH_BYTES / WORD_BYTES] &= (1UL << size % WORD_BYTES * 8) - 1;
    OPAQUE(length);
    for (u32 i = 0; i < PHP_TEXT_MAX / WORD_BYTES && i * WORD_BYTES < length; i++)
        key = hash_mix(key, walk->scratch[PHP_STRING_TEXT / WORD_BYTES + i]);
    return key | 1;
}

INLINE u64 php_class_name(u64 scope)
{
    /* One that cannot be read must not pass for none. */
    u64 name = scope ? walk_word(scope + PHP_CLASS_NAME) : 0;
    return scope && !name ? scope : name;
}

/* The part of a key that a function shares with its neighbours. */
INLINE u64 php_owner_key(u64 class_key, u64 file_key)
{
    return hash_mix(hash_mix(0, class_key), file_key);
}

/*
 * The line is in the key so that its first sample, too, brings the names along: the function and
 * its process may be gone by the time that a helper, which may have forgotten it, is asked.
 */
INLINE u64 php_frame_key(u64 owner_key, u64 name_key, u32 first_line, u32 line)
{
    return hash_mix(hash_mix(owner_key, name_key), (u64)first_line << 32 | line);
}
