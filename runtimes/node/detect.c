/* Recognises Node, in an executable or in libnode, and works out its layout. */
#include "native/base/clock.h"
#include "runtimes/node/builtins.h"
#include "runtimes/node/names.h"

static bool node_recognise(struct module *module)
{
    struct module_symbol symbol;
    return module_find_export(module, "node_module_register", &symbol) == 0;
}

static u32 constant(struct module *module, const char *name, u32 otherwise)
{
    struct module_symbol symbol;
    return module_find_export(module, name, &symbol) < 0
               ? otherwise
               : span_u32(module_span(module, symbol.address), 0);
}

/* V8's post-mortem symbols give the numbers that change with every release. */
#define TYPE(name) (u16) constant(module, "v8dbg_type_" name "_TYPE", NODE_ABSENT)
#define MARKER(name) (u16)(constant(module, "v8dbg_frametype_" name "Frame", NODE_ABSENT / 2) * 2)

static bool read_numbers(struct module *module, struct node_layout *layout)
{
    struct node_types *types = &layout->types;
    *types = (struct node_types){
        .first_nonstring = (u16)constant(module, "v8dbg_FirstNonstringType", 0),
        .shared = TYPE("SharedFunctionInfo__SHARED_FUNCTION_INFO"),
        .script = TYPE("Script__SCRIPT"),
        .debug_info = TYPE("DebugInfo__DEBUG_INFO"),
        .scope_info = TYPE("ScopeInfo__SCOPE_INFO"),
        .regexp = LESSER(TYPE("JSRegExp__JS_REG_EXP"), TYPE("JSRegExp__JS_REGEXP")),
        .oddball = TYPE("Oddball__ODDBALL"),
        .bytecode = TYPE("BytecodeArray__BYTECODE_ARRAY"),
        .interpreter_data = TYPE("InterpreterData__INTERPRETER_DATA"),
        .baseline_data = TYPE("BaselineData__BASELINE_DATA"),
        .code = TYPE("Code__CODE"),
        .code_wrapper = TYPE("CodeWrapper__CODE_WRAPPER"),
        .bytes = TYPE("ByteArray__BYTE_ARRAY"),
        .trusted_bytes = TYPE("TrustedByteArray__TRUSTED_BYTE_ARRAY"),
    };
    types->instructions =
        layout->offsets.code_is_split ? TYPE("InstructionStream__INSTRUCTION_STREAM") : types->code;
    if (layout->offsets.code_is_split)
        layout->offsets.code_size =
            (u8)constant(module, "v8dbg_class_Code__instruction_size__int", 0);
    layout->markers = (struct node_markers){
        .construct = MARKER("Construct"),
        .fast_construct = MARKER("FastConstruct"),
        .adaptor = MARKER("ArgumentsAdaptor"),
        .regexp = MARKER("Irregexp"),
    };
    return types->first_nonstring && types->script != NODE_ABSENT &&
           types->instructions != NODE_ABSENT;
}

/* The binary's own code is its longest range: a second mapping of its builtins may come first. */
static const struct code_range *find_text(const struct target *target)
{
    const struct code_range *text = nullptr;
    for (size_t i = 0; i < target->range_count; i++) {
        const struct code_range *range = &target->ranges[i];
        if (range->runtime == RUNTIME_node &&
            (!text || range->end - range->start > text->end - text->start))
            text = range;
    }
    return text;
}

static int node_attach(const struct target *target, UNUSED const struct loaded_module *first,
                       struct attachment *ret)
{
    const struct code_range *text = find_text(target);
    struct loaded_module binary;
    if (!text || target_module(text, &binary) < 0)
        return attachment_refuse(ret, "its binary changed or cannot be read");
    struct node_layout layout = {
        .text_start = text->start,
        .text_size = text->end - text->start,
        .module = text->module,
        .identity = clock_now(),
    };

    u32 major = constant(binary.module, "_ZN2v88internal7Version6major_E", 0);
    u32 minor = constant(binary.module, "_ZN2v88internal7Version6minor_E", 0);
    AUTO_FREE char *version = format_text("V8 %u.%u", major, minor);
    if (!major)
        return attachment_refuse(ret, "this build hides the version of V8");
    if (!node_offsets_for(major, minor, &layout.offsets))
        return attachment_refuse(ret, "%s is not supported; those of Node 10 to 26 are", version);
    if (!read_numbers(binary.module, &layout))
        return attachment_refuse(ret, "this build of %s has no post-mortem symbols", version);
    if (constant(binary.module, "v8dbg_TaggedSize", WORD_BYTES) != WORD_BYTES)
        return attachment_refuse(ret, "this build of %s compresses pointers", version);
    int r = node_find_builtins(target, &binary, &layout);
    if (r == -EAGAIN)
        return r;
    if (r < 0)
        return attachment_refuse(ret, "this build of %s is stripped; use one that is not", version);
    attachment_accept(ret, &layout, sizeof(layout), version);
    return 0;
}

const struct runtime node_runtime = {
    .recognise = node_recognise,
    .attach = node_attach,
    .load_function = node_load_function,
    .describe = node_describe,
};
