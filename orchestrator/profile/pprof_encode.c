/*
 * Protobuf messages merge when they are joined, so each row is packed as a profile of its own, as
 * soon as it is first needed. No tree of messages is ever held in memory.
 */
#include "orchestrator/profile/pprof.h"

#include "orchestrator/profile/locator.h"
#include "orchestrator/profile/pprof.pb-c.h"

/* Upper bounds on packed sizes, which spare a pass to measure. */
#define VARINT_MAX 10
#define ROW_MAX 256
#define LABEL_MAX 32

#define OWN_LABEL_COUNT 4

struct packed_labels {
    ProtobufCBinaryData *items;
    size_t count;
};

struct encoder {
    const struct profile *profile;
    enum pprof_values values;
    struct buffer *bytes;
    ARRAY(char *) texts;
    u32 *text_numbers;            /* by the profile's text index; 0 until used */
    struct packed_labels *labels; /* by the profile's owner index */
    struct arena arena;
    struct interner mappings;
    struct interner functions;
    struct locator locator;
    u32 location_count;
    ARRAY(u64) location_ids;
};

/* The texts that every profile starts with. */
enum {
    EMPTY,
    SAMPLES,
    COUNT,
    CPU,
    NANOSECONDS,
    PROCESS,
    PID,
    THREAD,
    TID,
    OFF_CPU,
    FIXED_TEXT_COUNT
};
static const char *const fixed_texts[FIXED_TEXT_COUNT] = {
    "", "samples", "count", "cpu", "nanoseconds", "process", "pid", "thread", "tid", "off_cpu",
};

static void emit(struct encoder *encoder, const Pprof__Profile *part, size_t size_bound)
{
    struct buffer *bytes = encoder->bytes;
    ARRAY_RESERVE(*bytes, bytes->count + size_bound);
    bytes->count += pprof__profile__pack(part, bytes->items + bytes->count);
}

#define EMIT_ROW(encoder, table, row, size_bound)    \
    do {                                             \
        Pprof__Profile part_ = PPROF__PROFILE__INIT; \
        typeof(row) row_ = (row);                    \
        part_.n_##table = 1;                         \
        part_.table = &row_;                         \
        emit(encoder, &part_, size_bound);           \
    } while (0)

static u32 text_number(struct encoder *encoder, u32 text)
{
    if (text != 0 && encoder->text_numbers[text] == 0) {
        encoder->text_numbers[text] = (u32)encoder->texts.count;
        ARRAY_PUSH(encoder->texts, (char *)profile_text(encoder->profile, text));
    }
    return encoder->text_numbers[text];
}

/* Gives the key's id, and returns whether it is new. */
static bool assign_id(struct interner *table, const void *key, size_t size, u64 *ret)
{
    u32 before = interner_count(table);
    *ret = interner_add(table, key, size)->index + 1;
    return *ret > before;
}

static u64 mapping_id(struct encoder *encoder, const struct frame_row *frame)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    const u32 key[] = {frame->module, frame->build_id};
    if (!assign_id(&encoder->mappings, key, sizeof(key), &mapping.id))
        return mapping.id;

    /* Addresses are the binary's own. The flags keep readers from naming them again. */
    mapping.memory_limit = UINT64_MAX;
    mapping.file = text_number(encoder, frame->module);
    mapping.build_id = text_number(encoder, frame->build_id);
    mapping.has_functions = mapping.has_files = true;
    mapping.has_lines = mapping.has_inlined_frames = true;
    EMIT_ROW(encoder, mappings, &mapping, ROW_MAX);
    return mapping.id;
}

static u64 function_id(struct encoder *encoder, const struct frame_row *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    const u32 key[] = {frame->name, frame->signature, frame->file,    frame->first_line,
                       frame->kind, frame->module,    frame->build_id};
    if (!assign_id(&encoder->functions, key, sizeof(key), &function.id))
        return function.id;

    function.name = text_number(encoder, frame->spelling);
    function.signature = text_number(encoder, frame->signature);
    function.file = text_number(encoder, frame->file);
    function.first_line = frame->first_line;
    function.kind = frame->kind;
    function.module = text_number(encoder, frame->module);
    function.build_id = text_number(encoder, frame->build_id);
    EMIT_ROW(encoder, functions, &function, ROW_MAX);
    return function.id;
}

static u32 emit_location(struct locator *locator, const u32 *frames, size_t count)
{
    struct encoder *encoder = CONTAINER_OF(locator, struct encoder, locator);
    const struct frame_row *outermost = profile_frame_row(encoder->profile, frames[count - 1]);
    Pprof__Line lines[FRAME_INLINED_MAX];
    Pprof__Line *line_pointers[FRAME_INLINED_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct frame_row *frame = profile_frame_row(encoder->profile, frames[i]);
        pprof__line__init(&lines[i]);
        lines[i].function_id = function_id(encoder, frame);
        lines[i].line = frame->line;
        lines[i].tier = frame->tier;
        lines[i].note = text_number(encoder, frame->note);
        lines[i].address_difference = frame->address - outermost->address;
        lines[i].caller_missing = i == count - 1 && frame->inlined;
        line_pointers[i] = &lines[i];
    }

    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = ++encoder->location_count;
    location.mapping_id = mapping_id(encoder, outermost);
    location.address = outermost->address;
    location.n_lines = count;
    location.lines = line_pointers;
    EMIT_ROW(encoder, locations, &location, (count + 1) * ROW_MAX);
    return encoder->location_count;
}

static void pack_labels(struct encoder *encoder, const struct owner_row *owner,
                        struct packed_labels *ret)
{
    const ProtobufCMessage base = PROTOBUF_C_MESSAGE_INIT(&pprof__label__descriptor);
    Pprof__Label labels[OWN_LABEL_COUNT + SAMPLE_LABELS_MAX] = {
        {base, .key = PROCESS, .text = text_number(encoder, owner->process)},
        {base, .key = PID, .number = owner->pid},
        {base, .key = THREAD, .text = text_number(encoder, owner->thread)},
        {base, .key = TID, .number = owner->tid},
    };
    struct label_rows others = profile_label_rows(encoder->profile, owner);
    for (size_t i = 0; i < others.count; i++)
        labels[OWN_LABEL_COUNT + i] =
            (Pprof__Label){base, .key = text_number(encoder, others.items[i].name),
                           .text = text_number(encoder, others.items[i].value)};
    size_t count = OWN_LABEL_COUNT + others.count;
    ret->items = arena_take(&encoder->arena, count * sizeof(*ret->items));
    for (size_t i = 0; i < count; i++) {
        if (!labels[i].text && !labels[i].number)
            continue;
        u8 *bytes = arena_take(&encoder->arena, pprof__label__get_packed_size(&labels[i]));
        ret->items[ret->count++] =
            (ProtobufCBinaryData){pprof__label__pack(&labels[i], bytes), bytes};
    }
}

static void emit_sample(struct encoder *encoder, const struct sample *sample)
{
    const struct owner_row *owner = sample->owner;
    struct packed_labels *labels = &encoder->labels[sample->owner_index];
    if (!labels->items)
        pack_labels(encoder, owner, labels);
    Pprof__Sample row = PPROF__SAMPLE__INIT;
    row.labels = labels->items;
    row.n_labels = labels->count;

    u64 values[] = {profile_count(encoder->profile, sample->weight), sample->weight};
    size_t skipped = encoder->values == PPROF_TIME_ONLY;
    row.values = values + skipped;
    row.n_values = LENGTH(values) - skipped;
    ARRAY_RESERVE(encoder->location_ids, sample->depth);
    row.location_ids = encoder->location_ids.items;
    for (size_t at = 0; at < sample->depth;)
        row.location_ids[row.n_location_ids++] = locator_next(&encoder->locator, sample, &at);
    row.kind = sample->kind;
    row.process_start = owner->process_start;
    row.exec_generation = owner->exec_generation;
    EMIT_ROW(encoder, samples, &row,
             ROW_MAX + LABEL_MAX * labels->count + VARINT_MAX * row.n_location_ids);
}

/* Readers take the first mapping for the program, so it should not be a library. */
static void emit_main_mapping(struct encoder *encoder)
{
    for (u32 i = 0; i < interner_count(&encoder->profile->frames); i++) {
        const struct frame_row *frame = profile_frame_row(encoder->profile, i);
        const char *module = profile_text(encoder->profile, frame->module);
        if (frame->kind == FRAME_NATIVE && module[0] == '/' && !strstr(module, ".so")) {
            (void)mapping_id(encoder, frame);
            return;
        }
    }
}

static void emit_header(struct encoder *encoder)
{
    const ProtobufCMessage base = PROTOBUF_C_MESSAGE_INIT(&pprof__value_type__descriptor);
    Pprof__ValueType count = {base, .type = SAMPLES, .unit = COUNT};
    Pprof__ValueType time = {base, .type = profile_is_off_cpu(encoder->profile) ? OFF_CPU : CPU,
                             .unit = NANOSECONDS};
    Pprof__ValueType *types[] = {&count, &time};
    size_t skipped = encoder->values == PPROF_TIME_ONLY;

    Pprof__Profile header = PPROF__PROFILE__INIT;
    u32 comments[PROFILE_FACTS_MAX];
    header.comments = comments;
    header.n_comments = interner_count(&encoder->profile->facts);
    for (u32 i = 0; i < header.n_comments; i++) {
        struct label fact = profile_fact_at(encoder->profile, i);
        comments[i] = (u32)encoder->texts.count;
        ARRAY_PUSH(encoder->texts, format_text("%s=%s", fact.name, fact.value));
    }
    header.sample_types = types + skipped;
    header.n_sample_types = LENGTH(types) - skipped;
    header.period_type = &time;
    header.period = encoder->profile->times.period;
    header.start = encoder->profile->times.start;
    header.duration = encoder->profile->times.duration;
    header.format_version = PPROF_FORMAT_VERSION;
    header.texts = encoder->texts.items;
    header.n_texts = encoder->texts.count;
    emit(encoder, &header, pprof__profile__get_packed_size(&header));
    for (size_t i = 0; i < header.n_comments; i++)
        free(encoder->texts.items[comments[i]]);
}

void pprof_encode(const struct profile *profile, enum pprof_values values, struct buffer *bytes)
{
    AUTO_FREE u32 *text_numbers = allocate(interner_count(&profile->texts) * sizeof(u32));
    AUTO_FREE struct packed_labels *labels =
        allocate(interner_count(&profile->owners) * sizeof(*labels));
    struct encoder encoder = {
        .profile = profile,
        .values = values,
        .bytes = bytes,
        .text_numbers = text_numbers,
        .labels = labels,
        .locator = locator_new(profile, emit_location),
    };
    for (size_t i = 0; i < LENGTH(fixed_texts); i++)
        ARRAY_PUSH(encoder.texts, (char *)fixed_texts[i]);

    emit_main_mapping(&encoder);
    for (u32 i = 0; i < interner_count(&profile->samples); i++) {
        struct sample sample = profile_sample(profile, i);
        emit_sample(&encoder, &sample);
    }
    emit_header(&encoder);

    ARRAY_FREE(encoder.texts);
    ARRAY_FREE(encoder.location_ids);
    arena_done(&encoder.arena);
    interner_done(&encoder.mappings);
    interner_done(&encoder.functions);
    locator_done(&encoder.locator);
}
