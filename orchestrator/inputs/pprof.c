/* Other tools' pprof has any ids, units and values. Reading it also finds what is wrong with ours.
 */
#include "orchestrator/profile/pprof.h"

#include <inttypes.h>

#include "native/base/clock.h"
#include "native/base/text.h"
#include "orchestrator/inputs/names.h"
#include "orchestrator/inputs/readers.h"
#include "orchestrator/profile/pprof_owners.h"
#include "orchestrator/profile/waits.h"

#define ASSUMED_PERIOD (10 * MILLISECOND)
#define WIRE_VARINT 0
#define WIRE_BYTES 2

struct pprof_reader {
    const char *path;
    Pprof__Profile *message;
    struct profile *profile;
    struct interner mappings, functions, locations; /* by id; the value is the position */
    ARRAY(u32) frames;                              /* every location's, one after another */
    ARRAY(size_t) frame_starts;
    ARRAY(u32) stack;
    struct pprof_owners owners;
    size_t column; /* of the value that is read */
    u64 unit;      /* in nanoseconds */
    enum sample_kind kind;
    bool text_missing;
};

#define DAMAGED(reader, format, ...)                                                          \
    log_error(-EBADMSG, "%s is damaged: " format "; copy or record it again", (reader)->path, \
              __VA_ARGS__)

static void reader_done(struct pprof_reader *reader)
{
    pprof__profile__free_unpacked(reader->message, nullptr);
    profile_free(reader->profile);
    interner_done(&reader->mappings);
    interner_done(&reader->functions);
    interner_done(&reader->locations);
    ARRAY_FREE(reader->frames);
    ARRAY_FREE(reader->frame_starts);
    ARRAY_FREE(reader->stack);
    pprof_owners_done(&reader->owners);
}

static u64 next_varint(const struct buffer *bytes, size_t *at)
{
    u64 value = 0;
    for (unsigned shift = 0; *at < bytes->count && shift < 64; shift += 7) {
        value |= (u64)(bytes->items[*at] & 127) << shift;
        if (bytes->items[(*at)++] < 128)
            return value;
    }
    return UINT64_MAX;
}

/* Where the first field starts that cannot be unpacked on its own. */
static size_t first_bad_byte(const struct buffer *bytes)
{
    for (size_t start = 0, at = 0;; start = at) {
        u64 wire = next_varint(bytes, &at) & 7;
        u64 value = next_varint(bytes, &at);
        if (wire == WIRE_BYTES && value <= bytes->count - at)
            at += value;
        else if (wire != WIRE_VARINT)
            return start;
        Pprof__Profile *field = pprof__profile__unpack(nullptr, at - start, bytes->items + start);
        if (!field)
            return start;
        pprof__profile__free_unpacked(field, nullptr);
    }
}

static const char *text(struct pprof_reader *reader, u32 index)
{
    reader->text_missing |= index >= reader->message->n_texts;
    return index < reader->message->n_texts ? reader->message->texts[index] : "";
}

/* 0 for what is not a time. */
static u64 unit_of(struct pprof_reader *reader, const Pprof__ValueType *type)
{
    static const char *const names[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    u64 unit = 1;
    for (size_t i = 0; type && i < LENGTH(names); i++, unit *= 1000)
        if (strcmp(text(reader, type->unit), names[i]) == 0)
            return unit;
    return 0;
}

/* CPU time if there is any, else another time, else a count of samples. */
static int choose_value(struct pprof_reader *reader, struct profile_times *times)
{
    const Pprof__Profile *message = reader->message;
    times->period = message->period * unit_of(reader, message->period_type);
    int best = 0;
    for (size_t i = 0; i < message->n_sample_types; i++) {
        const char *type = text(reader, message->sample_types[i]->type);
        u64 unit = unit_of(reader, message->sample_types[i]);
        int merit = unit ? 2 + (strcmp(type, "cpu") == 0) : text_starts_with(type, "sample");
        if (merit > best) {
            best = merit;
            reader->column = i;
            reader->unit = unit;
        }
    }
    if (message->n_sample_types == 0 || reader->text_missing)
        return DAMAGED(reader, "%s", "its list of value types is missing or cut short");
    const char *type = text(reader, message->sample_types[reader->column]->type);
    if (best == 0)
        return log_error(-EBADMSG, "%s measures %s, not time; give a CPU, block or mutex profile",
                         reader->path, type);

    if (strcmp(type, "delay") == 0 || strcmp(type, "off_cpu") == 0) {
        reader->kind = SAMPLE_OTHER_WAIT;
        times->period = MICROSECOND;
    }
    if (times->period == 0) {
        times->period = ASSUMED_PERIOD;
        times->duration = reader->unit ? times->duration : 0;
    }
    reader->unit = reader->unit ? reader->unit : times->period;
    return 0;
}

#define INDEX_ROWS(reader, table)                                \
    for (size_t i_ = 0; i_ < (reader)->message->n_##table; i_++) \
    interner_add(&(reader)->table, &(reader)->message->table[i_]->id, sizeof(u64))->value = i_

static const struct interned *row_of(const struct interner *table, u64 id)
{
    return interner_find(table, &id, sizeof(id));
}

static void add_frame(struct pprof_reader *reader, struct frame frame, const char *spelling,
                      bool inlined)
{
    AUTO_FREE char *name = duplicate_text(spelling);
    names_read_foreign(name, &frame);
    if (frame.module && text_starts_with(frame.module, "[kernel"))
        frame.kind = FRAME_KERNEL;
    frame.inlined |= inlined;
    ARRAY_PUSH(reader->frames, profile_add_frame(reader->profile, &frame));
}

static int read_location(struct pprof_reader *reader, const Pprof__Location *location)
{
    struct frame frame = {.address = location->address};
    const struct interned *row = row_of(&reader->mappings, location->mapping_id);
    if (row) {
        const Pprof__Mapping *mapping = reader->message->mappings[row->value];
        frame.module = text(reader, mapping->file);
        frame.build_id = text(reader, mapping->build_id);
        /* Without the binary, an offset in the file is the nearest to its own address. */
        frame.address += frame.address ? mapping->file_offset - mapping->memory_start : 0;
    }
    if (location->n_lines == 0) {
        AUTO_FREE char *name = format_text(
            "[%s+0x%" PRIx64 "]", row ? text_file_name(frame.module) : "unknown", frame.address);
        frame.note = "the profile has no name for this address; add names with `go tool pprof "
                     "-proto BINARY FILE`";
        add_frame(reader, frame, name, false);
    }
    for (size_t i = 0; i < location->n_lines; i++) {
        const Pprof__Line *line = location->lines[i];
        row = row_of(&reader->functions, line->function_id);
        if (!row)
            return DAMAGED(reader,
                           "location %" PRIu64 " refers to function %" PRIu64 ", which is missing",
                           location->id, line->function_id);
        const Pprof__Function *function = reader->message->functions[row->value];
        frame.signature = text(reader, function->signature);
        frame.file = function->file ? text(reader, function->file) : nullptr;
        frame.line = line->line;
        frame.first_line = function->first_line;
        add_frame(reader, frame, function->name ? text(reader, function->name) : frame.signature,
                  i + 1 < location->n_lines);
    }
    ARRAY_PUSH(reader->frame_starts, reader->frames.count);
    return reader->text_missing
               ? DAMAGED(reader, "location %" PRIu64 " refers to a missing text", location->id)
               : 0;
}

static int read_sample(struct pprof_reader *reader, size_t index, u64 *whole)
{
    const Pprof__Sample *sample = reader->message->samples[index];
    u32 owner;
    if (!pprof_owners_add(&reader->owners, sample, reader->profile, &owner) ||
        sample->n_values != reader->message->n_sample_types || reader->text_missing)
        return DAMAGED(reader, "sample %zu lacks a value or a text", index + 1);
    u64 value = sample->values[reader->column];
    if ((s64)value < 0)
        return log_error(
            -EBADMSG,
            "%s: sample %zu is negative, as in a difference; give the profiles themselves",
            reader->path, index + 1);
    if (value > (PROFILE_WEIGHT_MAX - *whole) / reader->unit)
        return DAMAGED(reader, "by sample %zu, the times add up to over a century", index + 1);
    *whole += value * reader->unit;

    reader->stack.count = 0;
    for (size_t i = 0; i < sample->n_location_ids; i++) {
        const struct interned *row = row_of(&reader->locations, sample->location_ids[i]);
        if (!row)
            return DAMAGED(reader, "sample %zu refers to location %" PRIu64 ", which is missing",
                           index + 1, sample->location_ids[i]);
        const size_t *bounds = &reader->frame_starts.items[row->value];
        for (size_t at = bounds[0]; at < bounds[1]; at++)
            ARRAY_PUSH(reader->stack, reader->frames.items[at]);
        if (reader->stack.count > INPUT_DEPTH_MAX)
            return DAMAGED(reader, "sample %zu is over %lu frames deep", index + 1,
                           INPUT_DEPTH_MAX);
    }
    enum sample_kind kind = reader->kind;
    if (kind != SAMPLE_ON_CPU && reader->stack.count > 0) {
        enum sample_kind marked =
            wait_of_marker(profile_frame(reader->profile, reader->stack.items[0]).name);
        kind = marked == SAMPLE_ON_CPU ? kind : marked;
    }
    if (value > 0)
        profile_add_sample_of(reader->profile, kind, owner, reader->stack.items,
                              reader->stack.count, value * reader->unit);
    return 0;
}

static int read_message(struct pprof_reader *reader)
{
    const Pprof__Profile *message = reader->message;
    struct profile_times times = {.start = message->start, .duration = message->duration};
    int r = choose_value(reader, &times);
    if (r < 0)
        return r;
    reader->profile = profile_new(&times);
    if (strcmp(text(reader, message->sample_types[reader->column]->type), "wall") == 0)
        profile_add_fact(reader->profile, "measure", "wall time");
    INDEX_ROWS(reader, mappings);
    INDEX_ROWS(reader, functions);
    INDEX_ROWS(reader, locations);
    ARRAY_PUSH(reader->frame_starts, 0);
    for (size_t i = 0; r == 0 && i < message->n_locations; i++)
        r = read_location(reader, message->locations[i]);
    reader->owners = (struct pprof_owners){.texts = message->texts, .text_count = message->n_texts};
    u64 whole = 0;
    for (size_t i = 0; r == 0 && i < message->n_samples; i++)
        r = read_sample(reader, i, &whole);
    return r;
}

int read_pprof(const char *path, const struct buffer *bytes, struct profile **ret)
{
    if (pprof_decode(bytes->items, bytes->count, ret) == 0)
        return 0;
    CLEANUP(reader_done)
    struct pprof_reader reader = {
        .path = path,
        .message = pprof__profile__unpack(nullptr, bytes->count, bytes->items),
    };
    if (!reader.message)
        return log_error(-EBADMSG,
                         "%s is damaged or not a profile: it stops being pprof at byte %zu, once "
                         "unzipped; give a page, pprof or folded text",
                         path, first_bad_byte(bytes));
    if (reader.message->format_version > PPROF_FORMAT_VERSION)
        return log_error(-ENOTSUP,
                         "%s has format version %" PRIu32 "; read it with a newer stackweave", path,
                         reader.message->format_version);
    int r = read_message(&reader);
    if (r == 0 && reader.message->format_version != 0)
        return DAMAGED(&reader, "%s", "an id or a kind in its tables is out of range");
    if (r == 0)
        *ret = STEAL(reader.profile);
    return r;
}
