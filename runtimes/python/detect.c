/* Recognises CPython, in an executable or in libpython, and works out its layout. */
#include "native/accessor.h"
#include "runtimes/python/names.h"
#include "runtimes/python/threads.h"

#define LIST_STEPS_MAX 4096
#define THREADS_TRIED_MAX 8
/* All that musl has; glibc gives out the lowest that is free. */
#define KEYS_TRIED_MAX 128
/* Until a release candidate, any layout may change. */
#define RELEASE_CANDIDATE 0xc0
#define DESCRIPTION_BYTES_MAX 1024

static bool exports(struct module *module, const char *name)
{
    struct module_symbol symbol;
    return module_find_export(module, name, &symbol) == 0;
}

static bool python_recognise(struct module *module)
{
    return exports(module, "PyEval_EvalFrameEx") && exports(module, "PyCode_Type");
}

/* The bytes that the file holds for an exported variable. */
static struct span variable(struct module *module, const char *name)
{
    struct module_symbol symbol;
    return module_find_export(module, name, &symbol) < 0 ? (struct span){}
                                                         : module_span(module, symbol.address);
}

static const struct python_version *find_version(struct module *module, u32 stated)
{
    for (const struct python_version *version = python_versions; version->number; version++) {
        if (stated ? version->number == stated >> 16 && (u8)stated >= RELEASE_CANDIDATE
                   : version->first_export && exports(module, version->first_export))
            return version;
    }
    return nullptr;
}

/* Replaces each place in _Py_DebugOffsets with the offset that is there. */
static bool read_description(struct module *module, struct python_layout *layout)
{
    struct span bytes = span_part(variable(module, "_PyRuntime"), 0, DESCRIPTION_BYTES_MAX);
    struct python_description start;
    if (!span_read(bytes, 0, &start, sizeof(start)) ||
        memcmp(start.cookie, "xdebugpy", sizeof(start.cookie)) != 0)
        return false;
    u16 offsets[sizeof(layout->offsets) / sizeof(u16)];
    memcpy(offsets, &layout->offsets, sizeof(offsets));
    for (size_t i = 0; i < LENGTH(offsets); i++) {
        u64 offset = offsets[i] ? span_u64(bytes, offsets[i]) : 0;
        if (offset > UINT16_MAX)
            return false;
        offsets[i] = (u16)offset;
    }
    memcpy(&layout->offsets, offsets, sizeof(offsets));
    if (start.free_threaded && layout->version >= PYTHON_VERSION(3, 14))
        layout->text_kind_bit = 8;
    return true;
}

/* False for a build with other structures than its version's: a fork, or some debug builds. */
static bool read_offsets(struct module *module, struct python_layout *layout)
{
    if (layout->version >= PYTHON_VERSION(3, 13) && !read_description(module, layout))
        return false;
    const struct python_offsets *at = &layout->offsets;
    layout->frame_span = GREATER(at->frame_position + WORD_BYTES, at->frame_mark + 1UL);
    layout->code_span = GREATER(at->code_line_table, at->code_first_line) + WORD_BYTES;
    /* A type has its own size, its name, and then the size of its objects. */
    u64 basic_size = PYTHON_SIZE_OFFSET(at) + 2 * WORD_BYTES;
    return span_u64(variable(module, "PyCode_Type"), basic_size) == at->code_size;
}

static bool find_globals(const struct loaded_module *binary, struct python_layout *layout)
{
    layout->code_type = loaded_symbol(binary, "PyCode_Type");
    layout->gil_holder = loaded_symbol(binary, "_PyThreadState_Current");
    if (layout->offsets.runtime_interpreters) {
        u64 runtime = loaded_symbol(binary, "_PyRuntime");
        layout->interpreters = runtime + layout->offsets.runtime_interpreters;
        return runtime != 0;
    }
    u64 address;
    if (accessor_global(binary->module, "PyInterpreterState_Head", &address) < 0)
        return false;
    layout->interpreters = address + binary->bias;
    return true;
}

/* Tries each key and each C library, until the lookup leads to this state. */
static bool fit_lookup(struct python_layout *layout, u64 state)
{
    u32 keys = layout->lookup == PYTHON_BY_KEY ? KEYS_TRIED_MAX : 1;
    for (layout->thread_key = 0; layout->thread_key < keys; layout->thread_key++)
        for (layout->library = LIBC_GLIBC; layout->library <= LIBC_MUSL; layout->library++)
            if (python_lookup_finds(layout, state))
                return true;
    return false;
}

/* Learns from the main interpreter's oldest threads. Both lists have their oldest last. */
static int learn_lookup(struct python_layout *layout)
{
    const struct python_offsets *at = &layout->offsets;
    u64 interpreter = 0;
    for (u64 i = 0, next = walk_word(layout->interpreters); next && i < LIST_STEPS_MAX; i++) {
        interpreter = next;
        next = walk_word(next + at->interpreter_next);
    }
    u64 oldest[THREADS_TRIED_MAX];
    size_t count = 0;
    for (u64 state = walk_word(interpreter + at->interpreter_threads);
         state && count < LIST_STEPS_MAX; state = walk_word(state + at->thread_next))
        oldest[count++ % THREADS_TRIED_MAX] = state;
    for (size_t i = 1; i <= LESSER(count, THREADS_TRIED_MAX); i++)
        if (fit_lookup(layout, oldest[(count - i) % THREADS_TRIED_MAX]))
            return 0;
    return -EAGAIN;
}

static int find_lookup(const struct target *target, const struct loaded_module *binary,
                       struct python_layout *layout)
{
    if (layout->version < PYTHON_VERSION(3, 0))
        return 0;
    layout->lookup = PYTHON_BY_KEY;
    if (layout->version >= PYTHON_VERSION(3, 15)) {
        layout->lookup = PYTHON_BY_THREAD_LOCAL;
        int r = accessor_thread_local(binary->module, "PyGILState_GetThisThreadState",
                                      &target->memory, binary->bias, &layout->state_place);
        if (r < 0)
            return r;
    }
    return learn_lookup(layout);
}

static int python_attach(const struct target *target, const struct loaded_module *binary,
                         struct attachment *ret)
{
    u32 stated = span_u32(variable(binary->module, "Py_Version"), 0);
    const struct python_version *version = find_version(binary->module, stated);
    if (!version && !stated)
        return attachment_refuse(ret, "of the versions before 3.5, only 2.7 is supported");
    u32 number = stated ? stated >> 16 : version->number;
    AUTO_FREE char *name =
        format_text("%u.%u%s", number >> 8, (u8)number,
                    stated && (u8)stated < RELEASE_CANDIDATE ? " (pre-release)" : "");
    if (!version)
        return attachment_refuse(ret, "version %s is not supported", name);

    struct python_layout layout = {
        .version = version->number,
        .text_kind_bit = 2,
        .offsets = version->offsets,
    };
    if (!read_offsets(binary->module, &layout))
        return attachment_refuse(ret, "this build's objects differ from those of %s", name);
    struct module_symbol eval_loop;
    const char *eval_name =
        layout.version < PYTHON_VERSION(3, 6) ? "PyEval_EvalFrameEx" : "_PyEval_EvalFrameDefault";
    if (!find_globals(binary, &layout) ||
        module_find_export(binary->module, eval_name, &eval_loop) < 0)
        return attachment_refuse(ret, "this build of %s hides the interpreter's symbols", name);
    int r = find_lookup(target, binary, &layout);
    if (r == -EAGAIN)
        return r;
    if (r < 0)
        return attachment_refuse(ret, "this build of %s hides its threads' states", name);

    attachment_add_eval_function(ret, binary, eval_loop);
    attachment_accept(ret, &layout, sizeof(layout), name);
    return 0;
}

const struct runtime python_runtime = {
    .recognise = python_recognise,
    .attach = python_attach,
    .load_function = python_load_function,
    .describe = python_describe,
};
