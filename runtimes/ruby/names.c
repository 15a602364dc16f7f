/* Names a Ruby frame from its iseq and its method entry, as Ruby 3.4 does in a backtrace. */
#include "runtimes/ruby/names.h"

#include <ctype.h>

#include "native/base/text.h"
#include "runtimes/ruby/keys.h"
#include "runtimes/ruby/lines.h"
#include "runtimes/ruby/objects.h"

/* Followed by the name and the file, each with its NUL, and the lines. */
struct ruby_function {
    u32 code; /* the low half of its address, as a frame's position is of its pc */
    u32 code_size;
    u32 first_line;
    u32 file_at;
    u32 lines_at;
};

struct method {
    u64 owner;
    u64 iseq;
    u64 id;
    u32 defined_by;
};

static bool read_method(const struct target *target, const struct ruby_offsets *at, u64 entry,
                        struct method *ret)
{
    const struct process_memory *memory = &target->memory;
    u64 definition = memory_word(memory, entry + RUBY_ENTRY_DEFINITION);
    *ret = (struct method){
        .owner = memory_word(memory, entry + RUBY_ENTRY_OWNER),
        .iseq = memory_word(memory, definition + at->definition_iseq),
        .id = memory_word(memory, definition + at->definition_id),
        .defined_by = memory_word(memory, definition) & RUBY_DEFINITION_MASK,
    };
    return ret->id != 0;
}

/* `before` is what a label says ahead of the method, such as "block in ". */
static char *method_name(const struct target *target, const struct method *method,
                         const char *before, size_t before_length)
{
    AUTO_FREE char *owner = ruby_owner_prefix(target, method->owner);
    AUTO_FREE char *name = ruby_id_name(target, method->id);
    return name ? format_text("%.*s%s%s", (int)before_length, before, owner ?: "", name) : nullptr;
}

static char *code_name(const struct target *target, const struct ruby_offsets *at, u32 type,
                       u64 body, const struct method *method)
{
    if (type == RUBY_METHOD ||
        (type == RUBY_BLOCK_AS_METHOD && method->defined_by == RUBY_DEFINED_BY_BLOCK))
        return method_name(target, method, "", 0);
    u64 labels = body + at->body_base_label;
    AUTO_FREE char *base = ruby_string(target, memory_word(&target->memory, labels));
    AUTO_FREE char *label = ruby_string(target, memory_word(&target->memory, labels + WORD_BYTES));
    if (type == RUBY_OUTSIDE_METHOD || !base || !label || !text_ends_with(label, base))
        return STEAL(label);
    if (method->defined_by == RUBY_DEFINED_BY_BLOCK)
        return method_name(target, method, "block in ", strlen("block in "));
    /* A block that is called as a method's or with another's binding is not in that method. */
    if (method->defined_by != RUBY_DEFINED_BY_CODE ||
        method->iseq != memory_word(&target->memory, body + at->body_local_iseq))
        return STEAL(label);
    return method_name(target, method, label, strlen(label) - strlen(base));
}

/* The path stands alone, or first in an array with the real path. */
static char *file_of(const struct target *target, u64 path)
{
    return ruby_string(target, ruby_array_item(target, path, 0) ?: path);
}

static void append_texts(struct buffer *to, struct ruby_function function, const char *name,
                         const char *file)
{
    function.file_at = (u32)(sizeof(function) + strlen(name) + 1);
    function.lines_at = (u32)(function.file_at + strlen(file) + 1);
    buffer_append(to, &function, sizeof(function));
    buffer_append(to, name, strlen(name) + 1);
    buffer_append(to, file, strlen(file) + 1);
}

static bool append_code(const struct target *target, const struct raw_frame *frame,
                        const struct method *method, struct buffer *to)
{
    struct walk *walk = walk_current();
    const struct ruby_offsets *at = ruby_offsets(walk);
    u64 body = memory_word(&target->memory, frame->address + RUBY_ISEQ_BODY);
    if (!ruby_read_body(walk, frame->address))
        return false;
    /* Up to 3.1, it is a Ruby integer. */
    s32 first_line = (s32)scratch_u32(walk, at->body_base_label + 2 * WORD_BYTES);
    struct ruby_function function = {
        .code = scratch_u32(walk, at->body_code),
        .code_size = scratch_u32(walk, at->body_size),
        .first_line = (u32)GREATER(first_line, 0) >> !at->sized_slots,
    };
    AUTO_FREE char *file = file_of(target, scratch_u64(walk, at->body_path));
    AUTO_FREE char *name = code_name(target, at, frame->type, body, method);
    if (!name || !file)
        return false;
    append_texts(to, function, name, file);
    return ruby_append_lines(target, body, function.code_size, to);
}

static bool has_its_key(const struct raw_frame *frame)
{
    u32 type = frame->type;
    u64 method_key = type != RUBY_OUTSIDE_METHOD && ruby_read_method(frame->extra)
                         ? ruby_method_key(type == RUBY_METHOD ? frame->address : 0)
                         : 0;
    return ruby_function_key(type, frame->address, method_key) == (frame->key & ~RUBY_KEY_ORIGIN);
}

int ruby_load_function(const struct target *target, const struct raw_frame *frame,
                       struct buffer *ret)
{
    u32 type = frame->type;
    if (type == RUBY_GC) {
        append_texts(ret, (struct ruby_function){}, "[gc]", "");
        return 0;
    }
    struct method method = {};
    if (type != RUBY_OUTSIDE_METHOD &&
        !read_method(target, ruby_offsets(walk_current()), frame->extra, &method))
        return -ESTALE;
    if (type == RUBY_C_METHOD) {
        AUTO_FREE char *name = method_name(target, &method, "", 0);
        if (!name)
            return -ESTALE;
        append_texts(ret, (struct ruby_function){}, name, "");
    } else if (!append_code(target, frame, &method, ret)) {
        return -ESTALE;
    }
    /* Last, so that it vouches for all that was read. */
    return has_its_key(frame) ? 0 : -ESTALE;
}

/* The gem that a file belongs to, less its version; else the file's own name. */
static char *package_of(const char *file)
{
    const char *gem = nullptr;
    for (const char *at = file; (at = strstr(at, "/gems/")); at++)
        gem = at + strlen("/gems/");
    const char *name = gem ?: text_file_name(file);
    size_t length = 0;
    while (name[length] && name[length] != '/' && strcmp(name + length, ".rb") != 0 &&
           !(gem && name[length] == '-' && isdigit((u8)name[length + 1])))
        length++;
    return format_text("%.*s", (int)length, name);
}

/* The pc is past the instruction that is running. */
static u32 line_of(const struct buffer *function, u32 pc)
{
    const struct ruby_function *header = (const void *)function->items;
    u32 position = (pc - header->code) / WORD_BYTES;
    struct span lines =
        span_from((struct span){function->items, function->count}, header->lines_at);
    u32 line =
        position > 0 && position <= header->code_size ? ruby_line_at(lines, position - 1) : 0;
    return line ?: header->first_line;
}

void ruby_describe(UNUSED const struct target *target, const struct buffer *function,
                   const struct raw_frame *frame, struct frame_sink *sink, size_t index)
{
    const struct ruby_function *header = (const void *)function->items;
    const char *file = (const char *)function->items + header->file_at;
    AUTO_FREE char *package = package_of(file);
    struct frame named = {.kind = FRAME_RUBY, .name = (const char *)(header + 1)};
    if (frame->address) {
        named.tier = frame->position & RUBY_COMPILED ? TIER_BASELINE : TIER_INTERPRETED;
        named.module = package;
        named.file = file;
        named.first_line = header->first_line;
        named.line = line_of(function, frame->position);
    }
    sink->add(sink, index, &named);
}
