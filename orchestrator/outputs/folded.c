#include "orchestrator/outputs/formats.h"

#include <inttypes.h>

#include "orchestrator/profile/tables.h"

/* Each text of the profile as a field of a line, made on first use. */
struct fields {
    const struct profile *profile;
    struct interner spellings;
    u32 *by_text; /* an index into `spellings`, plus 1 */
};

static u32 field_of(struct fields *fields, u32 text)
{
    if (fields->by_text[text] == 0) {
        AUTO_FREE char *field =
            duplicate_text(text ? profile_text(fields->profile, text) : UNKNOWN_NAME);
        for (char *at = field; (at = strchr(at, ';'));)
            *at = ':';
        fields->by_text[text] = interner_add(&fields->spellings, field, strlen(field))->index + 1;
    }
    return fields->by_text[text] - 1;
}

/* Samples that differ only in what a line does not show, such as the thread, become one. */
static void gather_lines(struct fields *fields, struct interner *lines)
{
    const struct profile *profile = fields->profile;
    AUTO_FREE u32 *by_frame = allocate(interner_count(&profile->frames) * sizeof(u32));
    for (u32 i = 0; i < interner_count(&profile->frames); i++)
        by_frame[i] = field_of(fields, profile_frame_row(profile, i)->spelling);

    ARRAY(u32) line = {0};
    for (u32 i = 0; i < interner_count(&profile->samples); i++) {
        struct sample sample = profile_sample(profile, i);
        ARRAY_RESERVE(line, sample.depth + 1);
        line.items[0] = field_of(fields, sample.owner->process);
        for (size_t at = 0; at < sample.depth; at++)
            line.items[sample.depth - at] = by_frame[sample.frames[at]];
        interner_add(lines, line.items, (sample.depth + 1) * sizeof(u32))->value += sample.weight;
    }
    ARRAY_FREE(line);
}

void folded_write(const struct profile *profile, FILE *stream)
{
    AUTO_FREE u32 *by_text = allocate(interner_count(&profile->texts) * sizeof(u32));
    struct fields fields = {.profile = profile, .by_text = by_text};
    CLEANUP(interner_done) struct interner lines = {0};
    gather_lines(&fields, &lines);

    for (u32 i = 0; i < interner_count(&lines); i++) {
        const u32 *line = interner_key(&lines, i);
        size_t length = interner_key_size(&lines, i) / sizeof(u32);
        for (size_t at = 0; at < length; at++) {
            (void)fwrite_unlocked(interner_key(&fields.spellings, line[at]), 1,
                                  interner_key_size(&fields.spellings, line[at]), stream);
            (void)putc_unlocked(at + 1 < length ? ';' : ' ', stream);
        }
        (void)fprintf(stream, "%" PRIu64 "\n", profile_count(profile, interner_value(&lines, i)));
    }
    interner_done(&fields.spellings);
}
