/* Where a HotSpot process keeps what its walker and names need. Freestanding. */
#pragma once

#include "native/walk.h"

#define JAVA_CODE_HEAPS_MAX 3
/* The offset of a field that this version lacks. */
#define JAVA_ABSENT 0xffff

/* The `type` of a raw frame. */
enum java_frame_type {
    JAVA_INTERPRETED, /* address: the Method; position: the bytecode index */
    JAVA_COMPILED,    /* address: the nmethod; position: the offset in its code, or 0 */
    JAVA_STUB,        /* address: the blob's name */
    JAVA_NATIVE_MISSED,
    JAVA_FROZEN_MISSED,
};

struct java_code_heap {
    u64 start;
    u64 size;
    u64 segment_map;
};

/* A field of a code blob that is an address in some versions, and an offset from it in others. */
struct java_place {
    u16 offset;
    u16 is_address;
};

/* Offsets within HotSpot's structures, named after its fields. */
struct java_offsets {
    u16 block_size;
    u16 blob_name, blob_size, blob_header_size, blob_frame_complete, blob_frame_words, blob_data;
    u16 blob_relocation_size, blob_mutable_data, blob_mutable_size;
    u16 nmethod_size, nmethod_method, nmethod_id, nmethod_level, nmethod_original_pc, nmethod_stubs;
    u16 nmethod_metadata, nmethod_pcs, nmethod_dependencies;
    u16 nmethod_immutable_data, nmethod_immutable_size;
    struct java_place blob_code, nmethod_deopt, nmethod_handle_deopt, nmethod_scopes;
    u16 pc_size, pc_offset, pc_scope;
    u16 method_const;
    u16 const_size, const_pool, const_words, const_flags, const_code_size, const_name;
    u16 const_signature;
    u16 pool_size, pool_holder, pool_source;
    u16 class_name, class_source, class_source_symbol;
    u16 symbol_hash, symbol_length, symbol_body;
    u16 thread_anchor, wrapper_anchor, anchor_sp, anchor_pc, anchor_fp;
};

/* For virtual threads. All zero in a JVM that has none. */
struct java_continuations {
    u64 stubs;          /* the blob that thaws frames */
    u64 return_barrier; /* the return address of a frame whose caller is still frozen */
    u64 oop_base;
    u16 thread_entry;
    /* Fields of Java objects. `tail` is 0 if they are not known. */
    u16 tail, chunk_parent, chunk_size, chunk_sp, chunk_bottom, chunk_argument_words, chunk_stack;
    u8 oop_shift;
    bool oops_are_narrow;
    bool oops_are_shifted_by_colour;
};

struct java_layout {
    u64 code_start;
    u64 code_size;
    struct java_code_heap heaps[JAVA_CODE_HEAPS_MAX];
    u64 interpreter;
    u64 interpreter_size;
    u64 call_stub;
    u64 call_stub_return;
    u32 segment_bits;
    u32 thread_key; /* the pthread key of the current JavaThread */
    u32 c_library;  /* enum c_library */
    u32 version;
    struct java_offsets offsets;
    struct java_continuations continuations;
    u64 instance; /* differs between processes */
    u32 has_lines_flag;
    bool has_thread_key;
};
