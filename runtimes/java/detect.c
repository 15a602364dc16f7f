/* Recognises a JVM's library, and waits until HotSpot has generated the code that we must know. */
#include "runtimes/java/discover.h"
#include "runtimes/java/names.h"

#define VERSION_OLDEST 7
#define VERSION_NEWEST 25

static bool java_recognise(struct module *module)
{
    struct module_symbol symbol;
    return module_find_export(module, "JNI_CreateJavaVM", &symbol) == 0 &&
           module_find_export(module, "JVM_GC", &symbol) == 0;
}

static bool has_generated_code(const struct target *target)
{
    for (size_t i = 0; i < target->range_count; i++)
        if (target->ranges[i].module == MODULE_ANONYMOUS && target->ranges[i].start < 1UL << 63)
            return true;
    return false;
}

static bool is_ready_for_java_code(struct vm_structs *structs)
{
    u32 thread_count = vm_int(structs, 0, "Threads::_number_of_threads");
    if (thread_count != 1 || java_discover_version(structs) < 21)
        return thread_count > 0;
    /* From 21 on, the first thread comes before the interpreter, which is trimmed once made. */
    u64 codelets = vm_word(structs, 0, "AbstractInterpreter::_code");
    u32 used = vm_int(structs, codelets, "StubQueue::_queue_end");
    return used > 0 && used == vm_int(structs, codelets, "StubQueue::_buffer_limit");
}

static int java_attach(const struct target *target, const struct loaded_module *binary,
                       struct attachment *ret)
{
    if (!loaded_symbol(binary, "gHotSpotVMStructs"))
        return attachment_refuse(ret, "its virtual machine is not HotSpot");
    CLEANUP(vm_structs_done) struct vm_structs structs;
    vm_structs_read(target, binary, &structs);

    /* Until the JVM has a code cache, the tables may only be waiting for the dynamic linker. */
    bool has_started = is_ready_for_java_code(&structs);
    if (structs.missing ? !has_generated_code(target) : !has_started)
        return -EAGAIN;

    struct java_layout layout = {.version = java_discover_version(&structs)};
    if (!structs.missing && (layout.version < VERSION_OLDEST || layout.version > VERSION_NEWEST))
        return attachment_refuse(ret, "version %u is not supported, only %u to %u", layout.version,
                                 VERSION_OLDEST, VERSION_NEWEST);
    java_discover_layout(&structs, &layout);
    if (structs.missing)
        return ATTACHMENT_DOUBT(ret, "this build of HotSpot does not describe %.*s",
                                (int)strcspn(structs.missing, " "), structs.missing);
    if (!layout.call_stub_return || !layout.interpreter || !layout.heaps[0].size)
        return ATTACHMENT_DOUBT(ret, "this build of HotSpot generates no interpreter");
    java_discover_continuations(&structs, &layout);

    AUTO_FREE char *version = format_text("%u", layout.version);
    attachment_accept(ret, &layout, sizeof(layout), version);
    return 0;
}

const struct runtime java_runtime = {
    .recognise = java_recognise,
    .attach = java_attach,
    .load_function = java_load_function,
    .describe = java_describe,
};
