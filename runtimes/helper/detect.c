/* Finds the runtime in a binary, and its layout in a process. */
#include "runtimes/helper/modules.h"
#include "runtimes/helper/requests.h"

const struct runtime *const runtimes[RUNTIME_COUNT] = {
#define X(folder, title, kind) [RUNTIME_##folder] = &folder##_runtime,
    RUNTIMES(X)
#undef X
};

static s32 runtime_in(u32 id)
{
    struct module *module;
    int r = modules_get(id, &module);
    if (r < 0)
        return r;
    for (s32 runtime = RUNTIME_native + 1; runtime < RUNTIME_COUNT; runtime++)
        if (runtimes[runtime]->recognise(module))
            return runtime;
    return RUNTIME_native;
}

int handle_inspect(struct request_context *context)
{
    size_t count;
    const u32 *ids = part_take(context->request, sizeof(*ids), &count);
    AUTO_FREE s32 *found = allocate(count * sizeof(*found));
    for (size_t i = 0; i < count; i++) {
        found[i] = runtime_in(ids[i]);
        modules_trim(MODULES_KEPT);
    }
    PART_PUT_ARRAY(context->reply, found, count);
    return 0;
}

static int attach(const struct request_context *context, u32 id, struct attachment *ret)
{
    const struct target *target = &context->target;
    for (size_t i = 0; context->runtime && i < target->range_count; i++) {
        struct loaded_module binary;
        int r =
            target->ranges[i].module == id ? target_module(&target->ranges[i], &binary) : -ENOENT;
        if (r == -ETIMEDOUT) /* its file system may answer later */
            return -EAGAIN;
        if (r == 0)
            return context->runtime->attach(target, &binary, ret);
    }
    return attachment_refuse(ret, "its binary changed or cannot be read");
}

int handle_attach(struct request_context *context)
{
    u32 id;
    PART_TAKE(context->request, id);
    struct attachment attachment = {};
    int r = attach(context, id, &attachment);
    PART_PUT(context->reply, attachment);
    return r;
}
