#include <assert.h>
#include <stdarg.h>

#include "native/unwind/cold_part.h"
#include "runtimes/runtime.h"

int attachment_refuse(struct attachment *attachment, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-security.VAList): it does not know C23's va_start() */
    (void)vsnprintf(attachment->remark, sizeof(attachment->remark), format, arguments);
    va_end(arguments);
    return -ENOTSUP;
}

void attachment_accept(struct attachment *attachment, const void *layout, size_t size,
                       const char *version)
{
    assert(size <= sizeof(attachment->layout));
    memcpy(attachment->layout, layout, size);
    attachment->layout_size = (u32)size;
    (void)snprintf(attachment->remark, sizeof(attachment->remark), "%s", version);
}

static void add_eval_loop(struct attachment *attachment, u64 start, u64 size)
{
    if (attachment->eval_loop_count < EVAL_LOOPS_MAX)
        attachment->eval_loops[attachment->eval_loop_count++] =
            (struct address_range){.start = start, .end = start + size};
}

void attachment_add_eval_function(struct attachment *attachment, const struct loaded_module *binary,
                                  struct module_symbol function)
{
    struct module_symbol cold;
    add_eval_loop(attachment, function.address + binary->bias, function.size);
    if (cold_part_find(binary->module, function, &cold))
        add_eval_loop(attachment, cold.address + binary->bias, cold.size);
}
