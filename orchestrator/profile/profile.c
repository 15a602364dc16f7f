#include "orchestrator/profile/profile.h"

#include "native/base/text.h"
#include "orchestrator/profile/tables.h"

#define SUFFIX_MAX 8

const char *frame_kind_suffix(enum frame_kind kind)
{
    static const char suffixes[FRAME_KIND_COUNT][SUFFIX_MAX] = {
        [FRAME_KERNEL] = "_[k]", [FRAME_JAVA] = "_[j]",  [FRAME_PYTHON] = "_[p]",
        [FRAME_RUBY] = "_[rb]",  [FRAME_PHP] = "_[php]", [FRAME_JAVASCRIPT] = "_[js]",
    };
    return suffixes[kind];
}

static u32 add_clean_text(struct profile *profile, const char *text)
{
    return interner_add(&profile->texts, text, strlen(text) + 1)->index;
}

u32 profile_add_text(struct profile *profile, const char *text)
{
    if (!text || !*text)
        return 0;
    size_t length = strnlen(text, FRAME_TEXT_MAX);
    const struct interned *known = interner_find(&profile->texts, text, length + 1);
    if (known)
        return known->index;

    /* A cut falls between characters. */
    for (int i = 0; i < 3 && ((u8)text[length] & 0xc0) == 0x80; i++)
        length--;
    char clean[FRAME_TEXT_MAX + 1];
    memcpy(clean, text, length);
    clean[length] = '\0';
    text_make_printable(clean);
    return add_clean_text(profile, clean);
}

struct profile *profile_new(const struct profile_times *times)
{
    struct profile *profile = NEW(struct profile);
    profile->times = *times;
    (void)add_clean_text(profile, "");
    (void)interner_add(&profile->label_sets, "", 0);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    interner_done(&profile->texts);
    interner_done(&profile->frames);
    interner_done(&profile->label_sets);
    interner_done(&profile->facts);
    interner_done(&profile->owners);
    interner_done(&profile->stacks);
    interner_done(&profile->samples);
    free(profile);
}

static u32 add_spelling(struct profile *profile, const struct frame_row *row)
{
    const char *suffix = frame_kind_suffix(row->kind);
    if (!*suffix)
        return row->name;
    char spelling[FRAME_TEXT_MAX + 2 * SUFFIX_MAX];
    (void)stpcpy(stpcpy(spelling, profile_text(profile, row->name)), suffix);
    return add_clean_text(profile, spelling);
}

u32 profile_add_row(struct profile *profile, struct frame_row *row)
{
    /* Such a signature adds nothing, and would make pprof trim the name. */
    if (row->signature == row->name || row->signature == row->spelling)
        row->signature = 0;
    return interner_add(&profile->frames, row, sizeof(*row))->index;
}

void profile_make_row(struct profile *profile, const struct frame *frame, struct frame_row *ret)
{
    memset(ret, 0, sizeof(*ret));
    ret->address = frame->address;
    ret->name = profile_add_text(profile, frame->name && *frame->name ? frame->name : UNKNOWN_NAME);
    ret->signature = profile_add_text(profile, frame->signature);
    ret->module = profile_add_text(profile, frame->module);
    ret->file = profile_add_text(profile, frame->file);
    ret->build_id = profile_add_text(profile, frame->build_id);
    ret->note = profile_add_text(profile, frame->note);
    ret->line = frame->line;
    ret->first_line = frame->first_line;
    ret->kind = (u8)frame->kind;
    ret->tier = (u8)frame->tier;
    ret->inlined = frame->inlined;
    ret->spelling = add_spelling(profile, ret);
}

u32 profile_add_frame(struct profile *profile, const struct frame *frame)
{
    struct frame_row row;
    profile_make_row(profile, frame, &row);
    return profile_add_row(profile, &row);
}

u32 profile_copy_frame(struct profile *profile, const struct profile *source,
                       const struct frame_row *frame, u32 *text_copies)
{
    struct frame_row row;
    memcpy(&row, frame, sizeof(row));
    u32 *texts[] = {&row.name, &row.signature, &row.module, &row.file, &row.build_id, &row.note};
    for (size_t i = 0; i < LENGTH(texts); i++) {
        u32 *copy = &text_copies[*texts[i]];
        if (*texts[i] && !*copy)
            *copy = add_clean_text(profile, profile_text(source, *texts[i]));
        *texts[i] = *copy;
    }
    /* It follows the name, which the caller may have replaced. */
    u32 *spelling = &text_copies[frame->spelling];
    row.spelling = *spelling = *spelling ?: add_spelling(profile, &row);
    return profile_add_row(profile, &row);
}

static bool is_reserved_label(const char *name)
{
    return !strcmp(name, "process") || !strcmp(name, "thread") || !strcmp(name, "pid") ||
           !strcmp(name, "tid");
}

static u32 add_label_set(struct profile *profile, const struct sample_owner *owner)
{
    struct label_row rows[SAMPLE_LABELS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < owner->label_count && count < SAMPLE_LABELS_MAX; i++) {
        const struct label *label = &owner->labels[i];
        struct label_row row = {profile_add_text(profile, label->name),
                                profile_add_text(profile, label->value)};
        bool counts = row.name && row.value && !is_reserved_label(label->name);
        for (size_t earlier = 0; counts && earlier < count; earlier++)
            counts = rows[earlier].name != row.name;
        if (counts)
            rows[count++] = row;
    }
    return count ? interner_add(&profile->label_sets, rows, count * sizeof(*rows))->index : 0;
}

u32 profile_add_owner(struct profile *profile, const struct sample_owner *owner)
{
    struct owner_row row;
    memset(&row, 0, sizeof(row));
    row.process_start = owner->process_start;
    row.process = profile_add_text(profile, owner->process);
    row.thread = profile_add_text(profile, owner->thread);
    row.pid = owner->pid;
    row.exec_generation = owner->exec_generation;
    row.tid = owner->tid;
    row.label_set = add_label_set(profile, owner);
    return interner_add(&profile->owners, &row, sizeof(row))->index;
}

void profile_add_sample_of(struct profile *profile, enum sample_kind kind, u32 owner,
                           const u32 *frames, size_t depth, u64 weight)
{
    /* Other tools drop a sample that has no frames. */
    u32 unknown;
    if (depth == 0) {
        unknown = profile_add_frame(profile, &(struct frame){.kind = FRAME_MARKER});
        frames = &unknown;
        depth = 1;
    }
    struct sample_row row = {
        .kind = kind,
        .owner = owner,
        .stack = interner_add(&profile->stacks, frames, depth * sizeof(*frames))->index,
    };
    interner_add(&profile->samples, &row, sizeof(row))->value += weight;
}

void profile_add_sample(struct profile *profile, enum sample_kind kind,
                        const struct sample_owner *owner, const u32 *frames, size_t depth,
                        u64 weight)
{
    profile_add_sample_of(profile, kind, profile_add_owner(profile, owner), frames, depth, weight);
}

void profile_add_fact(struct profile *profile, const char *name, const char *value)
{
    struct label_row row = {profile_add_text(profile, name), profile_add_text(profile, value)};
    /* The stored form is NAME=VALUE. */
    if (!row.name || !row.value || strchr(name, '='))
        return;
    if (interner_count(&profile->facts) < PROFILE_FACTS_MAX ||
        interner_find(&profile->facts, &row.name, sizeof(row.name)))
        interner_add(&profile->facts, &row.name, sizeof(row.name))->value = row.value;
}

struct label profile_fact_at(const struct profile *profile, u32 index)
{
    const u32 *name = interner_key(&profile->facts, index);
    return (struct label){profile_text(profile, *name),
                          profile_text(profile, (u32)interner_value(&profile->facts, index))};
}

const char *profile_fact(const struct profile *profile, const char *name)
{
    for (u32 i = 0; i < interner_count(&profile->facts); i++) {
        struct label fact = profile_fact_at(profile, i);
        if (strcmp(fact.name, name) == 0)
            return fact.value;
    }
    return nullptr;
}

struct label_rows profile_label_rows(const struct profile *profile, const struct owner_row *owner)
{
    return (struct label_rows){
        .items = interner_key(&profile->label_sets, owner->label_set),
        .count =
            interner_key_size(&profile->label_sets, owner->label_set) / sizeof(struct label_row),
    };
}

const char *profile_label(const struct profile *profile, const struct owner_row *owner,
                          const char *name)
{
    struct label_rows rows = profile_label_rows(profile, owner);
    for (size_t i = 0; i < rows.count; i++)
        if (strcmp(profile_text(profile, rows.items[i].name), name) == 0)
            return profile_text(profile, rows.items[i].value);
    return nullptr;
}

struct sample_owner profile_owner(const struct profile *profile, const struct owner_row *row,
                                  struct label labels[static SAMPLE_LABELS_MAX])
{
    struct label_rows rows = profile_label_rows(profile, row);
    for (size_t i = 0; i < rows.count; i++)
        labels[i] = (struct label){profile_text(profile, rows.items[i].name),
                                   profile_text(profile, rows.items[i].value)};
    return (struct sample_owner){
        .process = profile_text(profile, row->process),
        .thread = profile_text(profile, row->thread),
        .process_start = row->process_start,
        .pid = row->pid,
        .exec_generation = row->exec_generation,
        .tid = row->tid,
        .labels = labels,
        .label_count = rows.count,
    };
}

struct sample profile_sample(const struct profile *profile, u32 index)
{
    const struct sample_row *row = interner_key(&profile->samples, index);
    return (struct sample){
        .kind = row->kind,
        .owner_index = row->owner,
        .owner = interner_key(&profile->owners, row->owner),
        .frames = interner_key(&profile->stacks, row->stack),
        .depth = interner_key_size(&profile->stacks, row->stack) / sizeof(u32),
        .weight = interner_value(&profile->samples, index),
    };
}

struct frame profile_frame(const struct profile *profile, u32 index)
{
    const struct frame_row *row = profile_frame_row(profile, index);
    return (struct frame){
        .name = profile_text(profile, row->name),
        .signature = profile_text(profile, row->signature),
        .module = profile_text(profile, row->module),
        .file = profile_text(profile, row->file),
        .build_id = profile_text(profile, row->build_id),
        .note = profile_text(profile, row->note),
        .address = row->address,
        .line = row->line,
        .first_line = row->first_line,
        .kind = row->kind,
        .tier = row->tier,
        .inlined = row->inlined,
    };
}

bool profile_is_off_cpu(const struct profile *profile)
{
    return interner_count(&profile->samples) > 0 &&
           profile_sample(profile, 0).kind != SAMPLE_ON_CPU;
}

u64 profile_count(const struct profile *profile, u64 weight)
{
    u64 period = GREATER(profile->times.period, 1);
    return (weight + period / 2) / period;
}
