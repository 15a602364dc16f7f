#include "orchestrator/top/listing.h"

#include <inttypes.h>

#include "native/base/clock.h"
#include "orchestrator/profile/combine.h"
#include "orchestrator/profile/tables.h"

static struct function_times add_up_processes(const struct profile *profile)
{
    struct function_times times = {};
    CLEANUP(interner_done) struct interner known = {};
    for (u32 i = 0; i < interner_count(&profile->samples); i++) {
        struct sample sample = profile_sample(profile, i);
        u32 index = interner_add(&known, &sample.owner->pid, sizeof(u32))->index;
        if (index >= times.rows.count)
            ARRAY_PUSH(times.rows, (struct function_time){.pid = sample.owner->pid});
        struct function_time *row = &times.rows.items[index];
        row->name = profile_text(profile, sample.owner->process);
        row->total += sample.weight;
        if (profile_frame_row(profile, sample.frames[0])->kind != FRAME_KERNEL)
            row->self += sample.weight;
        times.whole += sample.weight;
    }
    return times;
}

static int by_total(const void *left, const void *right)
{
    const struct function_time *a = left;
    const struct function_time *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : functions_hottest_first(a, b);
}

static int by_name(const void *left, const void *right)
{
    int order = strcasecmp(((const struct function_time *)left)->name,
                           ((const struct function_time *)right)->name);
    return order ? order : by_total(left, right);
}

struct function_times listing_of(const struct profile *profile, const struct listing_query *query)
{
    static const comparison_fn_t orders[SORT_COUNT] = {functions_hottest_first, by_total, by_name};
    struct function_times times =
        query->processes ? add_up_processes(profile) : functions_add_up(profile, &query->functions);
    size_t count = 0;
    ARRAY_FOREACH(row, times.rows)
        if (row->total > 0 && strcasestr(row->name, query->filter))
            times.rows.items[count++] = *row;
    times.rows.count = count;
    if (count > 1)
        qsort(times.rows.items, count, sizeof(struct function_time), orders[query->sort]);
    return times;
}

char *listing_headline(const struct profile *profile, bool off_cpu)
{
    u64 weight = profile_weight(profile);
    double seconds = (double)profile->times.duration / SECOND;
    double level = (double)weight / (double)GREATER(profile->times.duration, 1);
    if (off_cpu)
        return format_text("%.2f threads waiting, over %.1f s", level, seconds);
    return format_text("%.2f CPUs in use, %" PRIu64 " samples in %.1f s", level,
                       profile_count(profile, weight), seconds);
}
