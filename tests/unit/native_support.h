/* What the tests of native/ share. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "native/base/memory.h"
#include "native/rules.h"
#include "native/symbols.h"

static inline struct module *open_file(const char *path)
{
    struct module *module = nullptr;
    assert_int_equal(module_open(open(path, O_RDONLY | O_CLOEXEC), path, &module), 0);
    return module;
}

static inline struct module *open_libc(void)
{
    Dl_info found;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &found));
    return open_file(found.dli_fname);
}

static inline int memory_file(const void *bytes, size_t size)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, size), size);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    return fd;
}

static inline u64 file_offset_of(const struct module *module, u64 address)
{
    return (u64)(module_span(module, address).bytes - module_image(module).bytes);
}

static inline union unwind_rule rule_in(const union unwind_rule *rules, size_t count, u64 offset)
{
    while (rules[count - 1].start > offset)
        count--;
    return rules[count - 1];
}

static inline int open_nothing(UNUSED struct debug_file_opener *opener, UNUSED enum file_root root,
                               UNUSED const char *path)
{
    return -ENOENT;
}

/* Writes each frame as "index:name ", with a `!` after one that has a note. */
struct frame_log {
    struct frame_sink sink;
    char text[4096];
    size_t outermost_count;
};

static inline void log_frame(struct frame_sink *sink, size_t index, const struct frame *frame)
{
    struct frame_log *log = CONTAINER_OF(sink, struct frame_log, sink);
    size_t used = strlen(log->text);
    assert_true(frame->name && *frame->name);
    (void)snprintf(log->text + used, sizeof(log->text) - used, "%zu:%s%s ", index, frame->name,
                   frame->note ? "!" : "");
    log->outermost_count += !frame->inlined;
}
