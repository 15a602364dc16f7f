/*
 * Folded text does not say whether a line starts with a process, as ours and perf's do, or with a
 * frame, as py-spy's and async-profiler's do. So a first pass sees if every first field could be a
 * process's name. gProfiler's lines start with more, and its header says what.
 */
#include <ctype.h>
#include <jansson.h>

#include "native/base/clock.h"
#include "native/base/text.h"
#include "orchestrator/inputs/names.h"
#include "orchestrator/inputs/readers.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/profile/waits.h"

#define ASSUMED_PERIOD (10 * MILLISECOND)
#define PROCESS_NAME_MAX 15
#define BLANKS " \t"
#define DIGITS "0123456789"
#define APPLICATION_ID "appid: "

struct line {
    char *stack;
    double count;
    size_t number;
};

struct folded_reader {
    const char *path;
    ARRAY(struct line) lines;
    struct profile_times times;
    json_t *header;
    bool has_index, has_container, has_process;
    bool foreign; /* else names are kept just as they are */
    bool waits;
    struct profile *profile;
    struct interner fields; /* the value is the frame's index, plus 1 */
    ARRAY(u32) stack;
};

#define REFUSE(reader, line, format, ...) \
    log_error(-EBADMSG, "%s:%zu: " format, (reader)->path, (size_t)(line), ##__VA_ARGS__)

static void reader_done(struct folded_reader *reader)
{
    ARRAY_FREE(reader->lines);
    json_decref(reader->header);
    profile_free(reader->profile);
    interner_done(&reader->fields);
    ARRAY_FREE(reader->stack);
}

static char *trimmed(char *text)
{
    return text_trim(text, BLANKS);
}

static char *last_word(char *text)
{
    for (const char *blank = BLANKS; *blank; blank++) {
        char *last = strrchr(text, *blank);
        text = last ? last + 1 : text;
    }
    return text;
}

/* A fraction of three digits might be thousands, as some countries write them. */
static bool is_count(const char *word)
{
    size_t whole = strspn(word, DIGITS);
    size_t fraction = word[whole] == '.' ? strspn(word + whole + 1, DIGITS) : 0;
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it does not know strspn() */
    return whole > 0 && fraction != 3 && !word[whole + (fraction ? 1 + fraction : 0)];
}

static int read_header(struct folded_reader *reader, const char *text, size_t number)
{
    if (reader->header)
        return REFUSE(reader, number, "a second gProfiler header; give each file on its own");
    json_error_t error;
    reader->header = json_loads(text, JSON_DECODE_INT_AS_REAL, &error);
    if (!reader->header)
        return REFUSE(reader, number, "the gProfiler header is damaged: %s; copy the file again",
                      error.text);
    const json_t *header = reader->header;
    const json_t *metadata = json_object_get(header, "metadata");
    const json_t *arguments = json_object_get(metadata, "run_arguments");
    const char *version = json_string_value(json_object_get(arguments, "profile_api_version"));
    const char *mode = json_string_value(json_object_get(header, "profiling_mode"));
    if (mode && strcmp(mode, "allocation") == 0)
        return REFUSE(reader, number, "this profile is of allocations; give one of CPU time");
    reader->has_container = !version || strcmp(version, "v1") != 0;
    reader->has_index = reader->has_container &&
                        json_is_true(json_object_get(header, "application_metadata_enabled"));

    double frequency = json_number_value(json_object_get(header, "sampling_frequency"));
    if (frequency == 0)
        frequency = json_number_value(json_object_get(arguments, "frequency"));
    double duration = json_number_value(json_object_get(arguments, "duration"));
    if (!(frequency >= 1 && frequency <= 1e6))
        return 0;
    reader->times.period = (u64)(SECOND / frequency);
    reader->times.duration = duration > 0 && duration < 1e9 ? (u64)(duration * SECOND) : 0;
    const char *now = json_string_value(json_object_get(metadata, "current_time"));
    struct tm end = {};
    if (now && strptime(now, "%Y-%m-%dT%H:%M:%S", &end) && end.tm_year > 100)
        reader->times.start = (u64)timegm(&end) * SECOND - reader->times.duration;
    return 0;
}

static int split_lines(struct folded_reader *reader, char *text)
{
    size_t doubles = 0;
    for (size_t number = 1; *text; number++) {
        char *line = text;
        char *end = text + strcspn(text, "\r\n");
        text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        line = trimmed(line);
        if (*line == '#' && *trimmed(line + 1) == '{') {
            int r = read_header(reader, line + 1, number);
            if (r < 0)
                return r;
            continue;
        }
        char *count = last_word(line);
        bool counted = is_count(count);
        /* A process's name may start with a #, but a comment has no frames. */
        if (!*line || (*line == '#' && !(counted && strchr(line, ';'))))
            continue;
        if (!counted)
            return REFUSE(reader, number,
                          "the line ends with \"%.40s\", not a space and a whole count; give a "
                          "page, pprof, or lines such as `main;parse 12`",
                          count);
        double samples = strtod(count, nullptr);
        /* The stack may be empty, as py-spy's is while an interpreter starts. */
        *count = '\0';
        ARRAY_PUSH(reader->lines, (struct line){trimmed(line), samples, number});
        doubles += last_word(line) > line && is_count(last_word(line));
    }
    if (doubles > 0 && doubles == reader->lines.count)
        return REFUSE(reader, reader->lines.items[0].number,
                      "lines have two counts, as a comparison's do; give the profiles themselves");
    if (reader->lines.count == 0 && !reader->header)
        return log_error(-EBADMSG, "%s holds no stacks; check its name", reader->path);
    return 0;
}

static bool may_start_with_process(const char *stack)
{
    size_t length = strcspn(stack, ";");
    while (length > 0 && stack[length] && strchr(BLANKS, stack[length - 1]))
        length--;
    /* async-profiler's App.main is short enough. */
    if (memchr(stack, '.', length) && strstr(stack, ";java/"))
        return false;
    return strchr(stack, ';') && length <= PROCESS_NAME_MAX && !memmem(stack, length, "_[", 2) &&
           !memmem(stack, length, ".py:", 4) && !memmem(stack, length, " - ", 3);
}

static const char *innermost(const char *stack)
{
    const char *separator = strrchr(stack, ';');
    return separator ? separator + 1 + strspn(separator + 1, BLANKS) : stack;
}

static void survey(struct folded_reader *reader)
{
    reader->has_process = true;
    reader->waits = reader->lines.count > 0;
    ARRAY_FOREACH(line, reader->lines) {
        reader->has_process &= reader->header || may_start_with_process(line->stack);
        reader->waits &= wait_of_marker(innermost(line->stack)) != SAMPLE_ON_CPU;
    }
    reader->foreign = reader->header || !reader->has_process;
    if (reader->waits)
        reader->times.period = MICROSECOND;
}

static u32 frame_of(struct folded_reader *reader, char *field)
{
    struct interned *known = interner_add(&reader->fields, field, strlen(field));
    if (known->value == 0) {
        struct frame frame = {};
        (reader->foreign ? names_read_foreign : names_read_suffix)(field, &frame);
        known->value = profile_add_frame(reader->profile, &frame) + 1;
    }
    return (u32)known->value - 1;
}

static char *next_field(char **rest)
{
    return *rest ? trimmed(strsep(rest, ";")) : nullptr;
}

static int add_line(struct folded_reader *reader, const struct line *line, u64 weight)
{
    char *rest = line->stack;
    enum sample_kind kind = reader->waits ? wait_of_marker(innermost(rest)) : SAMPLE_ON_CPU;
    struct label labels[] = {{"container", nullptr}, {"service", nullptr}};
    struct sample_owner owner = {.labels = labels, .label_count = LENGTH(labels)};
    const char *index = reader->has_index ? next_field(&rest) : "0";
    labels[0].value = reader->has_container ? next_field(&rest) : nullptr;
    owner.process = reader->has_process ? next_field(&rest) : nullptr;
    if (reader->header && (!is_count(index) || !owner.process))
        return REFUSE(reader, line->number,
                      "the line does not start with the fields that the header promises; copy the "
                      "file again");
    if (reader->header && rest && text_starts_with(rest, APPLICATION_ID))
        labels[1].value = next_field(&rest) + strlen(APPLICATION_ID);

    reader->stack.count = 0;
    for (char *field; (field = next_field(&rest));) {
        if (reader->stack.count == INPUT_DEPTH_MAX)
            return REFUSE(reader, line->number, "the stack is over %lu frames deep; check the file",
                          INPUT_DEPTH_MAX);
        if (*field)
            ARRAY_PUSH(reader->stack, frame_of(reader, field));
    }
    u32 *frames = reader->stack.items;
    for (size_t at = 0, depth = reader->stack.count; at < depth / 2; at++) {
        u32 outer = frames[at];
        frames[at] = frames[depth - 1 - at];
        frames[depth - 1 - at] = outer;
    }
    profile_add_sample(reader->profile, kind, &owner, frames, reader->stack.count, weight);
    return 0;
}

int read_folded(const char *path, char *text, struct profile **ret)
{
    CLEANUP(reader_done)
    struct folded_reader reader = {.path = path, .times.period = ASSUMED_PERIOD};
    int r = split_lines(&reader, text);
    if (r < 0)
        return r;
    survey(&reader);
    reader.profile = profile_new(&reader.times);
    const json_t *metadata = json_object_get(reader.header, "metadata");
    profile_add_fact(reader.profile, "hostname",
                     json_string_value(json_object_get(metadata, "hostname")));

    long double whole = 0;
    ARRAY_FOREACH(line, reader.lines) {
        long double weight = (long double)line->count * reader.times.period;
        if ((whole += weight) > PROFILE_WEIGHT_MAX)
            return REFUSE(&reader, line->number,
                          "the counts add up to over a century; give samples, not nanoseconds");
        if (weight >= 1 && (r = add_line(&reader, line, (u64)weight)) < 0)
            return r;
    }
    *ret = STEAL(reader.profile);
    return 0;
}
