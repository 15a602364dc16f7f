/* Recognises CRuby, in an executable or in libruby, and works out its layout. */
#include "runtimes/ruby/accessors.h"
#include "runtimes/ruby/names.h"
#include "runtimes/ruby/objects.h"

#define VERSION_BYTES_MAX 16
/* The array of names is this far into the symbol table. Code may refer to either. */
#define SYMBOLS_NAMES 16

static bool ruby_recognise(struct module *module)
{
    struct module_symbol symbol;
    return module_find_export(module, "ruby_version", &symbol) == 0 &&
           module_find_export(module, "ruby_init", &symbol) == 0;
}

/* NULL unless it starts with two numbers. */
static const char *version_of(struct module *module, u32 *ret_major, u32 *ret_minor)
{
    struct module_symbol symbol = {};
    (void)module_find_export(module, "ruby_version", &symbol);
    const char *text =
        span_text(span_part(module_span(module, symbol.address), 0, VERSION_BYTES_MAX), 0);
    if (!text || text[strspn(text, "0123456789.")])
        return nullptr;
    char *end;
    *ret_major = (u32)strtoul(text, &end, 10);
    if (*end != '.')
        return nullptr;
    *ret_minor = (u32)strtoul(end + 1, nullptr, 10);
    return text;
}

static struct address_range moved(struct address_range range, u64 bias)
{
    return (struct address_range){range.start + bias, range.end + bias};
}

static struct address_range mapping_around(const struct target *target, u64 address)
{
    for (size_t i = 0; i < target->range_count; i++)
        if (address >= target->ranges[i].start && address < target->ranges[i].end)
            return (struct address_range){target->ranges[i].start, target->ranges[i].end};
    return (struct address_range){};
}

/* The versions of its imports are named near the start of the file. */
static bool uses_glibc(const struct module *module)
{
    struct span start = span_part(module_image(module), 0, 4 * MIB);
    return start.bytes && memmem(start.bytes, start.size, "\0GLIBC_2.", strlen("GLIBC_2.") + 1);
}

/* The table is the global by which the ID of `+` has that name. */
static bool find_symbol_names(const struct target *target, const struct loaded_module *binary,
                              struct ruby_layout *layout)
{
    struct target trial = {.memory = target->memory, .layout = layout};
    struct ruby_data_references globals = ruby_find_symbol_data(binary->module);
    for (size_t i = 0; i < 2 * globals.count; i++) {
        layout->symbol_names = globals.addresses[i / 2] + binary->bias + i % 2 * SYMBOLS_NAMES;
        AUTO_FREE char *name = ruby_id_name(&trial, '+');
        if (name && strcmp(name, "+") == 0)
            return true;
    }
    return false;
}

static u64 word_in(const struct target *target, const struct loaded_module *binary, u64 address)
{
    return address ? memory_word(&target->memory, address + binary->bias) : 0;
}

static u64 exported_word(const struct target *target, const struct loaded_module *binary,
                         const char *name)
{
    return memory_word(&target->memory, loaded_symbol(binary, name));
}

static int ruby_attach(const struct target *target, const struct loaded_module *binary,
                       struct attachment *ret)
{
    u32 major, minor;
    const char *version = version_of(binary->module, &major, &minor);
    if (!version)
        return attachment_refuse(ret, "its version cannot be read");
    const struct ruby_offsets *offsets = ruby_offsets_for(major, minor);
    if (!offsets)
        return attachment_refuse(ret, "version %s is not supported", version);
    if (!uses_glibc(binary->module))
        return attachment_refuse(ret, "only builds for glibc are supported");

    struct ruby_eval_code code;
    struct ruby_slot_access slot;
    u32 vm_shapes = offsets->shape_size ? ruby_find_shapes(binary->module) : 0;
    if (!ruby_find_eval_code(binary->module, &code) ||
        !ruby_find_thread_slot(binary->module, &slot) || (offsets->shape_size && !vm_shapes))
        return attachment_refuse(ret, "this build of %s was compiled in an unknown way", version);

    /* Arrays get their class after symbols and threads are set up. */
    bool has_started = exported_word(target, binary, "rb_cArray") != 0;
    struct ruby_layout layout = {.offsets = *offsets};
    if (!find_symbol_names(target, binary, &layout))
        return has_started ? ATTACHMENT_DOUBT(ret, "this build of %s hides its symbols", version)
                           : -EAGAIN;

    layout.dispatch = moved(code.dispatch, binary->bias);
    layout.text = mapping_around(target, layout.dispatch.start);
    layout.gc = ruby_find_collector(binary->module);
    layout.thread = (struct ruby_thread_slot){
        .kind = slot.kind,
        .index = (u32)word_in(target, binary, slot.index_at),
        .offset = slot.offset + word_in(target, binary, slot.offset_at),
    };
    if (vm_shapes)
        layout.shapes = memory_word(
            &target->memory, exported_word(target, binary, "ruby_current_vm_ptr") + vm_shapes);
    struct module_symbol loop = {code.loop.start, code.loop.end - code.loop.start};
    attachment_add_eval_function(ret, binary, loop);
    ret->groups_start_early = true;
    attachment_accept(ret, &layout, sizeof(layout), version);
    return 0;
}

const struct runtime ruby_runtime = {
    .recognise = ruby_recognise,
    .attach = ruby_attach,
    .load_function = ruby_load_function,
    .describe = ruby_describe,
};
