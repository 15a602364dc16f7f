/* Offsets within CRuby's structures, on 64-bit Linux. Freestanding. */
#pragma once

#include "native/base/types.h"

/* The same in every version. */
#define RUBY_THREAD_RACTOR 24
#define RUBY_VM_RACTOR_COUNT 24
#define RUBY_VM_LOCK_OWNER 88 /* or the next word */
#define RUBY_FRAME_PC 0
#define RUBY_FRAME_ISEQ 16
#define RUBY_ISEQ_BODY 16
#define RUBY_BODY_TYPE 0
#define RUBY_SVAR_METHOD 8
#define RUBY_ENTRY_DEFINITION 16
#define RUBY_ENTRY_OWNER 32
#define RUBY_SLOT_BYTES 40
#define RUBY_ENV_LOCAL 2

#define RUBY_OBJECT_MASK 0x1f
enum ruby_object_type {
    RUBY_CLASS_OBJECT = 2,
    RUBY_MODULE_OBJECT = 3,
    RUBY_STRING_OBJECT = 5,
    RUBY_ARRAY_OBJECT = 7,
    RUBY_SYMBOL_OBJECT = 0x14,
};

/* Set in a string that is not embedded, and in an array that is. */
#define RUBY_FLAG_EMBEDDING 0x2000
#define RUBY_STRING_LENGTH_SHIFT 14

struct ruby_object {
    u64 flags;
    u64 class;
    u64 words[3];
};

/* Part of the heap's statistics, from 3.0 on. The sum shows that a build has them so. */
struct ruby_gc_counts {
    u64 minor, major;
    u64 others[5];
    u64 all;
};

/* The VM's own objects, by their flags. */
#define RUBY_IMEMO_MASK 0x701f
#define RUBY_IMEMO_SVAR 0x201a
#define RUBY_IMEMO_METHOD 0x601a
#define RUBY_IMEMO_ISEQ 0x701a

#define RUBY_METHOD_CODE 1
#define RUBY_DEFINITION_MASK 0xf
#define RUBY_DEFINED_BY_CODE 0
#define RUBY_DEFINED_BY_BLOCK 4

/* A frame's kind is the byte at `shift` in its flags. */
struct ruby_frame_kinds {
    u8 shift, method, top, c_method, c_block, dummy;
    u16 finish; /* the flag of a frame for which vm_exec was called */
};

/* 0 stands for a field that the version lacks, or that we do not need there. */
struct ruby_offsets {
    u16 thread_vm;
    u16 thread_context; /* without one, the thread is its own context */
    u16 vm_running_thread;
    u16 context_stack; /* then its size, and the innermost frame */
    u16 context_machine_stack;

    u16 frame_size, frame_env, frame_jit_return;
    u16 frame_flags; /* without them here, they end the environment */
    struct ruby_frame_kinds kinds;
    bool frames_are_fenced; /* else one may become current before it is filled in */

    u16 body_size, body_code, body_path, body_base_label; /* then the label and the first line */
    u16 body_lines, body_line_count, body_line_index, body_local_iseq;
    u16 line_size; /* without an index, an entry has its position and then its line */

    u16 old_flags; /* all set in an object that only a major collection can free */
    u16 definition_iseq, definition_id, definition_serial;

    u16 class_extension; /* without one, the fields below are in the class itself */
    u16 class_serial, class_variables, class_path, class_attached;
    u16 singleton_flag;
    u16 shape_size;
    bool sized_slots;    /* strings and arrays may be embedded in slots of several sizes */
    bool paths_apart;    /* the real path follows the path, and is in no array with it */
    bool chained_tables; /* st_table is a linked list, or packed */
};

struct ruby_text {
    u64 bytes;
    u64 length;
};

/* Where the text is of the string that was read from `address`. */
INLINE struct ruby_text ruby_text_of(const struct ruby_offsets *at,
                                     const struct ruby_object *string, u64 address)
{
    u64 words = address + 2 * sizeof(u64);
    if (string->flags & RUBY_FLAG_EMBEDDING)
        return (struct ruby_text){string->words[1], string->words[0]};
    if (at->sized_slots)
        return (struct ruby_text){words + sizeof(u64), string->words[0]};
    return (struct ruby_text){words, string->flags >> RUBY_STRING_LENGTH_SHIFT & 0x1f};
}

/* NULL for a version that we cannot read. */
const struct ruby_offsets *ruby_offsets_for(u32 major, u32 minor);
