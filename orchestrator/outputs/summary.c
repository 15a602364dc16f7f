#include "orchestrator/outputs/summary.h"

#include <unistr.h>

#include "orchestrator/profile/tables.h"

#define NAME_SHOWN_MAX 120

struct function_time {
    const char *name;
    u64 self;
    u64 total;
    u32 last_sample; /* counted from 1; keeps recursion from adding to `total` twice */
};

static int hottest_first(const void *left, const void *right)
{
    const struct function_time *a = left;
    const struct function_time *b = right;
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : strcmp(a->name, b->name);
}

/* Fills `functions`, which is indexed by spelling, and returns the weight of the whole profile. */
static u64 add_up(const struct profile *profile, struct function_time *functions)
{
    AUTO_FREE u32 *spellings = allocate(interner_count(&profile->frames) * sizeof(u32));
    for (u32 i = 0; i < interner_count(&profile->frames); i++)
        spellings[i] = profile_frame_row(profile, i)->spelling;

    u64 whole = 0;
    for (u32 i = 0; i < interner_count(&profile->samples); i++) {
        struct sample sample = profile_sample(profile, i);
        whole += sample.weight;
        functions[spellings[sample.frames[0]]].self += sample.weight;
        for (size_t at = 0; at < sample.depth; at++) {
            struct function_time *function = &functions[spellings[sample.frames[at]]];
            if (function->last_sample != i + 1)
                function->total += sample.weight;
            function->last_sample = i + 1;
        }
    }
    return whole;
}

static void print_row(const struct function_time *function, u64 whole, FILE *stream)
{
    size_t length = strnlen(function->name, NAME_SHOWN_MAX);
    const char *broken = (const char *)u8_check((const u8 *)function->name, length);
    if (broken)
        length = (size_t)(broken - function->name);
    (void)fprintf(stream, "%5.1f%%  %5.1f%%  %.*s%s\n",
                  100 * (double)function->self / (double)whole,
                  100 * (double)function->total / (double)whole, (int)length, function->name,
                  function->name[length] ? "..." : "");
}

void summary_print(const struct profile *profile, size_t rows, FILE *stream)
{
    u32 text_count = interner_count(&profile->texts);
    AUTO_FREE struct function_time *functions = allocate(text_count * sizeof(*functions));
    u64 whole = add_up(profile, functions);
    if (whole == 0)
        return;

    size_t count = 0;
    for (u32 i = 0; i < text_count; i++) {
        functions[i].name = profile_text(profile, i);
        if (functions[i].self > 0)
            functions[count++] = functions[i];
    }
    qsort(functions, count, sizeof(*functions), hottest_first);
    (void)fputs("  Self   Total  Function\n", stream);
    for (size_t i = 0; i < LESSER(count, rows); i++)
        print_row(&functions[i], whole, stream);
}
