/* Symbols, their spelling, and the kernel's list. */
#include "tests/unit/native_support.h"

#include "native/names/demangle.h"

static void expect_name(const char *symbol, const char *name, const char *signature)
{
    struct frame frame = {};
    struct function_name room;
    name_from_symbol(&frame, symbol, &room);
    assert_string_equal(frame.name, name);
    assert_string_equal(frame.signature ?: "", signature);
}

static void symbols_are_spelled_as_in_source(UNUSED void **state)
{
    expect_name("deflate", "deflate", "");
    expect_name("memcpy@@GLIBC_2.14", "memcpy", "");
    expect_name("parse.isra.0.cold", "parse", "");
    expect_name("main.partition", "main.partition", "");
    expect_name("_Zbroken", "_Zbroken", "");
    expect_name("_ZN2ns4Type6methodEi.part.3", "ns::Type::method", "_ZN2ns4Type6methodEi");
    expect_name("_Z3maxIiET_S0_S0_", "max<int>", "_Z3maxIiET_S0_S0_");
    expect_name("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write",
                "_ZN4core3fmt5write17h0123456789abcdefE");
    expect_name("_RNvCs1234_4shop3run", "shop::run", "_RNvCs1234_4shop3run");
}

static void a_symbol_that_expands_without_end_is_cut(UNUSED void **state)
{
    /* Each template argument names the one before it twice. */
    char symbol[1000] = "_Z1fI1AIiiE";
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        (void)snprintf(symbol + strlen(symbol), 16, "S0_IS%c_S%c_E", *digit, *digit);
    (void)snprintf(symbol + strlen(symbol), 16, "Evv");
    struct frame frame = {};
    struct function_name room;
    name_from_symbol(&frame, symbol, &room);
    assert_int_equal(strlen(frame.name), FRAME_TEXT_MAX - 1);
}

static void exports_are_found_as_the_linker_finds_them(UNUSED void **state)
{
    AUTO(module) *module = open_libc();
    void *library = dlopen(module_path(module), RTLD_NOW | RTLD_NOLOAD);
    /* The last has an older version too. */
    static const char *const names[] = {"getpid", "qsort", "pthread_cond_wait"};
    struct module_symbol symbol;
    for (size_t i = 0; i < LENGTH(names); i++) {
        Dl_info found;
        assert_true(dladdr(dlsym(library, names[i]), &found));
        assert_int_equal(module_find_export(module, names[i], &symbol), 0);
        assert_int_equal(symbol.address, (char *)found.dli_saddr - (char *)found.dli_fbase);
    }
    assert_int_equal(module_find_export(module, "no_such_symbol", &symbol), -ENOENT);
    assert_int_equal(module_find_export(module, "_rtld_global", &symbol), -ENOENT);
}

static void aliases_get_their_public_name(UNUSED void **state)
{
    AUTO(module) *module = open_libc();
    static const char *const aliases[][2] = {
        {"__libc_malloc", "0:malloc "}, {"__libc_free", "0:free "}, {"__read", "0:read "}};
    for (size_t i = 0; i < LENGTH(aliases); i++) {
        struct module_symbol symbol;
        assert_int_equal(module_find_export(module, aliases[i][0], &symbol), 0);
        u64 offset = file_offset_of(module, symbol.address + symbol.size - 1);
        struct frame_log log = {.sink = {log_frame}};
        (void)symbols_name(module, &offset, 1, true, &(struct debug_file_opener){open_nothing},
                           &log.sink);
        assert_string_equal(log.text, aliases[i][1]);
    }
}

static void the_variants_of_an_ifunc_get_its_name(UNUSED void **state)
{
    AUTO(module) *module = open_libc();
    void *library = dlopen(module_path(module), RTLD_NOW | RTLD_NOLOAD);
    static const char *const names[][2] = {{"strlen", "0:strlen "}, {"index", "0:strchr "}};
    for (size_t i = 0; i < LENGTH(names); i++) {
        Dl_info found;
        const char *chosen = dlsym(library, names[i][0]);
        assert_true(dladdr(chosen, &found));
        u64 offset = file_offset_of(module, (u64)(chosen - (char *)found.dli_fbase) + 4);
        struct frame_log log = {.sink = {log_frame}};
        (void)symbols_name(module, &offset, 1, true, &(struct debug_file_opener){open_nothing},
                           &log.sink);
        assert_string_equal(log.text, names[i][1]);
    }
}

__asm__(".pushsection .text\n"
        ".globl unsized; unsized: .fill 20000, 1, 0x90\n"
        "sized: ret; .type sized, @function; .size sized, 1; .fill 20000, 1, 0x90\n"
        ".popsection\n");
extern const char unsized[];

static void a_symbol_with_no_size_reaches_to_the_next(UNUSED void **state)
{
    AUTO(module) *module = open_file("/proc/self/exe");
    Dl_info found;
    assert_true(dladdr(unsized, &found));
    for (u64 distance = 10000; distance <= 30000; distance += 20000) {
        u64 offset = file_offset_of(module, (u64)(unsized - (char *)found.dli_fbase) + distance);
        struct frame_log log = {.sink = {log_frame}};
        (void)symbols_name(module, &offset, 1, false, &(struct debug_file_opener){open_nothing},
                           &log.sink);
        assert_int_equal(strcmp(log.text, "0:unsized ") == 0, distance < 20000);
    }
}

static void expect_kernel_names(const char *list, const u64 *addresses, size_t count,
                                const char *wanted)
{
    struct frame_log log = {.sink = {log_frame}};
    symbols_name_kernel(memory_file(list, strlen(list)), addresses, count, &log.sink);
    assert_string_equal(log.text, wanted);
}

static void kernel_symbols_come_in_any_order(UNUSED void **state)
{
    static const char list[] = "ffffffff81000000 T first\n"
                               "ffffffff81000000 T _stext\n"
                               "ffffffff81000100 t second.cold\n"
                               "ffffffff81000200 T _etext\n"
                               "ffffffffc0900000 t beyond\t[xfs]\n"
                               "ffffffffc0002000 t late\t[xfs]\n"
                               "ffffffffc0001000 t bpf_prog_1\t[bpf]\n";
    static const u64 addresses[] = {0x1000,
                                    0xffffffff81000000,
                                    0xffffffff810000ff,
                                    0xffffffff81000100,
                                    0xffffffff81000200,
                                    0xffffffffc0001010,
                                    0xffffffffc0002010,
                                    0xffffffffc0800000};
    expect_kernel_names(list, addresses, LENGTH(addresses),
                        "0:[unknown]! 1:first 2:first 3:second 4:[unknown]! 5:bpf_prog_1 6:late "
                        "7:[unknown]! ");
    expect_kernel_names("0000000000000000 T hidden\n", addresses + 1, 1, "0:[unknown]! ");
}

static void other_files_are_refused(UNUSED void **state)
{
    struct module *module = nullptr;
    Elf32_Ehdr narrow = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT}};
    assert_int_equal(module_open(memory_file("", 0), "empty", &module), -ENOEXEC);
    assert_int_equal(module_open(memory_file("#!/bin/sh\n", 10), "script", &module), -ENOEXEC);
    assert_int_equal(module_open(memory_file(&narrow, sizeof(narrow)), "i386", &module), -ENOEXEC);
    assert_null(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_are_spelled_as_in_source),
        cmocka_unit_test(a_symbol_that_expands_without_end_is_cut),
        cmocka_unit_test(exports_are_found_as_the_linker_finds_them),
        cmocka_unit_test(aliases_get_their_public_name),
        cmocka_unit_test(the_variants_of_an_ifunc_get_its_name),
        cmocka_unit_test(a_symbol_with_no_size_reaches_to_the_next),
        cmocka_unit_test(kernel_symbols_come_in_any_order),
        cmocka_unit_test(other_files_are_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
