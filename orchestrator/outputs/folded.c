#include "orchestrator/outputs/formats.h"

#include <inttypes.h>

#include "orchestrator/profile/combine.h"
#include "orchestrator/profile/tables.h"

/* Each text of the profile as a field of a line, made on first use. */
struct fields {
    const struct profile *profile;
    struct interner spellings;
    u32 *by_text; /* an index into `spellings`, plus 1 */
};

struct lines {
    struct interner stacks; /* the value is the weight */
    u64 whole;
    /* In the first profile of a comparison: */
    u64 *befores;
    u64 whole_before;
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

static bool names_processes(const struct profile *profile)
{
    for (u32 i = 0; i < interner_count(&profile->owners); i++)
        if (((const struct owner_row *)interner_key(&profile->owners, i))->process)
            return true;
    return false;
}

/* Samples that differ only in what a line does not show, such as the thread, become one. */
static void gather_lines(struct fields *fields, struct lines *lines)
{
    const struct profile *profile = fields->profile;
    AUTO_FREE u32 *by_frame = allocate(interner_count(&profile->frames) * sizeof(u32));
    for (u32 i = 0; i < interner_count(&profile->frames); i++)
        by_frame[i] = field_of(fields, profile_frame_row(profile, i)->spelling);

    size_t skipped = !names_processes(profile);
    ARRAY(u32) line = {};
    for (u32 i = 0; i < interner_count(&profile->samples); i++) {
        struct sample sample = profile_sample(profile, i);
        ARRAY_RESERVE(line, sample.depth + 1);
        line.items[0] = field_of(fields, sample.owner->process);
        for (size_t at = 0; at < sample.depth; at++)
            line.items[sample.depth - at] = by_frame[sample.frames[at]];
        struct interned *entry = interner_add(&lines->stacks, line.items + skipped,
                                              (sample.depth + 1 - skipped) * sizeof(u32));
        bool before = profile_is_before(profile, i);
        *(before ? &lines->befores[entry->index] : &entry->value) += sample.weight;
        *(before ? &lines->whole_before : &lines->whole) += sample.weight;
    }
    ARRAY_FREE(line);
}

void folded_write(const struct profile *profile, FILE *stream)
{
    AUTO_FREE u32 *by_text = allocate(interner_count(&profile->texts) * sizeof(u32));
    struct fields fields = {.profile = profile, .by_text = by_text};
    AUTO_FREE u64 *befores = allocate(interner_count(&profile->samples) * sizeof(u64));
    struct lines lines = {.befores = befores};
    gather_lines(&fields, &lines);

    for (u32 i = 0; i < interner_count(&lines.stacks); i++) {
        const u32 *line = interner_key(&lines.stacks, i);
        size_t length = interner_key_size(&lines.stacks, i) / sizeof(u32);
        for (size_t at = 0; at < length; at++) {
            (void)fwrite_unlocked(interner_key(&fields.spellings, line[at]), 1,
                                  interner_key_size(&fields.spellings, line[at]), stream);
            (void)putc_unlocked(at + 1 < length ? ';' : ' ', stream);
        }
        /* Scaled, so that the two counts compare as shares do. */
        if (lines.whole_before > 0)
            (void)fprintf(stream, "%" PRIu64 " ",
                          profile_count(profile, (u64)((double)befores[i] * (double)lines.whole /
                                                       (double)lines.whole_before)));
        (void)fprintf(stream, "%" PRIu64 "\n",
                      profile_count(profile, interner_value(&lines.stacks, i)));
    }
    interner_done(&lines.stacks);
    interner_done(&fields.spellings);
}
