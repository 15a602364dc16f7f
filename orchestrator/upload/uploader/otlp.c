/*
 * OTLP profiles over HTTP: a resource for each owner, and one dictionary. A row of the dictionary
 * is packed and then interned, which both finds its equal and gives it its index.
 */
#include "orchestrator/profile/gzip.h"
#include "orchestrator/profile/locator.h"
#include "orchestrator/upload/settings.h"
#include "orchestrator/upload/uploader/backend.h"
#include "orchestrator/upload/uploader/excerpt.h"
#include "orchestrator/upload/uploader/otlp.pb-c.h"

/* Pyroscope, which takes OTLP too, would cut the leaf end of a deeper stack. */
#define DEPTH_MAX 1000

#define NEW_MESSAGE(name) PROTOBUF_C_MESSAGE_INIT(&otlp__##name##__descriptor)

/* Packed messages, in order. */
struct packed_list {
    ProtobufCBinaryData *items;
    size_t count;
    size_t capacity;
};

struct encoder {
    const struct piece *piece;
    struct interner mappings, locations, functions, links, texts, attributes, stacks;
    struct locator locator;
    /* By the profile's texts. The value is the row's index, plus 1. */
    struct interner known_mappings, known_functions;
    u32 type_attributes[FRAME_KIND_COUNT];
    struct buffer scratch;
};

static const struct label spellings[] = {
    {"service", "service.name"},      {"host_id", "host.id"},
    {"hostname", "host.name"},        {"process", "process.executable.name"},
    {"thread", "thread.name"},        {"pid", "process.pid"},
    {"unit", "systemd.unit"},         {"container", "container.name"},
    {"container_id", "container.id"}, {"image", "container.image.name"},
    {"pod", "k8s.pod.name"},          {"namespace", "k8s.namespace.name"},
    {"cloud", "cloud.provider"},      {"region", "cloud.region"},
    {"instance_type", "host.type"},   {},
};

static const char *const frame_types[FRAME_KIND_COUNT] = {
    [FRAME_KERNEL] = "kernel",   [FRAME_NATIVE] = "native", [FRAME_JAVA] = "jvm",
    [FRAME_PYTHON] = "cpython",  [FRAME_RUBY] = "ruby",     [FRAME_PHP] = "php",
    [FRAME_JAVASCRIPT] = "v8js",
};

static void pack(const ProtobufCMessage *message, struct buffer *bytes)
{
    ARRAY_RESERVE(*bytes, protobuf_c_message_get_packed_size(message) + 1);
    bytes->count = protobuf_c_message_pack(message, bytes->items);
}

static void list_add(struct packed_list *list, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    ProtobufCBinaryData packed = {size, allocate(size + 1)};
    (void)protobuf_c_message_pack(message, packed.data);
    ARRAY_PUSH(*list, packed);
}

static void list_done(struct packed_list *list)
{
    ARRAY_FOREACH(packed, *list)
        free(packed->data);
    ARRAY_FREE(*list);
}

static u32 row_index(struct encoder *encoder, struct interner *table, const ProtobufCMessage *row)
{
    pack(row, &encoder->scratch);
    return interner_add(table, encoder->scratch.items, encoder->scratch.count)->index;
}

static u32 text_index(struct encoder *encoder, const char *text)
{
    return interner_add(&encoder->texts, text, strlen(text))->index;
}

static Otlp__Value text_value(const char *text)
{
    return (Otlp__Value){NEW_MESSAGE(value), OTLP__VALUE__KIND_TEXT, .text = (char *)text};
}

/* Adds nothing for a text that is NULL or empty. */
static void add_attribute(struct encoder *encoder, struct label label, u32 *indexes, size_t *count)
{
    if (!label.value || !*label.value)
        return;
    Otlp__Value value = text_value(label.value);
    Otlp__Attribute row = {NEW_MESSAGE(attribute), text_index(encoder, label.name), &value};
    indexes[(*count)++] = row_index(encoder, &encoder->attributes, &row.base);
}

static u32 mapping_index(struct encoder *encoder, const struct frame_row *frame)
{
    const u32 key[] = {frame->module, frame->build_id};
    struct interned *known = interner_add(&encoder->known_mappings, key, sizeof(key));
    if (known->value)
        return (u32)known->value - 1;
    const struct profile *profile = encoder->piece->profile;
    u32 attribute;
    Otlp__Mapping row = {NEW_MESSAGE(mapping), .attributes = &attribute};
    row.file = text_index(encoder, profile_text(profile, frame->module));
    /* Addresses are the binary's own. */
    row.memory_limit = row.file ? INT64_MAX : 0;
    struct label id = {"process.executable.build_id.gnu", profile_text(profile, frame->build_id)};
    add_attribute(encoder, id, row.attributes, &row.n_attributes);
    known->value = row_index(encoder, &encoder->mappings, &row.base) + 1UL;
    return (u32)known->value - 1;
}

static u32 function_index(struct encoder *encoder, const struct frame_row *frame)
{
    const u32 key[] = {frame->name, frame->signature, frame->file, frame->first_line};
    struct interned *known = interner_add(&encoder->known_functions, key, sizeof(key));
    if (!known->value) {
        const struct profile *profile = encoder->piece->profile;
        Otlp__Function row = {NEW_MESSAGE(function), .first_line = frame->first_line};
        row.name = text_index(encoder, profile_text(profile, frame->name));
        row.signature = text_index(encoder, profile_text(profile, frame->signature));
        row.file = text_index(encoder, profile_text(profile, frame->file));
        known->value = row_index(encoder, &encoder->functions, &row.base) + 1UL;
    }
    return (u32)known->value - 1;
}

static u32 location_index(struct locator *locator, const u32 *frames, size_t count)
{
    struct encoder *encoder = CONTAINER_OF(locator, struct encoder, locator);
    Otlp__Line lines[FRAME_INLINED_MAX], *pointers[FRAME_INLINED_MAX];
    const struct frame_row *frame;
    size_t i = 0;
    do {
        frame = profile_frame_row(locator->profile, frames[i]);
        lines[i] = (Otlp__Line){NEW_MESSAGE(line), function_index(encoder, frame), frame->line};
        pointers[i] = &lines[i];
    } while (++i < count);

    u32 *type = &encoder->type_attributes[frame->kind];
    Otlp__Location row = {NEW_MESSAGE(location),     .mapping = mapping_index(encoder, frame),
                          .address = frame->address, .n_lines = count,
                          .lines = pointers,         .attributes = type,
                          .n_attributes = *type != 0};
    if (!*type)
        add_attribute(encoder, (struct label){"profile.frame.type", frame_types[frame->kind]},
                      row.attributes, &row.n_attributes);
    return row_index(encoder, &encoder->locations, &row.base);
}

static u32 stack_index(struct encoder *encoder, const struct sample *sample)
{
    u32 locations[DEPTH_MAX];
    Otlp__Stack row = {NEW_MESSAGE(stack), .locations = locations};
    for (size_t at = 0; at < sample->depth;)
        locations[row.n_locations++] = locator_next(&encoder->locator, sample, &at);
    return row_index(encoder, &encoder->stacks, &row.base);
}

static void list_samples(struct encoder *encoder, struct selection run, struct packed_list *list)
{
    const struct profile *profile = encoder->piece->profile;
    u32 attribute;
    u64 count;
    Otlp__Sample row = {NEW_MESSAGE(sample), .attributes = &attribute, .n_values = 1,
                        .values = &count};
    const char *thread = profile_text(profile, profile_sample(profile, run.items[0]).owner->thread);
    add_attribute(encoder, (struct label){"thread.name", thread}, row.attributes,
                  &row.n_attributes);
    for (size_t i = 0; i < run.count; i++) {
        struct sample sample = profile_sample(profile, run.items[i]);
        row.stack = stack_index(encoder, &sample);
        count = profile_count(profile, sample.weight);
        list_add(list, &row.base);
    }
}

static void list_resource(const struct piece *piece, const struct owner_row *owner,
                          struct packed_list *list)
{
    struct series series = {};
    series_fill(&series, piece->profile, owner, piece->host, spellings);
    for (const struct label *label = series.labels; label < series.labels + series.count; label++) {
        Otlp__Value value = text_value(label->value);
        if (label->value == series.pid)
            value =
                (Otlp__Value){NEW_MESSAGE(value), OTLP__VALUE__KIND_NUMBER, .number = owner->pid};
        Otlp__KeyValue pair = {NEW_MESSAGE(key_value), (char *)label->name, &value};
        if (strcmp(label->name, "thread.name") != 0)
            list_add(list, &pair.base);
    }
}

static void add_resource_profiles(struct encoder *encoder, struct selection run, u64 start,
                                  struct packed_list *list)
{
    /* These belong to the profile, since some change with each, and would split a series. */
    static const char *const facts[] = {"kernel", "cpu_count", "cpu_percent", "memory_bytes",
                                        "memory_percent"};
    const struct piece *piece = encoder->piece;
    CLEANUP(list_done) struct packed_list samples = {}, pairs = {};
    list_samples(encoder, run, &samples);
    list_resource(piece, profile_sample(piece->profile, run.items[0]).owner, &pairs);

    Otlp__ValueType count = OTLP__VALUE_TYPE__INIT, time = OTLP__VALUE_TYPE__INIT;
    count.type = text_index(encoder, "samples");
    count.unit = text_index(encoder, "count");
    time.type = text_index(encoder, "cpu");
    time.unit = text_index(encoder, "nanoseconds");
    /* The same on each try, so that a server can tell a repeat. */
    XXH128_hash_t id = XXH3_128bits_withSeed(piece->host->id, strlen(piece->host->id), start);
    u32 attributes[LENGTH(facts)];
    Otlp__Profile profile = {
        NEW_MESSAGE(profile),
        .sample_type = &count,
        .n_samples = samples.count,
        .samples = samples.items,
        .start = start,
        .duration = piece->profile->times.duration,
        .period_type = &time,
        .period = piece->profile->times.period,
        .id = {sizeof(id), (u8 *)&id},
        .attributes = attributes,
    };
    for (size_t i = 0; i < LENGTH(facts); i++)
        add_attribute(encoder, (struct label){facts[i], profile_fact(piece->profile, facts[i])},
                      attributes, &profile.n_attributes);

    Otlp__Resource resource = {NEW_MESSAGE(resource), pairs.count, pairs.items};
    Otlp__Scope scope = {NEW_MESSAGE(scope), "stackweave", STACKWEAVE_VERSION};
    Otlp__ScopeProfiles scoped = {NEW_MESSAGE(scope_profiles), &scope, &profile};
    Otlp__ResourceProfiles all = {NEW_MESSAGE(resource_profiles), &resource, &scoped};
    list_add(list, &all.base);
}

static size_t encode(const struct piece *piece, struct buffer *body)
{
    const struct profile *profile = piece->profile;
    struct encoder encoder = {.piece = piece, .locator = locator_new(profile, location_index)};
    Otlp__Dictionary dictionary = OTLP__DICTIONARY__INIT;
#define TABLE(name)                                           \
    {                                                         \
        &encoder.name, &dictionary.name, &dictionary.n_##name \
    }
    const struct {
        struct interner *rows;
        ProtobufCBinaryData **items;
        size_t *count;
    } tables[] = {TABLE(mappings), TABLE(locations),  TABLE(functions), TABLE(links),
                  TABLE(texts),    TABLE(attributes), TABLE(stacks)};

    u8 zeroes[16] = {};
    Otlp__Link no_link = {NEW_MESSAGE(link), {16, zeroes}, {8, zeroes}};
    (void)row_index(&encoder, &encoder.links, &no_link.base);
    for (size_t i = 0; i < LENGTH(tables); i++)
        if (interner_count(tables[i].rows) == 0)
            (void)interner_add(tables[i].rows, "", 0);

    CLEANUP(list_done) struct packed_list resources = {};
    struct selection all = select_by_owner(profile);
    for (size_t at = 0; at < all.count;) {
        struct selection run = same_owner(profile, all, at);
        add_resource_profiles(&encoder, run, profile->times.start + at, &resources);
        at += run.count;
    }
    free(all.items);
    locator_done(&encoder.locator);
    interner_done(&encoder.known_mappings);
    interner_done(&encoder.known_functions);

    for (size_t i = 0; i < LENGTH(tables); i++) {
        const struct interner *rows = tables[i].rows;
        *tables[i].count = interner_count(rows);
        *tables[i].items = allocate(interner_count(rows) * sizeof(ProtobufCBinaryData));
        for (u32 row = 0; row < interner_count(rows); row++)
            (*tables[i].items)[row] =
                (ProtobufCBinaryData){interner_key_size(rows, row), (u8 *)interner_key(rows, row)};
    }
    Otlp__Request request = {NEW_MESSAGE(request), resources.count, resources.items, &dictionary};
    pack(&request.base, body);
    for (size_t i = 0; i < LENGTH(tables); i++) {
        free(*tables[i].items);
        interner_done(tables[i].rows);
    }
    buffer_done(&encoder.scratch);

    size_t unzipped = body->count;
    gzip_buffer(body);
    return unzipped;
}

static struct verdict read_reply(const struct http_reply *reply)
{
    bool success = reply->status / 100 == 2;
    ProtobufCMessage *message =
        protobuf_c_message_unpack(success ? &otlp__response__descriptor : &otlp__status__descriptor,
                                  nullptr, reply->size, (const u8 *)reply->body);
    const Otlp__Status *status =
        message && success ? ((Otlp__Response *)message)->partial_success : (Otlp__Status *)message;
    struct verdict verdict = {
        .message = copy_setting(status ? status->message : nullptr),
        .rejected = status && status->code > 0,
    };
    protobuf_c_message_free_unpacked(message, nullptr);
    return verdict;
}

static bool is_transient(long status)
{
    return status == 429 || status == 502 || status == 503 || status == 504;
}

const struct backend otlp_backend = {
    .title = "the OTLP receiver",
    .path = "/v1development/profiles",
    .content_type = "application/x-protobuf",
    .content_encoding = "gzip",
    /* An empty resource and an empty dictionary, without which Pyroscope answers 500. */
    .empty_request = {(const u8[]){1 << 3 | 2, 0, 2 << 3 | 2, 0}, 4},
    .depth_max = DEPTH_MAX,
    .frame_size = 3,
    .is_transient = is_transient,
    .encode = encode,
    .read_reply = read_reply,
};
