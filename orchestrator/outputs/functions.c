#include "orchestrator/outputs/functions.h"

#include "orchestrator/profile/combine.h"
#include "orchestrator/profile/tables.h"

struct adding {
    struct function_time *rows;
    const u32 *spellings; /* by frame */
    u32 *last_samples;    /* by row, counted from 1; keeps recursion from adding twice */
    u32 callee;           /* a spelling, or 0 */
};

static size_t own_frame(const struct profile *profile, const struct sample *sample)
{
    if (sample->kind == SAMPLE_ON_CPU)
        return 0;
    for (size_t at = 0; at < sample->depth; at++)
        if (profile_frame_row(profile, sample->frames[at])->kind > FRAME_KERNEL)
            return at;
    return 0;
}

static void add_sample(struct adding *adding, const struct profile *profile, u32 index)
{
    struct sample sample = profile_sample(profile, index);
    size_t step = adding->callee != 0;
    size_t own = own_frame(profile, &sample);
    for (size_t at = own; at + step < sample.depth; at++) {
        if (step && adding->spellings[sample.frames[at]] != adding->callee)
            continue;
        u32 row = adding->spellings[sample.frames[at + step]];
        if (at == own)
            adding->rows[row].self += sample.weight;
        if (adding->last_samples[row] != index + 1)
            adding->rows[row].total += sample.weight;
        adding->last_samples[row] = index + 1;
    }
}

struct function_times functions_add_up(const struct profile *profile,
                                       const struct function_query *query)
{
    u32 count = interner_count(&profile->texts);
    AUTO_FREE u32 *spellings = allocate(interner_count(&profile->frames) * sizeof(u32));
    AUTO_FREE u32 *last_samples = allocate(count * sizeof(u32));
    struct adding adding = {allocate(count * sizeof(*adding.rows)), spellings, last_samples, 0};
    struct function_times times = {.rows = {adding.rows, count, count}};
    for (u32 i = 0; i < interner_count(&profile->frames); i++) {
        const struct frame_row *frame = profile_frame_row(profile, i);
        const char *name = profile_text(profile, frame->spelling);
        spellings[i] = frame->spelling;
        adding.rows[frame->spelling] = (struct function_time){.name = name, .kind = frame->kind};
        if (query->callee && strcmp(name, query->callee) == 0)
            adding.callee = frame->spelling;
    }

    for (u32 i = 0; i < interner_count(&profile->samples); i++) {
        struct sample sample = profile_sample(profile, i);
        if ((query->pid && sample.owner->pid != query->pid) ||
            profile_is_before(profile, i) != query->before)
            continue;
        times.whole += sample.weight;
        if (adding.callee || !query->callee)
            add_sample(&adding, profile, i);
    }
    return times;
}

void function_times_done(struct function_times *times)
{
    ARRAY_FREE(times->rows);
}

int functions_hottest_first(const void *left, const void *right)
{
    const struct function_time *a = left;
    const struct function_time *b = right;
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : strcmp(a->name, b->name);
}
