#include "runtimes/node/layout.h"

#define V8(major, minor) ((major) * 100 + (minor))

/* Each has been run through the tests. */
static const u32 known_versions[] = {
    V8(6, 8),  V8(7, 0),  V8(7, 8),  V8(7, 9),  V8(8, 4),  V8(8, 6),
    V8(9, 4),  V8(9, 6),  V8(10, 2), V8(10, 8), V8(11, 3), V8(11, 8),
    V8(12, 4), V8(12, 9), V8(13, 6), V8(14, 1), V8(14, 6),
};

static const struct node_offsets oldest = {
    .function_shared = 24,
    .shared_data = 8,
    .shared_name = 16,
    .shared_script = 32,
    .shared_inferred_name = 48,
    .shared_literal_id = 56,
    .shared_start = 72,
    .script_id = 72,
    .string_length = 20,
    .string_body = 24,
    .scope_counts = 24,
    .scope_variables = 48,
    .bytecode_positions = 32,
    .bytecode_body = 58,
    .code_header = 64,
    .code_deopt_data = 16,
    .code_positions = 24,
    .deopt_literals = 2,
    .deopt_shared = 6,
    .deopt_inlinings = 8,
    .frame_bytecode = 24,
    .bytecode_register = REGISTER_R14,
    .builtins_on_heap = true,
    .infers_callees = true,
};

/* Applies what changed with this version. */
static void update(struct node_offsets *at, u32 version)
{
    switch (version) {
    case V8(7, 0):
        at->shared_inferred_name = at->shared_start = 0;
        at->shared_literal_id = 44; /* it has none; the place of the `function` token serves */
        at->script_id = 64;
        at->scope_variables = 40;
        at->deopt_inlinings = 7;
        break;
    case V8(7, 8):
        at->shared_literal_id = 52;
        at->string_length = 12;
        at->string_body = 16;
        at->bytecode_body = 54;
        at->position_shift = 1;
        at->builtins_on_heap = at->infers_callees = false;
        break;
    case V8(8, 4):
        at->code_header = 96;
        at->positions_start_before_entry = true;
        break;
    case V8(9, 4):
        at->frame_bytecode = 32;
        at->scope_counts = 16;
        at->scope_variables = 32;
        at->bytecode_register = REGISTER_R12;
        break;
    case V8(9, 6):
        at->code_header = 128;
        break;
    case V8(10, 2):
        at->bytecode_body = 56;
        at->scope_hashes_many_names = true;
        break;
    case V8(10, 8):
        at->bytecode_body = 54;
        break;
    case V8(11, 3):
        at->code_header = 16;
        at->code_is_split = true;
        break;
    case V8(11, 8):
        at->function_shared = 32;
        at->bytecode_body = 52;
        at->code_header = 32;
        at->code_deopt_data = 8;
        at->code_positions = 16;
        break;
    case V8(12, 4):
        at->bytecode_positions = 24;
        at->bytecode_body = 64;
        break;
    case V8(12, 9):
        at->shared_name = 24;
        at->shared_script = 40;
        at->shared_literal_id = 60;
        at->scope_start = 32;
        at->scope_variables = 48;
        break;
    case V8(13, 6):
        at->shared_has_serial = true;
        at->safepoint_count = 4;
        at->deopt_literals = 3;
        at->deopt_shared = 7;
        at->deopt_inlinings = 8;
        break;
    case V8(14, 1):
        at->positions_have_flags = true;
        break;
    default:
        break;
    }
}

bool node_offsets_for(u32 major, u32 minor, struct node_offsets *ret)
{
    *ret = oldest;
    for (size_t i = 0; i < LENGTH(known_versions); i++) {
        update(ret, known_versions[i]);
        if (known_versions[i] / 100 == major && known_versions[i] % 100 == minor)
            return true;
    }
    return false;
}
