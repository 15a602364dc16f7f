#include "orchestrator/profile/pprof.h"

#include "native/base/text.h"
#include "orchestrator/profile/pprof_owners.h"

/* Far above any stack that we record. */
#define DEPTH_MAX (128 * KIB)

struct decoder {
    const Pprof__StoredProfile *message;
    struct profile *profile;
    struct frame_row *functions; /* what a function's frames share; no name until first used */
    ARRAY(u32) frames;           /* those of every location, one after another */
    ARRAY(size_t) frame_starts;  /* where each location's are, and then their end */
    ARRAY(u32) stack;
    struct pprof_owners owners;
    u64 weight;
    bool damaged;
};

static const char *text(struct decoder *decoder, u32 index)
{
    if (index < decoder->message->n_texts)
        return decoder->message->texts[index];
    decoder->damaged = true;
    return "";
}

/* In our files, a row's id is its position, counted from 1. */
static bool is_id(struct decoder *decoder, u64 id, size_t count)
{
    decoder->damaged |= id == 0 || id > count;
    return !decoder->damaged;
}

static void decode_function(struct decoder *decoder, const Pprof__Function *function,
                            struct frame_row *ret)
{
    AUTO_FREE char *name = duplicate_text(text(decoder, function->name));
    const char *suffix = frame_kind_suffix(function->kind);
    if (text_ends_with(name, suffix))
        name[strlen(name) - strlen(suffix)] = '\0';
    struct frame frame = {
        .name = name,
        .signature = text(decoder, function->signature),
        .module = text(decoder, function->module),
        .file = text(decoder, function->file),
        .build_id = text(decoder, function->build_id),
        .first_line = function->first_line,
        .kind = function->kind,
    };
    profile_make_row(decoder->profile, &frame, ret);
}

static void decode_line(struct decoder *decoder, const Pprof__Location *location, size_t index)
{
    const Pprof__Line *line = location->lines[index];
    if (!is_id(decoder, line->function_id, decoder->message->n_functions))
        return;
    const Pprof__Function *function = decoder->message->functions[line->function_id - 1];
    decoder->damaged |= function->id != line->function_id;
    decoder->damaged |= function->kind >= FRAME_KIND_COUNT || line->tier >= TIER_COUNT;
    if (decoder->damaged)
        return;

    struct frame_row *row = &decoder->functions[line->function_id - 1];
    if (!row->name)
        decode_function(decoder, function, row);
    row->note = profile_add_text(decoder->profile, text(decoder, line->note));
    row->address = location->address + line->address_difference;
    row->line = line->line;
    row->tier = (u8)line->tier;
    row->inlined = index + 1 < location->n_lines || line->caller_missing;
    ARRAY_PUSH(decoder->frames, profile_add_row(decoder->profile, row));
}

static void decode_locations(struct decoder *decoder)
{
    ARRAY_PUSH(decoder->frame_starts, 0);
    for (size_t i = 0; i < decoder->message->n_locations; i++) {
        const Pprof__Location *location = decoder->message->locations[i];
        decoder->damaged |= location->id != i + 1;
        for (size_t line = 0; line < location->n_lines; line++)
            decode_line(decoder, location, line);
        ARRAY_PUSH(decoder->frame_starts, decoder->frames.count);
    }
}

/* A profile unpacks into very many small messages, which all go at once. */
static void *take_part(void *arena, size_t size)
{
    return arena_take(arena, size);
}

static void leave_part(UNUSED void *arena, UNUSED void *part)
{
}

#define FROM_ARENA(arena) (&(ProtobufCAllocator){take_part, leave_part, arena})

static void decode_sample(struct decoder *decoder, ProtobufCBinaryData packed)
{
    CLEANUP(arena_done) struct arena arena = {};
    const Pprof__Sample *sample =
        pprof__sample__unpack(FROM_ARENA(&arena), packed.len, packed.data);
    decoder->damaged |= !sample;
    if (!sample)
        return;
    decoder->damaged |= sample->n_values == 0 || sample->kind >= SAMPLE_KIND_COUNT;
    decoder->stack.count = 0;
    for (size_t i = 0; i < sample->n_location_ids; i++) {
        if (!is_id(decoder, sample->location_ids[i], decoder->message->n_locations))
            return;
        const size_t *bounds = &decoder->frame_starts.items[sample->location_ids[i] - 1];
        for (size_t at = bounds[0]; at < bounds[1]; at++)
            ARRAY_PUSH(decoder->stack, decoder->frames.items[at]);
        decoder->damaged |= decoder->stack.count > DEPTH_MAX;
    }
    u32 owner = 0;
    decoder->damaged |= !pprof_owners_add(&decoder->owners, sample, decoder->profile, &owner);
    u64 weight = decoder->damaged ? 0 : sample->values[sample->n_values - 1];
    decoder->damaged |= weight > PROFILE_WEIGHT_MAX - decoder->weight;
    decoder->weight += weight;
    if (!decoder->damaged)
        profile_add_sample_of(decoder->profile, sample->kind, owner, decoder->stack.items,
                              decoder->stack.count, weight);
}

static void decode_facts(struct decoder *decoder)
{
    for (size_t i = 0; i < decoder->message->n_comments; i++) {
        AUTO_FREE char *name = duplicate_text(text(decoder, decoder->message->comments[i]));
        char *value = name;
        (void)strsep(&value, "=");
        profile_add_fact(decoder->profile, name, value);
    }
}

int pprof_decode(const u8 *bytes, size_t size, struct profile **ret)
{
    CLEANUP(arena_done) struct arena arena = {};
    const Pprof__StoredProfile *message =
        pprof__stored_profile__unpack(FROM_ARENA(&arena), size, bytes);
    if (!message)
        return -EBADMSG;
    if (message->format_version != PPROF_FORMAT_VERSION)
        return -ENOTSUP;

    struct profile_times times = {message->start, message->duration, message->period};
    AUTO(profile) *profile = profile_new(&times);
    AUTO_FREE struct frame_row *functions = allocate(message->n_functions * sizeof(*functions));
    struct decoder decoder = {
        .message = message,
        .profile = profile,
        .functions = functions,
        .owners = {.texts = message->texts, .text_count = message->n_texts},
    };
    decode_facts(&decoder);
    decode_locations(&decoder);
    for (size_t i = 0; i < message->n_samples && !decoder.damaged; i++)
        decode_sample(&decoder, message->samples[i]);
    ARRAY_FREE(decoder.frames);
    ARRAY_FREE(decoder.frame_starts);
    ARRAY_FREE(decoder.stack);
    pprof_owners_done(&decoder.owners);
    if (decoder.damaged)
        return -EBADMSG;
    *ret = STEAL(profile);
    return 0;
}
