/* Where a Node process keeps what its walker and names need. Freestanding. */
#pragma once

#include "native/walk.h"

/* Offsets and forms that V8's post-mortem symbols leave out for some version, or for all. */
struct node_offsets {
    u8 function_shared;
    u8 shared_data, shared_name, shared_script, shared_literal_id;
    u8 shared_start, shared_inferred_name; /* 0 where the scope info alone has them */
    u8 script_id;
    u8 string_length, string_body;
    u8 scope_counts;    /* of parameters; that of context locals is the last of the counts */
    u8 scope_start;     /* 0 where it follows the inferred name */
    u8 scope_variables; /* where the variable part begins */
    bool scope_hashes_many_names;
    u8 bytecode_positions, bytecode_body;
    u8 code_header; /* from the object that holds instructions to the first of them */
    u8 code_deopt_data, code_positions;
    u8 code_size, safepoint_count;                    /* for Maglev; 0 where there is none */
    u8 deopt_literals, deopt_shared, deopt_inlinings; /* indices */
    u8 position_shift;                                /* of a source position's script offset */
    bool positions_start_before_entry, positions_have_flags;
    u8 frame_bytecode; /* below the frame pointer; the bytecode offset is in the next slot down */
    u8 bytecode_register;
    bool shared_has_serial; /* after its literal id; an isolate never gives one out twice */
    bool builtins_on_heap;
    bool infers_callees; /* as the names of arrow functions that are passed to them */
    bool code_is_split;  /* into an instruction stream and a code object */
};

/* Instance types; NODE_ABSENT for one that this version lacks. */
struct node_types {
    u16 first_nonstring;
    u16 shared, script, debug_info, scope_info, regexp, oddball;
    u16 bytecode, interpreter_data, baseline_data, code, code_wrapper, instructions;
    u16 bytes, trusted_bytes;
};

/* Frame types, as the markers that stand in a frame in place of a context. */
struct node_markers {
    u16 construct, fast_construct, adaptor, regexp;
};

#define NODE_ABSENT 0xfffe

#define NODE_NOT_IN_FILE (1UL << 62)

/* All zeroes where the builtins are on the heap. */
struct node_builtins {
    u64 start;
    u64 size;
    u64 file_offset;
    /* What names them where no symbol does. */
    u64 names;
    u64 table;
    u32 table_origin; /* the offset from `start` of what the table calls 0 */
    u16 table_stride, table_count;
};

struct node_layout {
    u64 text_start, text_size;
    struct node_builtins builtins;
    u64 bytecode_sizes; /* a row of `bytecode_count` for each operand width */
    u64 identity;       /* tells this process's entries in the helper's caches from others' */
    u32 module;
    u32 bytecode_count;
    struct node_types types;
    struct node_markers markers;
    struct node_offsets offsets;
};

/* The same in every version. */
#define NODE_MAP_WORDS 8
#define NODE_MAP_TYPE 12
#define NODE_ARRAY_LENGTH 8
#define NODE_ARRAY_BODY 16
#define NODE_SCRIPT_SOURCE 8
#define NODE_SCRIPT_NAME 16
#define NODE_SCRIPT_FIRST_LINE 24
#define NODE_FRAME_CONTEXT 8
#define NODE_FRAME_FUNCTION 16
#define NODE_STREAM_CODE 8
#define NODE_STREAM_RELOCATIONS 16
/* Only where builtins are on the heap. */
#define NODE_CODE_FLAGS 44
#define NODE_CODE_KIND_MASK 0x3e
#define NODE_CODE_BUILTIN 60

/* False for a version of V8 that we cannot read. */
bool node_offsets_for(u32 major, u32 minor, struct node_offsets *ret);
