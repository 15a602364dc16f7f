#include "orchestrator/upload/uploader/excerpt.h"

#include <ctype.h>
#include <inttypes.h>

#include "native/base/text.h"

/* The length of the home folder that this text starts with, or 0. */
static size_t home_length(const char *text)
{
    static const char *const parents[] = {"/home/", "/var/home/", "/usr/home/", "/export/home/",
                                          "/Users/"};
    if (text_starts_with(text, "/root/"))
        return strlen("/root");
    for (size_t i = 0; i < LENGTH(parents); i++)
        if (text_starts_with(text, parents[i]))
            return (size_t)(strchrnul(text + strlen(parents[i]), '/') - text);
    return 0;
}

/* A path may also stand inside a name or a URL: `run /home/ada/a.js:1`, `file:///home/ada/a.js`. */
static const char *without_home(const char *text, char shown[static FRAME_TEXT_MAX + 1])
{
    size_t length = 0;
    for (const char *at = text; *at && length < FRAME_TEXT_MAX;) {
        bool starts_path =
            *at == '/' && (at == text || !(isalnum((u8)at[-1]) || strchr("_-", at[-1])));
        size_t skipped = starts_path ? home_length(at) : 0;
        shown[length++] = *(skipped ? "~" : at);
        at += GREATER(skipped, 1);
    }
    shown[length] = '\0';
    return shown;
}

static u32 copy_frame(struct profile *excerpt, const struct profile *source, u32 index,
                      u32 *text_copies)
{
    struct frame_row row;
    memcpy(&row, profile_frame_row(source, index), sizeof(row));
    row.note = 0;
    char shown[FRAME_TEXT_MAX + 1];
    const u32 texts[] = {row.name, row.signature, row.module, row.file};
    for (size_t i = 0; i < LENGTH(texts); i++)
        if (!text_copies[texts[i]])
            text_copies[texts[i]] =
                profile_add_text(excerpt, without_home(profile_text(source, texts[i]), shown));
    return profile_copy_frame(excerpt, source, &row, text_copies);
}

static u32 copy_owner(struct profile *excerpt, const struct profile *source,
                      const struct owner_row *row, const struct excerpt_options *options)
{
    if (!options->owners)
        return profile_add_owner(excerpt, &(struct sample_owner){});
    struct label labels[SAMPLE_LABELS_MAX];
    char values[SAMPLE_LABELS_MAX][FRAME_TEXT_MAX + 1];
    struct sample_owner all = profile_owner(source, row, labels);
    for (size_t i = 0; i < all.label_count; i++)
        labels[i].value = without_home(labels[i].value, values[i]);
    struct sample_owner shown = {
        .process = all.process,
        .thread = options->threads ? all.thread : nullptr,
        .pid = options->pids ? all.pid : 0,
        .labels = all.labels,
        .label_count = all.label_count,
    };
    return profile_add_owner(excerpt, &shown);
}

struct profile *excerpt_new(const struct profile *source, struct selection samples,
                            const struct excerpt_options *options)
{
    static const struct frame truncated = {.name = "[truncated]", .kind = FRAME_MARKER};

    struct profile *excerpt = profile_new(&source->times);
    for (u32 i = 0; options->owners && i < interner_count(&source->facts); i++) {
        struct label fact = profile_fact_at(source, i);
        profile_add_fact(excerpt, fact.name, fact.value);
    }
    /* By the source's index: the excerpt's, plus 1. */
    AUTO_FREE u32 *copies = allocate(interner_count(&source->frames) * sizeof(u32));
    AUTO_FREE u32 *text_copies = allocate(interner_count(&source->texts) * sizeof(u32));
    AUTO_FREE u32 *stack = allocate(options->depth_max * sizeof(u32));
    AUTO_FREE u32 *owner_copies = allocate(interner_count(&source->owners) * sizeof(u32));
    for (size_t i = 0; i < samples.count; i++) {
        struct sample sample = profile_sample(source, samples.items[i]);
        size_t depth = sample.depth > options->depth_max ? options->depth_max - 1 : sample.depth;
        for (size_t at = 0; at < depth; at++) {
            u32 *copy = &copies[sample.frames[at]];
            if (*copy == 0)
                *copy = copy_frame(excerpt, source, sample.frames[at], text_copies) + 1;
            stack[at] = *copy - 1;
        }
        if (depth < sample.depth)
            stack[depth++] = profile_add_frame(excerpt, &truncated);
        u32 *owner = &owner_copies[sample.owner_index];
        *owner = *owner ?: copy_owner(excerpt, source, sample.owner, options) + 1;
        profile_add_sample_of(excerpt, sample.kind, *owner - 1, stack, depth, sample.weight);
    }
    return excerpt;
}

static int by_owner(const void *left, const void *right, void *profile)
{
    u32 indexes[] = {*(const u32 *)left, *(const u32 *)right};
    const struct owner_row *one = profile_sample(profile, indexes[0]).owner;
    const struct owner_row *other = profile_sample(profile, indexes[1]).owner;
    int order = COMPARE(one->label_set, other->label_set);
    order = order ? order : COMPARE(one->process, other->process);
    order = order ? order : COMPARE(one->pid, other->pid);
    order = order ? order : COMPARE(one->thread, other->thread);
    return order ? order : COMPARE(indexes[0], indexes[1]);
}

struct selection select_by_owner(const struct profile *profile)
{
    u32 count = interner_count(&profile->samples);
    struct selection selection = {.items = allocate(count * sizeof(u32))};
    /* Every server would take a wait for CPU time. */
    for (u32 i = 0; i < count; i++)
        if (profile_sample(profile, i).kind == SAMPLE_ON_CPU)
            selection.items[selection.count++] = i;
    qsort_r(selection.items, selection.count, sizeof(u32), by_owner, (void *)profile);
    return selection;
}

struct selection same_owner(const struct profile *profile, struct selection all, size_t at)
{
    struct selection run = {all.items + at, 1};
    const struct owner_row *owner = profile_sample(profile, run.items[0]).owner;
    while (at + run.count < all.count &&
           profile_sample(profile, run.items[run.count]).owner == owner)
        run.count++;
    return run;
}

/* The first label of a name counts. */
static void add_label(struct series *series, const struct label *spellings, struct label label)
{
    for (; spellings->name; spellings++)
        if (strcmp(spellings->name, label.name) == 0)
            break;
    label.name = spellings->name ? spellings->value : label.name;
    for (size_t i = 0; i < series->count; i++)
        if (strcmp(series->labels[i].name, label.name) == 0)
            return;
    if (label.value && *label.value && series->count < SERIES_LABELS_MAX)
        series->labels[series->count++] = label;
}

void series_fill(struct series *series, const struct profile *profile,
                 const struct owner_row *owner, const struct host *host,
                 const struct label *spellings)
{
    static const char *const cloud_facts[] = {"cloud", "region", "instance_type", "lifecycle"};
    struct label own[SAMPLE_LABELS_MAX];
    struct sample_owner texts = profile_owner(profile, owner, own);
    (void)snprintf(series->pid, sizeof(series->pid), "%" PRIu32, owner->pid);
    const struct label first[] = {
        {"service", profile_label(profile, owner, "service")},
        {"service", texts.process},
        {"service", UNKNOWN_NAME},
        {"host_id", host->id},
        {"hostname", host_name_in(profile, host)},
        {"process", texts.process},
        {"thread", texts.thread},
        {"pid", owner->pid ? series->pid : nullptr},
    };
    for (size_t i = 0; i < LENGTH(first); i++)
        add_label(series, spellings, first[i]);
    for (size_t i = 0; i < texts.label_count; i++)
        add_label(series, spellings, own[i]);
    for (size_t i = 0; i < LENGTH(cloud_facts); i++)
        add_label(series, spellings,
                  (struct label){cloud_facts[i], profile_fact(profile, cloud_facts[i])});
}
