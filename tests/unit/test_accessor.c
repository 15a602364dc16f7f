/* Finds variables in libraries that are compiled in each way, and loaded into this process. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#include "native/accessor.h"
#include "native/user_walk.h"

#define VALUE 0x1122334455667788

static const char source[] = "static __thread volatile long before[PADDING] = {1}, local, after;"
                             "static long global;"
                             "long get_local(void) { return local; }"
                             "long get_global(void) { return global; }"
                             "void set(long v) { global = local = v; after = before[0]; }";

static void finds_both_variables(void **state)
{
    char path[] = "/tmp/stackweave-accessor-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    AUTO_FREE char *command = format_text("echo '%s' | cc -xc -shared -fPIC %s -o %s -", source,
                                          (const char *)*state, path);
    /* NOLINTNEXTLINE(bugprone-command-processor): all of it is our own text */
    assert_int_equal(system(command), 0);
    void *library = dlopen(path, RTLD_NOW);
    AUTO(module) *module = nullptr;
    assert_int_equal(module_open(open(path, O_RDONLY | O_CLOEXEC), path, &module), 0);
    assert_int_equal(unlink(path), 0);
    struct link_map *loaded;
    assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, (void *)&loaded), 0);
    ((void (*)(long))dlsym(library, "set"))(VALUE);

    static struct user_walk walk;
    struct process_memory memory = {.fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC)};
    user_walk_begin(&walk, &memory, nullptr);
    u64 global;
    assert_int_equal(accessor_global(module, "get_global", &global), 0);
    assert_int_equal(walk_word(global + loaded->l_addr), VALUE);
    struct thread_local_place place;
    assert_int_equal(accessor_thread_local(module, "get_local", &memory, loaded->l_addr, &place),
                     0);
    assert_int_equal(thread_local_value((u64)__builtin_thread_pointer(), &place, LIBC_GLIBC),
                     VALUE);

    assert_int_equal(accessor_thread_local(module, "get_global", &memory, loaded->l_addr, &place),
                     -ENOEXEC);
    assert_int_equal(accessor_global(module, "missing", &global), -ENOENT);
    close_fd(&memory.fd);
}

#define WITH(options) {options, finds_both_variables, nullptr, nullptr, options}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH("-DPADDING=3 -O0"),
        WITH("-DPADDING=3 -O2 -fstack-protector-all -fcf-protection -fno-plt"),
        WITH("-DPADDING=3 -O2 -ftls-model=initial-exec"),
        WITH("-DPADDING=3 -O2 -mtls-dialect=gnu2"),
        WITH("-DPADDING=9999 -O2 -mtls-dialect=gnu2"),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
