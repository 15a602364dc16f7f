#include "orchestrator/upload/excerpt.h"

#include "native/base/text.h"
#include "orchestrator/profile/tables.h"

static char *without_home(const char *path)
{
    static const char *const parents[] = {"/home/", "/var/home/", "/usr/home/", "/export/home/",
                                          "/Users/"};
    if (text_starts_with(path, "/root/"))
        return format_text("~%s", path + strlen("/root"));
    for (size_t i = 0; i < LENGTH(parents); i++)
        if (text_starts_with(path, parents[i]))
            return format_text("~%s", strchrnul(path + strlen(parents[i]), '/'));
    return duplicate_text(path);
}

static u32 copy_frame(struct profile *excerpt, const struct profile *source, u32 index)
{
    struct frame frame = profile_frame(source, index);
    AUTO_FREE char *file = without_home(frame.file);
    AUTO_FREE char *module = without_home(frame.module);
    frame.file = file;
    frame.module = module;
    frame.note = NULL;
    return profile_add_frame(excerpt, &frame);
}

struct profile *excerpt_new(const struct profile *source, const u32 *samples, size_t count,
                            size_t depth_max, const struct profile_times *times)
{
    static const struct frame truncated = {.name = "[truncated]", .kind = FRAME_MARKER};
    static const struct sample_owner nobody;

    struct profile *excerpt = profile_new(times);
    /* By the source's frame index: the excerpt's, plus 1. */
    AUTO_FREE u32 *copies = allocate(interner_count(&source->frames) * sizeof(u32));
    AUTO_FREE u32 *stack = allocate(depth_max * sizeof(u32));
    for (size_t i = 0; i < count; i++) {
        struct sample sample = profile_sample(source, samples[i]);
        size_t depth = sample.depth > depth_max ? depth_max - 1 : sample.depth;
        for (size_t at = 0; at < depth; at++) {
            u32 *copy = &copies[sample.frames[at]];
            if (*copy == 0)
                *copy = copy_frame(excerpt, source, sample.frames[at]) + 1;
            stack[at] = *copy - 1;
        }
        if (depth < sample.depth)
            stack[depth++] = profile_add_frame(excerpt, &truncated);
        profile_add_sample(excerpt, sample.kind, &nobody, stack, depth, sample.weight);
    }
    return excerpt;
}
