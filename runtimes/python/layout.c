#include "runtimes/python/layout.h"

static const struct {
    u32 major, minor;
    struct python_offsets offsets;
} versions[] = {
    {3,
     11,
     {.runtime_thread_key = 596,
      .thread_cframe = 56,
      .thread_id = 152,
      .cframe_current_frame = 8,
      .cframe_previous = 16,
      .frame_code = 32,
      .frame_previous = 48,
      .frame_instruction = 56,
      .frame_is_entry = 68,
      .frame_size = 72,
      .code_first_line = 72,
      .code_file = 112,
      .code_name = 128,
      .code_line_table = 136,
      .code_instructions = 184,
      .text_length = 16,
      .text_state = 32,
      .text_ascii_data = 48,
      .text_compact_data = 72,
      .bytes_size = 16,
      .bytes_data = 32}},
};

const struct python_offsets *python_offsets_for(u32 major, u32 minor)
{
    for (size_t i = 0; i < LENGTH(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            return &versions[i].offsets;
    return NULL;
}
