/* Where a CPython process keeps what its walker and names need. Freestanding. */
#pragma once

#include "native/thread_keys.h"

#define PYTHON_VERSION(major, minor) ((major) << 8 | (minor))

/* A frame with this owner or a higher one stands for a call of the eval loop, and runs no code. */
#define PYTHON_OWNER_SHIM 3
/* In 3.11. */
#define PYTHON_FRAME_FUNCTION 0
/* The size of a bytes object and the length of a str are the word after the type. */
#define PYTHON_SIZE_OFFSET(offsets) ((offsets)->object_type + WORD_BYTES)
/* How much longer the header of a str is when it is not ASCII. */
#define PYTHON_TEXT_EXTRA(version) ((version) < PYTHON_VERSION(3, 12) ? 24 : 16)

/* Offsets within CPython's structures. tests/workloads/python/offsets.c says what each is. */
struct python_offsets {
    u16 runtime_interpreters, interpreter_next, interpreter_threads;
    u16 thread_next, thread_id, thread_frame;
    u16 cframe_frame, cframe_previous;
    u16 frame_code, frame_previous, frame_position, frame_mark, frame_copy;
    u16 object_type;
    u16 code_first_line, code_file, code_name, code_line_table, code_copies, code_size;
    u16 text_state, text_data;
    u16 bytes_data;
    u16 function_serial, code_serial;
};

struct python_version {
    u16 number;
    /* Before 3.11, which has Py_Version: an export that this version was the first to have. */
    const char *first_export;
    /* From 3.13 on, `offsets` says where in _Py_DebugOffsets to read each offset. */
    struct python_offsets offsets;
};

/* The newest first, and ended by number 0. */
extern const struct python_version python_versions[];

/* The start of _Py_DebugOffsets, which _PyRuntime opens with. */
struct python_description {
    char cookie[8];
    u64 version;
    u64 free_threaded;
};

/* How a thread's own state is found without going through the list of all. */
enum python_lookup {
    PYTHON_BY_GIL, /* 2.7 has a shortcut only to the thread that holds it */
    PYTHON_BY_KEY,
    PYTHON_BY_THREAD_LOCAL,
};

struct python_layout {
    u64 code_type;    /* PyCode_Type */
    u64 interpreters; /* the head of their list */
    u64 gil_holder;   /* 2.7's _PyThreadState_Current */
    enum python_lookup lookup;
    enum c_library library;
    struct thread_local_place state_place;
    u32 thread_key;
    u16 version;
    u16 frame_span, code_span; /* the bytes that hold all the fields that we read */
    u16 text_kind_bit;         /* within a str's state; "compact" and "ascii" follow the kind */
    struct python_offsets offsets;
};
