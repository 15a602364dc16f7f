/* One row for each version that has been run. docs/ruby.md says how to add one. */
#include "runtimes/ruby/offsets.h"

// clang-format off
#define KINDS_2_3 .kinds = {0, 0x11, 0x41, 0x61, 0x81, 0xc1, 0x200}
#define KINDS_2_4 .kinds = {16, 0x11, 0x44, 0x55, 0x77, 0xbb, 0x20}
#define KINDS_2_5 .kinds = {16, 0x11, 0x44, 0x55, 0x66, 0x99, 0x20}

#define THREAD(vm, context, running, stack, machine_stack) \
    .thread_vm = (vm), .thread_context = (context), .vm_running_thread = (running), \
    .context_stack = (stack), .context_machine_stack = (machine_stack)
#define FRAME(size, env, jit_return) \
    .frame_size = (size), .frame_env = (env), .frame_jit_return = (jit_return)
#define BODY(size, code, path, base_label, local_iseq) \
    .body_size = (size), .body_code = (code), .body_path = (path), \
    .body_base_label = (base_label), .body_local_iseq = (local_iseq)
#define LINES(table, count, index, size) \
    .body_lines = (table), .body_line_count = (count), .body_line_index = (index), \
    .line_size = (size)
#define DEFINITION(iseq, id, serial) \
    .definition_iseq = (iseq), .definition_id = (id), .definition_serial = (serial)
/* A class has its name and what it is attached to among its variables, or else in fields. */
#define VARIABLES(extension, variables, serial) \
    .class_extension = (extension), .class_variables = (variables), .class_serial = (serial), \
    .singleton_flag = 0x1000
#define FIELDS(path, attached, singleton) \
    .class_path = (path), .class_attached = (attached), .singleton_flag = (singleton)

static const struct {
    u32 major, minor;
    struct ruby_offsets offsets;
} versions[] = {
    {2, 3, {THREAD(24, 0, 288, 32, 512), FRAME(64, 40, 0), .frame_flags = 24, KINDS_2_3,
            BODY(12, 16, 72, 88, 144), LINES(112, 200, 0, 8), DEFINITION(16, 40, 0),
            VARIABLES(24, 8, 56), .paths_apart = true, .chained_tables = true}},
    {2, 4, {THREAD(24, 0, 288, 32, 496), FRAME(48, 32, 0), KINDS_2_4,
            BODY(4, 8, 64, 80, 136), LINES(104, 192, 0, 8), DEFINITION(16, 40, 0),
            VARIABLES(24, 8, 56), .paths_apart = true}},
    {2, 5, {THREAD(24, 32, 288, 0, 168), FRAME(48, 32, 0), KINDS_2_5,
            BODY(4, 8, 64, 72, 144), LINES(112, 200, 0, 12), DEFINITION(8, 32, 0),
            VARIABLES(24, 8, 56)}},
    {2, 6, {THREAD(24, 32, 200, 0, 152), FRAME(56, 32, 0), KINDS_2_5,
            BODY(4, 8, 64, 72, 176), LINES(120, 136, 144, 8), DEFINITION(8, 32, 0),
            VARIABLES(24, 8, 56)}},
    {2, 7, {THREAD(24, 32, 200, 0, 152), FRAME(56, 32, 0), KINDS_2_5,
            BODY(4, 8, 64, 72, 176), LINES(120, 136, 144, 8), DEFINITION(8, 32, 40),
            VARIABLES(24, 8, 0)}},
    {3, 0, {THREAD(32, 40, 0, 0, 152), FRAME(56, 32, 0), KINDS_2_5,
            BODY(4, 8, 64, 72, 176), LINES(120, 136, 144, 8), DEFINITION(8, 32, 40),
            .old_flags = 0x60, VARIABLES(24, 8, 0)}},
    {3, 1, {THREAD(32, 40, 0, 0, 144), FRAME(64, 32, 56), KINDS_2_5,
            BODY(4, 8, 64, 72, 176), LINES(120, 136, 144, 12), DEFINITION(8, 32, 40),
            .old_flags = 0x60, VARIABLES(24, 8, 0)}},
    {3, 2, {THREAD(32, 48, 0, 0, 152), FRAME(64, 32, 56), KINDS_2_5,
            BODY(4, 8, 64, 72, 168), LINES(112, 128, 136, 12), DEFINITION(8, 32, 40),
            .old_flags = 0x60, VARIABLES(0, 32, 0), .shape_size = 32, .sized_slots = true}},
    {3, 3, {THREAD(32, 48, 0, 0, 152), FRAME(56, 32, 48), KINDS_2_5,
            BODY(4, 8, 64, 72, 168), LINES(112, 128, 136, 12), DEFINITION(8, 32, 40),
            .old_flags = 0x20, FIELDS(152, 128, 0x1000), .sized_slots = true,
            .frames_are_fenced = true}},
    {3, 4, {THREAD(32, 48, 0, 0, 144), FRAME(56, 32, 48), KINDS_2_5,
            BODY(4, 8, 64, 72, 168), LINES(112, 128, 136, 12), DEFINITION(8, 32, 40),
            .old_flags = 0x20, FIELDS(152, 128, 0x2000), .sized_slots = true,
            .frames_are_fenced = true}},
    {4, 0, {THREAD(32, 48, 0, 0, 176), FRAME(56, 32, 48), KINDS_2_5,
            BODY(4, 8, 64, 72, 176), LINES(112, 128, 136, 12), DEFINITION(8, 32, 40),
            .old_flags = 0x20, FIELDS(152, 136, 0x2000), .sized_slots = true,
            .frames_are_fenced = true}},
};
// clang-format on

const struct ruby_offsets *ruby_offsets_for(u32 major, u32 minor)
{
    for (size_t i = 0; i < LENGTH(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            return &versions[i].offsets;
    return nullptr;
}
