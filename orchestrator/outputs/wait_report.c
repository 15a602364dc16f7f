#include "orchestrator/outputs/wait_report.h"

#include <inttypes.h>

#include "native/base/clock.h"
#include "native/base/text.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/profile/waits.h"

#define PLACES_SHOWN 5
#define BAR "########################################"

static bool is_in_c_library(const struct profile *profile, const struct frame_row *frame)
{
    const char *file = text_file_name(profile_text(profile, frame->module));
    return text_starts_with(file, "libc.") || text_starts_with(file, "libc-") ||
           text_starts_with(file, "libpthread") || text_starts_with(file, "ld-");
}

/* The innermost runtime frame, or else the innermost of the program's own, or else the root. */
static u32 place_of(const struct profile *profile, const struct sample *sample)
{
    const struct frame_row *place = nullptr, *frame = nullptr;
    for (size_t i = 0; i < sample->depth; i++) {
        frame = profile_frame_row(profile, sample->frames[i]);
        if (frame->kind > FRAME_NATIVE)
            return frame->spelling;
        if (!place && frame->kind == FRAME_NATIVE && !is_in_c_library(profile, frame))
            place = frame;
    }
    return place ? place->spelling : frame ? frame->spelling : 0;
}

static void print_places(const struct profile *profile, u64 *weights, FILE *stream)
{
    for (size_t shown = 0; shown < PLACES_SHOWN; shown++) {
        u32 longest = 0;
        for (u32 text = 1; text < interner_count(&profile->texts); text++)
            longest = weights[text] > weights[longest] ? text : longest;
        if (weights[longest] == 0)
            return;
        (void)fprintf(stream, "  %10.3f s  %s\n", (double)weights[longest] / SECOND,
                      profile_text(profile, longest));
        weights[longest] = 0;
    }
}

static void print_histogram(const u64 counts[LATENCY_BUCKETS], FILE *stream)
{
    size_t first = LATENCY_BUCKETS, end = 0;
    u64 most = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        if (counts[i]) {
            first = LESSER(first, i);
            end = i + 1;
            most = GREATER(most, counts[i]);
        }
    if (most)
        (void)fprintf(stream, "  %24s %9s\n", "microseconds", "waits");
    for (size_t i = first; i < end; i++) {
        int width = (int)((counts[i] * strlen(BAR) + most - 1) / most);
        (void)fprintf(stream, "  %10lu -> %-10lu %9" PRIu64 "%s%.*s\n", (1UL << i) / 2,
                      (1UL << i) - 1, counts[i], width ? "  " : "", width, BAR);
    }
}

void wait_report_print(const struct profile *profile, FILE *stream)
{
    struct latencies latencies;
    latencies_load(profile, &latencies);
    for (enum sample_kind kind = SAMPLE_RUN_QUEUE; kind < SAMPLE_KIND_COUNT; kind++) {
        AUTO_FREE u64 *weights = allocate(interner_count(&profile->texts) * sizeof(*weights));
        u64 total = 0;
        for (u32 i = 0; i < interner_count(&profile->samples); i++) {
            struct sample sample = profile_sample(profile, i);
            if (sample.kind == kind) {
                weights[place_of(profile, &sample)] += sample.weight;
                total += sample.weight;
            }
        }
        if (total == 0)
            continue;
        (void)fprintf(stream, "Waiting, %s: %.3f s\n", wait_title(kind), (double)total / SECOND);
        print_places(profile, weights, stream);
        print_histogram(latencies.counts[kind], stream);
        (void)fputc('\n', stream);
    }
}
