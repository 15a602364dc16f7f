/* A line of JSON, then `INDEX;CONTAINER;PROCESS[;appid: SERVICE];outermost;...;innermost COUNT`. */
#include "orchestrator/outputs/col.h"

#include <inttypes.h>
#include <math.h>
#include <sys/utsname.h>

#include "native/base/clock.h"
#include "orchestrator/profile/tables.h"

/* The gProfiler whose formats these are. Studio decides by it what an agent understands. */
#define FORMAT_VERSION "1.57.1"
#define NOT_COLLECTED "unknown"
/* Two fields before the process, and one after it. */
#define OWNER_FIELDS_MAX 4

struct writer {
    const struct profile *profile;
    const struct col_options *options;
    struct interner fields;
    struct interner lines; /* of indexes into `fields`; the value is the weight */
    json_t *containers;    /* as the keys of an object */
};

struct col_time col_time_of(u64 time)
{
    struct col_time result = {""};
    struct tm parts;
    (void)gmtime_r(&(time_t){(time_t)(time / SECOND)}, &parts);
    (void)strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%S", &parts);
    return result;
}

static bool has(const struct col_options *options, enum col_part part)
{
    return !(options->omits & part);
}

static const char *fact_or(const struct profile *profile, const char *name, const char *otherwise)
{
    const char *value = profile_fact(profile, name);
    return value ? value : otherwise;
}

static json_t *percentage(const struct profile *profile, const char *name)
{
    double value = strtod(fact_or(profile, name, "nan"), nullptr);
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *col_metrics(const struct profile *profile, const struct col_options *options)
{
    if (!has(options, COL_METRICS))
        return json_pack("{s:n, s:n}", "cpu_avg", "mem_avg");
    return json_pack("{s:o, s:o}", "cpu_avg", percentage(profile, "cpu_percent"), "mem_avg",
                     percentage(profile, "memory_percent"));
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        (void)json_object_set_new(object, key, json_string(text));
}

static void set_number(json_t *object, const char *key, u64 number)
{
    (void)json_object_set_new(object, key, json_integer((json_int_t)number));
}

/* Studio demands each of these keys. Those that would identify anything get placeholders. */
static json_t *new_metadata(const struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const char *host = writer->options->host_name;
    u64 hash = XXH3_64bits(host, strlen(host));
    const u8 *bytes = (const u8 *)&hash;
    AUTO_FREE char *mac = format_text("02:%02x:%02x:%02x:%02x:%02x", bytes[0], bytes[1], bytes[2],
                                      bytes[3], bytes[4]);
    struct col_time now = col_time_of(profile->times.start + profile->times.duration);
    struct col_time spawned = col_time_of(writer->options->agent_start);
    struct utsname system = {};
    (void)uname(&system);
    const struct label texts[] = {
        {"hostname", host},
        {"current_time", now.text},
        {"spawn_time", spawned.text},
        {"agent_version", FORMAT_VERSION},
        {"stackweave_version", STACKWEAVE_VERSION},
        {"cloud_provider", fact_or(profile, "cloud", NOT_COLLECTED)},
        {"kernel_release", fact_or(profile, "kernel", NOT_COLLECTED)},
        {"hardware_type", system.machine},
        {"system_name", "Linux"},
        {"run_mode", "standalone_executable"},
        {"deployment_type", json_object_size(writer->containers) ? "containers" : "instances"},
        {"mac_address", mac},
        {"private_ip", "0.0.0.0"},
        {"os_name", NOT_COLLECTED},
        {"os_release", NOT_COLLECTED},
        {"kernel_version", NOT_COLLECTED},
        {"libc_type", NOT_COLLECTED},
        {"libc_version", NOT_COLLECTED},
        {"python_version", NOT_COLLECTED},
    };
    json_t *metadata =
        json_pack("{s:{s:s}, s:{}}", "run_arguments", "profile_api_version",
                  has(writer->options, COL_CONTAINER_FIELD) ? "v2" : "v1", "cloud_info");
    for (size_t i = 0; i < LENGTH(texts); i++)
        set_text(metadata, texts[i].name, texts[i].value);
    set_number(metadata, "pid", 1);
    set_number(metadata, "spawn_uptime_ms", 0);
    set_number(metadata, "processors", strtoull(fact_or(profile, "cpu_count", ""), nullptr, 10));
    set_number(metadata, "memory_capacity_mb",
               strtoull(fact_or(profile, "memory_bytes", ""), nullptr, 10) / MIB);
    json_t *cloud = json_object_get(metadata, "cloud_info");
    set_text(cloud, "region", profile_fact(profile, "region"));
    set_text(cloud, "instance_type", profile_fact(profile, "instance_type"));
    set_text(cloud, "life_cycle", profile_fact(profile, "lifecycle"));
    return metadata;
}

static void write_header(const struct writer *writer, FILE *stream)
{
    const struct col_options *options = writer->options;
    json_t *containers = json_array();
    for (void *at = json_object_iter(writer->containers); at;
         at = json_object_iter_next(writer->containers, at))
        (void)json_array_append_new(containers, json_string(json_object_iter_key(at)));
    u64 period = GREATER(writer->profile->times.period, 1);
    json_auto_t *header = json_pack(
        "{s:o, s:b, s:o, s:o, s:[n], s:b, s:s, s:s, s:s}", "containers", containers,
        "container_names_enabled", has(options, COL_CONTAINER_NAMES), "metadata",
        new_metadata(writer), "metrics", col_metrics(writer->profile, options),
        "application_metadata", "application_metadata_enabled", has(options, COL_INDEX),
        "profiling_mode", "cpu", "sampling_event", "cpu-time", "sampling_mode", "frequency");
    set_number(header, "sampling_frequency", (SECOND + period / 2) / period);
    (void)fputs("# ", stream);
    (void)json_dumpf(header, stream, COL_JSON_FLAGS);
}

static char *spell_java(const struct frame *frame)
{
    static const char tiers[TIER_COUNT] = {'j', '0', '1', 'j'};
    char *text = format_text("%s%s_[%c]", frame->name, frame->signature,
                             frame->inlined ? 'i' : tiers[frame->tier]);
    const char *method = strrchr(frame->name, '.');
    for (char *at = text; method && at < text + (method - frame->name); at++)
        if (*at == '.')
            *at = '/';
    return text;
}

static char *spell_python(const struct frame *frame)
{
    const char *slash = strrchr(frame->file, '/');
    const char *module = slash ? slash + 1 : frame->file;
    return format_text("%.*s.%s (%s:%" PRIu32 ")_[p]", (int)strcspn(module, "."), module,
                       frame->name, frame->file, frame->first_line);
}

static char *spell(const struct frame *frame)
{
    if (frame->kind == FRAME_JAVA)
        return spell_java(frame);
    if (frame->kind == FRAME_NATIVE && frame->name[0] == '[' && *frame->module)
        return format_text("(%s)", frame->module);
    if (frame->kind == FRAME_JAVASCRIPT) {
        /* Studio knows JavaScript by these starts. */
        const char *start = frame->tier == TIER_INTERPRETED ? "InterpretedFunction:"
                            : frame->tier == TIER_OPTIMISED ? "LazyCompile:*"
                                                            : "LazyCompile:";
        return *frame->file ? format_text("%s%s %s:%" PRIu32, start, frame->name, frame->file,
                                          frame->first_line)
                            : format_text("%s%s", start, frame->name);
    }
    if (frame->kind == FRAME_RUBY)
        return *frame->file
                   ? format_text("%s - %s:%" PRIu32 "_[rb]", frame->name, frame->file, frame->line)
                   : format_text("%s [c function]", frame->name);
    if (frame->kind == FRAME_PHP && *frame->file)
        return format_text("%s %s:%" PRIu32 "_[php]", frame->name, frame->file, frame->line);
    if (frame->kind == FRAME_PYTHON && *frame->file)
        return spell_python(frame);
    return format_text("%s%s", frame->name, frame_kind_suffix(frame->kind));
}

/* Takes the text. */
static u32 field_of(struct writer *writer, char *text)
{
    AUTO_FREE char *field = text;
    for (char *at = field; (at = strchr(at, ';'));)
        *at = '|';
    return interner_add(&writer->fields, field, strlen(field) + 1)->index;
}

/* Studio groups pods by workload only under the six-part names that Docker gave them. */
static char *container_name(const struct profile *profile, const struct owner_row *owner)
{
    const char *name = profile_label(profile, owner, "container");
    const char *pod = profile_label(profile, owner, "pod");
    const char *namespace = profile_label(profile, owner, "namespace");
    if (name && pod && namespace)
        return format_text("k8s_%s_%s_%s_0_0", name, pod, namespace);
    return duplicate_text(name ? name : "");
}

static size_t owner_fields(struct writer *writer, const struct owner_row *owner, u32 *fields)
{
    const struct col_options *options = writer->options;
    const struct profile *profile = writer->profile;
    size_t count = 0;
    if (has(options, COL_INDEX))
        fields[count++] = field_of(writer, duplicate_text("0"));
    if (has(options, COL_CONTAINER_FIELD)) {
        fields[count] =
            field_of(writer, !has(options, COL_CONTAINER_NAMES) ? duplicate_text("")
                                                                : container_name(profile, owner));
        const char *name = interner_key(&writer->fields, fields[count++]);
        if (*name)
            (void)json_object_set_new(writer->containers, name, json_null());
    }
    const char *process = owner->process ? profile_text(profile, owner->process) : UNKNOWN_NAME;
    fields[count++] = field_of(writer, duplicate_text(process));
    const char *service = profile_label(profile, owner, "service");
    if (service && strcmp(service, process) != 0 && has(options, COL_APPLICATION_IDS))
        fields[count++] = field_of(writer, format_text("appid: %s", service));
    return count;
}

/* Samples that differ only in what a line does not show become one. */
static void gather_lines(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO_FREE u32 *by_frame = allocate(interner_count(&profile->frames) * sizeof(u32));
    for (u32 i = 0; i < interner_count(&profile->frames); i++) {
        struct frame frame = profile_frame(profile, i);
        by_frame[i] = field_of(writer, spell(&frame));
    }
    ARRAY(u32) line = {};
    for (u32 i = 0; i < interner_count(&profile->samples); i++) {
        struct sample sample = profile_sample(profile, i);
        if (sample.kind != SAMPLE_ON_CPU)
            continue;
        ARRAY_RESERVE(line, OWNER_FIELDS_MAX + sample.depth);
        line.count = owner_fields(writer, sample.owner, line.items);
        for (size_t at = sample.depth; at-- > 0;)
            line.items[line.count++] = by_frame[sample.frames[at]];
        interner_add(&writer->lines, line.items, line.count * sizeof(u32))->value += sample.weight;
    }
    ARRAY_FREE(line);
}

void col_write(const struct profile *profile, const struct col_options *options, FILE *stream)
{
    json_auto_t *containers = json_object();
    struct writer writer = {.profile = profile, .options = options, .containers = containers};
    gather_lines(&writer);
    write_header(&writer, stream);
    for (u32 i = 0; i < interner_count(&writer.lines); i++) {
        const u32 *line = interner_key(&writer.lines, i);
        for (size_t at = 0; at < interner_key_size(&writer.lines, i) / sizeof(u32); at++) {
            const char *field = interner_key(&writer.fields, line[at]);
            /* A line that started with # would be read as a header. */
            (void)fputs_unlocked(at > 0 ? ";" : *field == '#' ? "\n_" : "\n", stream);
            (void)fputs_unlocked(field, stream);
        }
        (void)fprintf(stream, " %" PRIu64,
                      profile_count(profile, interner_value(&writer.lines, i)));
    }
    interner_done(&writer.fields);
    interner_done(&writer.lines);
}
