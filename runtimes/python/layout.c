/* tests/workloads/python/offsets.c prints a version's row from its headers. */
#include "runtimes/python/layout.h"

// clang-format off
const struct python_version python_versions[] = {
    {PYTHON_VERSION(3, 15), nullptr, {
        .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
        .thread_next = 192, .thread_id = 240, .thread_frame = 208, .frame_code = 328,
        .frame_previous = 320, .frame_position = 336, .frame_mark = 352, .frame_copy = 368,
        .object_type = 472, .code_first_line = 416, .code_file = 384, .code_name = 400,
        .code_line_table = 408, .code_copies = 456, .code_size = 448, .text_state = 720,
        .text_data = 736, .bytes_data = 704,
    }},
    {PYTHON_VERSION(3, 14), nullptr, {
        .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
        .thread_next = 192, .thread_id = 216, .thread_frame = 208, .frame_code = 264,
        .frame_previous = 256, .frame_position = 272, .frame_mark = 288, .frame_copy = 304,
        .object_type = 408, .code_first_line = 352, .code_file = 320, .code_name = 336,
        .code_line_table = 344, .code_copies = 392, .code_size = 384, .text_state = 624,
        .text_data = 640, .bytes_data = 608,
    }},
    {PYTHON_VERSION(3, 13), nullptr, {
        .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
        .thread_next = 168, .thread_id = 192, .thread_frame = 184, .frame_code = 240,
        .frame_previous = 232, .frame_position = 248, .frame_mark = 264, .object_type = 360,
        .code_first_line = 312, .code_file = 280, .code_name = 296, .code_line_table = 304,
        .code_size = 344, .text_state = 544, .text_data = 560, .bytes_data = 528,
    }},
    {PYTHON_VERSION(3, 12), nullptr, {
        .runtime_interpreters = 40, .interpreter_threads = 72, .thread_next = 8, .thread_id = 136,
        .thread_frame = 56, .cframe_previous = 8, .frame_previous = 8, .frame_position = 56,
        .frame_mark = 70, .object_type = 8, .code_first_line = 68, .code_file = 112,
        .code_name = 128, .code_line_table = 136, .code_size = 192, .text_state = 32,
        .text_data = 40, .bytes_data = 32, .code_serial = 92,
    }},
    {PYTHON_VERSION(3, 11), nullptr, {
        .runtime_interpreters = 40, .interpreter_threads = 16, .thread_next = 8, .thread_id = 152,
        .thread_frame = 56, .cframe_frame = 8, .cframe_previous = 16, .frame_code = 32,
        .frame_previous = 48, .frame_position = 56, .frame_mark = 68, .object_type = 8,
        .code_first_line = 72, .code_file = 112, .code_name = 128, .code_line_table = 136,
        .code_size = 184, .text_state = 32, .text_data = 48, .bytes_data = 32,
        .function_serial = 128,
    }},
    {PYTHON_VERSION(3, 10), "Py_NewRef", {
        .runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,
        .thread_frame = 24, .frame_code = 32, .frame_previous = 24, .frame_position = 96,
        .object_type = 8, .code_first_line = 40, .code_file = 104, .code_name = 112,
        .code_line_table = 120, .code_size = 176, .text_state = 32, .text_data = 48,
        .bytes_data = 32,
    }},
    {PYTHON_VERSION(3, 9), "PyCMethod_New", {
        .runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,
        .thread_frame = 24, .frame_code = 32, .frame_previous = 24, .frame_position = 104,
        .object_type = 8, .code_first_line = 40, .code_file = 104, .code_name = 112,
        .code_line_table = 120, .code_size = 176, .text_state = 32, .text_data = 48,
        .bytes_data = 32,
    }},
    {PYTHON_VERSION(3, 8), "PyConfig_Read", {
        .runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,
        .thread_frame = 24, .frame_code = 32, .frame_previous = 24, .frame_position = 104,
        .object_type = 8, .code_first_line = 40, .code_file = 104, .code_name = 112,
        .code_line_table = 120, .code_size = 176, .text_state = 32, .text_data = 48,
        .bytes_data = 32,
    }},
    {PYTHON_VERSION(3, 7), "PyThread_tss_create", {
        .runtime_interpreters = 24, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,
        .thread_frame = 24, .frame_code = 32, .frame_previous = 24, .frame_position = 104,
        .object_type = 8, .code_first_line = 36, .code_file = 96, .code_name = 104,
        .code_line_table = 112, .code_size = 144, .text_state = 32, .text_data = 48,
        .bytes_data = 32,
    }},
    {PYTHON_VERSION(3, 6), "PyOS_FSPath", {
        .interpreter_threads = 8, .thread_next = 8, .thread_id = 152, .thread_frame = 24,
        .frame_code = 32, .frame_previous = 24, .frame_position = 120, .object_type = 8,
        .code_first_line = 36, .code_file = 96, .code_name = 104, .code_line_table = 112,
        .code_size = 144, .text_state = 32, .text_data = 48, .bytes_data = 32,
    }},
    {PYTHON_VERSION(3, 5), "PyCoro_Type", {
        .interpreter_threads = 8, .thread_next = 8, .thread_id = 152, .thread_frame = 24,
        .frame_code = 32, .frame_previous = 24, .frame_position = 120, .object_type = 8,
        .code_first_line = 112, .code_file = 96, .code_name = 104, .code_line_table = 120,
        .code_size = 144, .text_state = 32, .text_data = 48, .bytes_data = 32,
    }},
    {PYTHON_VERSION(2, 7), "_PyString_Resize", {
        .interpreter_threads = 8, .thread_id = 144, .thread_frame = 16, .frame_code = 32,
        .frame_previous = 24, .frame_position = 120, .object_type = 8, .code_first_line = 96,
        .code_file = 80, .code_name = 88, .code_line_table = 104, .code_size = 128,
        .bytes_data = 36,
    }},
    {},
};
// clang-format on
