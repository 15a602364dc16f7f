/* Recognises PHP, in an executable or in libphp, and works out its layout. */
#include "native/unwind/instruction.h"
#include "runtimes/php/layout.h"
#include "runtimes/php/names.h"

#define VERSION_HEADER "X-Powered-By: PHP/"
#define VERSION_BYTES_MAX 32
#define DISPATCH_OFFSET_MAX KIB
#define ACCESSOR_BYTES_MAX 32

static bool php_recognise(struct module *module)
{
    struct module_symbol symbol;
    return module_find_export(module, "execute_ex", &symbol) == 0 &&
           module_find_export(module, "zend_execute_ex", &symbol) == 0;
}

/* No symbol has the version before 8.3, but every build has the text of this header. */
static void *find_version(struct module *module)
{
    size_t count;
    const Elf64_Phdr *segments = module_segments(module, &count);
    /* Constants come after the code, if they have a segment of their own. */
    for (size_t i = count; i-- > 0;) {
        if (segments[i].p_type != PT_LOAD || segments[i].p_flags & PF_W)
            continue;
        struct span data = module_span(module, segments[i].p_vaddr);
        const u8 *found =
            data.size ? memmem(data.bytes, data.size, VERSION_HEADER, strlen(VERSION_HEADER))
                      : nullptr;
        if (!found)
            continue;
        const char *text = span_text(data, (u64)(found - data.bytes) + strlen(VERSION_HEADER));
        return text ? format_text("%.*s", VERSION_BYTES_MAX, text) : nullptr;
    }
    return nullptr;
}

static const struct module_part version_part = {.make = find_version, .release = free};

static const struct php_offsets *offsets_of(const char *version)
{
    char *end;
    u32 major = (u32)strtoul(version, &end, 10);
    return *end == '.' ? php_offsets_for(major, (u32)strtoul(end + 1, nullptr, 10)) : nullptr;
}

static struct address_range function_range(const struct loaded_module *binary, const char *name)
{
    struct module_symbol symbol;
    if (module_find_export(binary->module, name, &symbol) < 0)
        return (struct address_range){};
    u64 start = symbol.address + binary->bias;
    return (struct address_range){.start = start, .end = start + symbol.size};
}

/* The executable segment that holds the function. */
static struct address_range code_around(const struct loaded_module *binary, const char *name)
{
    u64 address = loaded_symbol(binary, name);
    size_t count;
    const Elf64_Phdr *segments = module_segments(binary->module, &count);
    for (size_t i = 0; address && i < count; i++) {
        u64 start = segments[i].p_vaddr + binary->bias;
        if (segments[i].p_type == PT_LOAD && address - start < segments[i].p_memsz)
            return (struct address_range){.start = start, .end = start + segments[i].p_memsz};
    }
    return (struct address_range){};
}

/* 0 if execute_ex() calls its handlers, as it does when Clang has built it. */
static u64 find_dispatch(const struct loaded_module *binary, struct module_symbol loop)
{
    for (u64 at = 0; at < LESSER(loop.size, DISPATCH_OFFSET_MAX);) {
        struct instruction instruction = instruction_at(binary->module, loop.address + at);
        if (instruction.flow == FLOW_COMPUTED_JUMP)
            return loop.address + at + binary->bias;
        at += instruction.length;
    }
    return 0;
}

/* tsrm_get_ls_cache() passes the key to pthread_getspecific(): mov key(%rip), %edi or %eax. */
static u64 find_thread_key(const struct loaded_module *binary)
{
    struct module_symbol accessor;
    if (module_find_export(binary->module, "tsrm_get_ls_cache", &accessor) < 0)
        return 0;
    struct span code = module_span(binary->module, accessor.address);
    for (u64 at = 0; at < LESSER(accessor.size, ACCESSOR_BYTES_MAX);) {
        u64 next = at + instruction_at(binary->module, accessor.address + at).length;
        if (span_u8(code, at) == 0x8b && (span_u8(code, at + 1) & 0xc7) == 0x05)
            return accessor.address + next + (u64)span_s32(code, at + 2) + binary->bias;
        at = next;
    }
    return 0;
}

/* A program that embeds libphp and uses its globals has them in its own image. */
static u64 find_globals(const struct target *target, const struct loaded_module *binary,
                        const char *name)
{
    struct loaded_module program;
    u64 address = target_module(target->ranges, &program) == 0 ? loaded_symbol(&program, name) : 0;
    return address ? address : loaded_symbol(binary, name);
}

static bool needs_pcre_library(struct module *module)
{
    static const char name[] = "libpcre2-8.so";
    const Elf64_Phdr *first = module_find_segment(module, PT_LOAD);
    struct span data = first ? module_span(module, first->p_vaddr) : (struct span){};
    return data.size && memmem(data.bytes, data.size, name, strlen(name));
}

/* False while the dynamic linker has yet to map the library. */
static bool find_pcre(const struct target *target, const struct loaded_module *binary,
                      struct address_range *ret)
{
    *ret = function_range(binary, "php_pcre2_jit_match");
    if (!needs_pcre_library(binary->module))
        return true;
    bool may_be_unreadable = false;
    for (size_t i = target->range_count; i-- > 0;) {
        struct loaded_module library;
        may_be_unreadable |= target->ranges[i].module == MODULE_UNREADABLE;
        if (target_module(&target->ranges[i], &library) == 0 &&
            loaded_symbol(&library, "pcre2_match_8")) {
            *ret = function_range(&library, "pcre2_jit_match_8");
            return true;
        }
    }
    return may_be_unreadable;
}

static int php_attach(const struct target *target, const struct loaded_module *binary,
                      struct attachment *ret)
{
    const char *version = module_part(binary->module, &version_part);
    if (!version)
        return attachment_refuse(ret, "this build does not state its version");
    const struct php_offsets *offsets = offsets_of(version);
    if (!offsets)
        return attachment_refuse(ret, "version %s is not supported", version);

    struct module_symbol loop = {};
    (void)module_find_export(binary->module, "execute_ex", &loop);
    struct php_layout layout = {
        .globals = find_globals(target, binary, "executor_globals"),
        .dispatch = find_dispatch(binary, loop),
        .code = code_around(binary, "execute_ex"),
        .fiber_switch = function_range(binary, "zend_fiber_switch_context"),
        .loop_callers = {function_range(binary, "zend_execute"),
                         function_range(binary, "zend_call_function"),
                         function_range(binary, "zend_generator_resume")},
        .offsets = *offsets,
    };
    if (!layout.globals) {
        layout.globals = find_globals(target, binary, "executor_globals_offset");
        layout.thread_key = find_thread_key(binary);
        if (!layout.globals || !layout.thread_key)
            return attachment_refuse(ret, "this thread-safe build of %s is not supported", version);
    }
    if (!find_pcre(target, binary, &layout.pattern_caller))
        return -EAGAIN;
    attachment_add_eval_function(ret, binary, loop);
    ret->groups_start_early = true;
    attachment_accept(ret, &layout, sizeof(layout), version);
    return 0;
}

const struct runtime php_runtime = {
    .recognise = php_recognise,
    .attach = php_attach,
    .load_function = php_load_function,
    .describe = php_describe,
};
