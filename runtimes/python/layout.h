/* Where a CPython process keeps what its walker and names need. Freestanding. */
#pragma once

#include "native/walk.h"

/* Offsets within CPython's structures, named after its fields. */
struct python_offsets {
    u16 runtime_thread_key;
    u16 thread_cframe, thread_id;
    u16 cframe_current_frame, cframe_previous;
    u16 frame_code, frame_previous, frame_instruction, frame_is_entry, frame_size;
    u16 code_first_line, code_file, code_name, code_line_table, code_instructions;
    u16 text_length, text_state, text_ascii_data, text_compact_data;
    u16 bytes_size, bytes_data;
};

struct python_layout {
    u64 runtime;   /* _PyRuntime */
    u64 code_type; /* PyCode_Type */
    struct python_offsets offsets;
};

#define PYTHON_OBJECT_TYPE 8

/* NULL for a version that we cannot read. */
const struct python_offsets *python_offsets_for(u32 major, u32 minor);
