#include "orchestrator/upload/uploader/estimate.h"

/* Bytes, on the high side. A frame or a text is in a table once, however often it is used. */
#define SAMPLE_SIZE 64
#define FRAME_ROW_SIZE 48
#define TEXT_ROW_SIZE 3

struct tally {
    const struct profile *profile;
    u32 tables;          /* numbers the present set of tables, from 1 */
    u32 *frames, *texts; /* by index: the last set that it was counted for */
    size_t size;
};

static bool is_new(const struct tally *tally, u32 *counted_for)
{
    bool new = *counted_for != tally->tables;
    *counted_for = tally->tables;
    return new;
}

static void count_frame(struct tally *tally, u32 index)
{
    if (!is_new(tally, &tally->frames[index]))
        return;
    const struct frame_row *row = profile_frame_row(tally->profile, index);
    const u32 texts[] = {row->spelling, row->signature, row->module, row->file, row->build_id};
    tally->size += FRAME_ROW_SIZE;
    for (size_t i = 0; i < LENGTH(texts); i++)
        if (is_new(tally, &tally->texts[texts[i]]))
            tally->size += TEXT_ROW_SIZE + interner_key_size(&tally->profile->texts, texts[i]);
}

static bool is_same_series(const struct owner_row *one, const struct owner_row *other)
{
    return one->label_set == other->label_set && one->process == other->process;
}

size_t estimate_fitting(const struct profile *profile, struct selection samples,
                        const struct backend *backend, size_t size_max)
{
    AUTO_FREE u32 *frames = allocate(interner_count(&profile->frames) * sizeof(u32));
    AUTO_FREE u32 *texts = allocate(interner_count(&profile->texts) * sizeof(u32));
    struct tally tally = {.profile = profile, .tables = 1, .frames = frames, .texts = texts};
    const struct owner_row *last = nullptr;
    for (size_t count = 0; count < samples.count; count++) {
        struct sample sample = profile_sample(profile, samples.items[count]);
        if (backend->has_tables_per_series && last && !is_same_series(last, sample.owner))
            tally.tables++;
        last = sample.owner;
        tally.size += SAMPLE_SIZE + sample.depth * backend->frame_size;
        for (size_t at = 0; at < sample.depth; at++)
            count_frame(&tally, sample.frames[at]);
        if (tally.size > size_max)
            return GREATER(count, 1);
    }
    return samples.count;
}
