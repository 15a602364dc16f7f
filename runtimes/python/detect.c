/* Recognises CPython, in an executable or in libpython, and works out its layout. */
#include "runtimes/python/layout.h"
#include "runtimes/python/names.h"

static bool python_recognise(struct module *module)
{
    struct module_symbol symbol;
    return module_find_export(module, "PyEval_EvalFrameEx", &symbol) == 0 &&
           module_find_export(module, "PyCode_Type", &symbol) == 0;
}

static int python_attach(UNUSED const struct target *target, const struct loaded_module *binary,
                         struct attachment *ret)
{
    struct module_symbol symbol;
    const u8 *hex_version = module_find_export(binary->module, "Py_Version", &symbol) == 0
                                ? module_bytes(binary->module, symbol.address, sizeof(u32))
                                : NULL;
    if (!hex_version)
        return attachment_refuse(ret, "versions before 3.11 are not supported");
    AUTO_FREE char *version =
        format_text("%u.%u.%u", hex_version[3], hex_version[2], hex_version[1]);
    const struct python_offsets *offsets = python_offsets_for(hex_version[3], hex_version[2]);
    if (!offsets)
        return attachment_refuse(ret, "version %s is not supported", version);

    struct python_layout layout = {
        .runtime = loaded_symbol(binary, "_PyRuntime"),
        .code_type = loaded_symbol(binary, "PyCode_Type"),
        .offsets = *offsets,
    };
    if (!layout.runtime ||
        module_find_export(binary->module, "_PyEval_EvalFrameDefault", &symbol) < 0)
        return attachment_refuse(ret, "this build of %s hides the interpreter's symbols", version);
    attachment_add_eval_loop(ret, symbol.address + binary->bias, symbol.size);
    attachment_accept(ret, &layout, sizeof(layout), version);
    return 0;
}

const struct runtime python_runtime = {
    .recognise = python_recognise,
    .attach = python_attach,
    .load_function = python_load_function,
    .describe = python_describe,
};
