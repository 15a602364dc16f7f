#include "native/go/names.h"

#include "native/go/table.h"

struct inlined_call {
    u32 name;
    u32 call_site; /* the offset in the function of an instruction that has the call's position */
    u32 first_line;
};

static bool read_inlined_call(const struct go_function *function, u64 address,
                              struct inlined_call *ret)
{
    s32 index = go_value_at(function, function->inline_indexes, address);
    if (index < 0)
        return false;
    *ret = (struct inlined_call){};
    if (function->table->format == GO_1_20)
        return span_read(function->inline_tree, (u64)index * 16 + 4, ret, sizeof(*ret));
    return span_read(function->inline_tree, (u64)index * 20 + 12, ret,
                     offsetof(struct inlined_call, first_line));
}

static void set_position(struct frame *frame, const struct go_function *function, u64 address)
{
    const struct go_table *table = function->table;
    s32 file = go_value_at(function, function->files, address);
    s32 line = go_value_at(function, function->lines, address);
    u64 entry = ((u64)function->unit + (u64)file) * sizeof(u32);
    frame->file = file < 0 ? nullptr : span_text(table->files, span_u32(table->unit_files, entry));
    frame->line = (u32)GREATER(line, 0);
}

bool go_emit_frames(struct module *module, const struct frame *blank, struct frame_sink *sink,
                    size_t index)
{
    struct go_function function;
    struct extent gap;
    u64 address = blank->address;
    if (!go_find_function(module, address, &function, &gap))
        return false;

    struct frame frame = *blank;
    struct inlined_call call;
    for (size_t count = 1;
         count < FRAME_INLINED_MAX && read_inlined_call(&function, address, &call); count++) {
        set_position(&frame, &function, address);
        frame.name = span_text(function.table->names, call.name);
        frame.first_line = call.first_line;
        frame.inlined = true;
        if (frame.name && *frame.name)
            sink->add(sink, index, &frame);
        address = function.code.start + call.call_site;
    }
    set_position(&frame, &function, address);
    frame.name = function.name;
    s32 entry_line = go_value_at(&function, function.lines, function.code.start);
    frame.first_line = function.first_line ?: (u32)GREATER(entry_line, 0);
    frame.inlined = false;
    sink->add(sink, index, &frame);
    return true;
}

struct span go_release(struct module *module)
{
    /* A header, a length, and "go1.22.3". */
    enum {
        HEADER_BYTES = 32
    };
    struct span info = section_named(module_elf(module), ".go.buildinfo").data;
    struct span text = span_part(info, HEADER_BYTES + 1, span_u8(info, HEADER_BYTES));
    return span_starts_with(text, "go1", strlen("go1")) ? span_from(text, strlen("go"))
                                                        : (struct span){};
}
