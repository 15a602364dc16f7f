#include "orchestrator/profile/locator.h"

struct locator locator_new(const struct profile *profile,
                           u32 (*add)(struct locator *locator, const u32 *frames, size_t count))
{
    return (struct locator){
        .profile = profile,
        .add = add,
        .lone = allocate(interner_count(&profile->frames) * sizeof(u32)),
    };
}

void locator_done(struct locator *locator)
{
    free(locator->lone);
    interner_done(&locator->runs);
}

static size_t run_length(const struct profile *profile, const u32 *frames, size_t depth)
{
    const struct frame_row *frame = profile_frame_row(profile, frames[0]);
    size_t count = 1;
    for (; frame->inlined && count < LESSER(depth, FRAME_INLINED_MAX); count++) {
        const struct frame_row *caller = profile_frame_row(profile, frames[count]);
        if (caller->kind != frame->kind)
            break;
        frame = caller;
    }
    return count;
}

u32 locator_next(struct locator *locator, const struct sample *sample, size_t *at)
{
    const u32 *frames = sample->frames + *at;
    u32 *lone = &locator->lone[*frames];
    if (*lone == 0 && !profile_frame_row(locator->profile, *frames)->inlined)
        *lone = locator->add(locator, frames, 1);
    size_t count = *lone ? 1 : run_length(locator->profile, frames, sample->depth - *at);
    *at += count;
    if (*lone)
        return *lone;
    struct interned *run = interner_add(&locator->runs, frames, count * sizeof(*frames));
    if (run->value == 0)
        run->value = locator->add(locator, frames, count);
    return (u32)run->value;
}
