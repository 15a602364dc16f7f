#include "orchestrator/config/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <stdint.h>

#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/config/options.h"

#define LINE_BYTES_MAX 4096
#define NAME_BYTES_MAX 40
#define RULES_MAX 1000
#define DESTINATIONS_MAX 8

struct reading {
    struct settings *settings;
    const char *name; /* of the file */
    enum source source;
    const struct buffer *text;
    size_t at;
    int line;
    bool starts_section; /* a heading was read, and no key since */
    int heading_line;
    int error;

    const char *section; /* NULL at the top */
    const struct option_row *rows;
    void *base;
    int key_lines[OPTIONS_MAX]; /* of this section's keys so far */
};

const char *config_file_path(const struct settings *settings)
{
    return settings->config ? settings->config : DEFAULT_CONFIG_FILE;
}

int config_file_read(const char *path, struct buffer *ret)
{
    AUTO_FD int fd = or_errno(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (fd < 0)
        return fd == -ENOENT && strcmp(path, DEFAULT_CONFIG_FILE) == 0 ? 0 : fd;
    return buffer_read(ret, fd, CONFIG_BYTES_MAX);
}

int config_file_log_error(int error, const char *path)
{
    if (error == -EFBIG)
        return log_error(error, "%s is over 256 KiB, which no config is; check its name", path);
    return log_error(error, "cannot read %s: %m; check its name and permissions", path);
}

#define REFUSE(reading, line, format, ...) \
    log_error(-EINVAL, "%s:%d: " format, (reading)->name, line, ##__VA_ARGS__)

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[NAME_BYTES_MAX + 1], length = strnlen(b, NAME_BYTES_MAX);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t best = LESSER(diagonal + (a[i] != b[j - 1]), LESSER(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

static const struct option_row *nearest_key(const struct option_row *rows, const char *key)
{
    const struct option_row *nearest = nullptr;
    size_t least = SIZE_MAX;
    for (const struct option_row *row = rows; row->name; row++) {
        /* `token` is nearer to `token-file` than to `tenant`. */
        size_t distance = 2 * edit_distance(key, row->name);
        distance = distance && strstr(row->name, key) ? 1 : distance;
        if (row->commands & FOR_AGENT && !(row->traits & OPTION_NO_KEY) && distance < least) {
            nearest = row;
            least = distance;
        }
    }
    return nearest;
}

static int refuse_key(const struct reading *reading, const char *key, const char *nearest)
{
    static const struct {
        const struct option_row *rows;
        const char *place;
    } places[] = {
        {option_rows, "above the first section"},
        {rule_rows, "in a [rule NAME] section"},
        {destination_rows, "in an [upload NAME] section"},
    };
    for (size_t i = 0; i < LENGTH(places); i++)
        if (strcmp(nearest_key(places[i].rows, key)->name, key) == 0)
            return REFUSE(reading, reading->line, "%s belongs %s", key, places[i].place);
    return REFUSE(reading, reading->line, "unknown key \"%.40s\"; the nearest is %s", key, nearest);
}

static int end_section(const struct reading *reading)
{
    const char *problem =
        reading->rows == destination_rows ? destination_problem(reading->base) : nullptr;
    const struct rule *rule = reading->rows == rule_rows ? reading->base : nullptr;
    if (rule && !rule->profiling && !rule->service && rule->labels.count == 0)
        problem = "it does nothing; set profile, service or label";
    return problem ? REFUSE(reading, reading->heading_line, "[%s]: %s", reading->section, problem)
                   : 0;
}

static int start_section(struct reading *reading, const char *heading)
{
    struct settings *settings = reading->settings;
    char kind[NAME_BYTES_MAX + 1] = "", name[NAME_BYTES_MAX + 1] = "", extra;
    int line = reading->heading_line;
    int words = sscanf(heading, " %40[a-zA-Z] %40[a-zA-Z0-9_.-] %c", kind, name, &extra);
    bool is_rule = strcasecmp(kind, "rule") == 0;
    if (!is_rule && strcasecmp(kind, "upload") != 0)
        return REFUSE(reading, line, "unknown section [%s]; use [upload NAME] or [rule NAME]",
                      heading);
    if (words != 2 || !isalnum((u8)name[0]))
        return REFUSE(reading, line, "[%s] needs one name, of up to 40 letters, digits and dashes",
                      heading);
    if (!is_rule && reading->source == SOURCE_REMOTE)
        return REFUSE(reading, line, "destinations may come only from the local file");
    if (is_rule ? settings->rules.count == RULES_MAX
                : settings->destinations.count == DESTINATIONS_MAX)
        return REFUSE(reading, line, "there may be at most %d rules and %d destinations", RULES_MAX,
                      DESTINATIONS_MAX);

    AUTO_FREE char *section = format_text("%s %s", is_rule ? "rule" : "upload", name);
    ARRAY_FOREACH(given, settings->given)
        if (given->section && given->source == reading->source &&
            strcasecmp(given->section, section) == 0)
            return REFUSE(reading, line, "there is already a [%s]; give this one another name",
                          section);
    reading->section = settings_keep(settings, section);
    const char *kept_name = strchr(reading->section, ' ') + 1;
    if (is_rule) {
        ARRAY_PUSH(settings->rules, (struct rule){.name = kept_name});
        reading->base = &settings->rules.items[settings->rules.count - 1];
    } else {
        ARRAY_PUSH(settings->destinations, (struct destination_settings){.name = kept_name});
        reading->base = &settings->destinations.items[settings->destinations.count - 1];
    }
    reading->rows = is_rule ? rule_rows : destination_rows;
    memset(reading->key_lines, 0, sizeof(reading->key_lines));
    return 0;
}

static const char *keep_unquoted(struct settings *settings, const char *value)
{
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    AUTO_FREE char *bare = format_text("%.*s", (int)length - 2 * quoted, value + quoted);
    return settings_keep(settings, bare);
}

static int take_key(struct reading *reading, const char *written, const char *value)
{
    AUTO_FREE char *key = duplicate_text(written);
    for (char *at = key; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((u8)*at));
    const struct option_row *row = nearest_key(reading->rows, key);
    if (strcmp(row->name, key) != 0)
        return refuse_key(reading, key, row->name);
    int *earlier = &reading->key_lines[row - reading->rows];
    if (*earlier && !(row->traits & OPTION_REPEATS))
        return REFUSE(reading, reading->line, "%s is also on line %d; keep one", key, *earlier);
    *earlier = reading->line;

    AUTO_FREE char *place = format_text("%s:%d: %s", reading->name, reading->line, key);
    const char *text = keep_unquoted(reading->settings, value);
    if (reading->section)
        return option_store(
            reading->settings, row, reading->base,
            (struct given_value){reading->section, row->name, text, reading->source}, place);
    if (reading->source == SOURCE_REMOTE && !(row->traits & OPTION_REMOTE))
        return REFUSE(reading, reading->line, "%s may come only from the local file", key);
    return option_set(reading->settings, row, text, reading->source, place);
}

static int on_key(void *context, const char *heading, const char *key, const char *value)
{
    struct reading *reading = context;
    if (reading->starts_section)
        reading->error = start_section(reading, heading);
    reading->starts_section = false;
    if (reading->error == 0)
        reading->error = take_key(reading, key, value);
    return reading->error == 0;
}

static int end_or_refuse_section(const struct reading *reading)
{
    if (reading->starts_section)
        return REFUSE(reading, reading->heading_line,
                      "this section is empty; fill it or remove it");
    return end_section(reading);
}

/* inih tells neither line numbers nor where a section starts, so they are noted here. */
static char *next_line(char *line, int room, void *context)
{
    struct reading *reading = context;
    size_t left = reading->text->count - reading->at;
    if (left == 0)
        return nullptr;
    const u8 *start = reading->text->items + reading->at;
    const u8 *newline = memchr(start, '\n', left);
    size_t length = newline ? (size_t)(newline - start) + 1 : left;
    reading->at += length;
    reading->line++;
    if (memchr(start, '\0', length))
        reading->error = REFUSE(reading, reading->line, "this is not UTF-8 text; save it as that");
    else if (length >= (size_t)room)
        reading->error = REFUSE(reading, reading->line, "the line is over %d bytes long", room - 2);
    else if (memchr(start, '\r', length - LESSER(length, 3)))
        reading->error =
            REFUSE(reading, reading->line, "lines end in CR alone; save with LF or CRLF");
    if (reading->error < 0)
        return nullptr;

    memcpy(line, start, length);
    line[length] = '\0';
    if (line[strspn(line, " \t\xef\xbb\xbf")] == '[') {
        reading->error = end_or_refuse_section(reading);
        reading->starts_section = true;
        reading->heading_line = reading->line;
    }
    return reading->error < 0 ? nullptr : line;
}

static int apply(struct settings *settings, const char *name, const struct buffer *text,
                 enum source source)
{
    static char comment_marks[] = ";#";
    struct reading reading = {
        .settings = settings,
        .name = name,
        .source = source,
        .text = text,
        .rows = option_rows,
    };
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_inline_comment_prefixes = comment_marks;
    ini_max_line = LINE_BYTES_MAX + 2;
    int bad_line = ini_parse_stream(next_line, &reading, on_key, &reading);
    if (reading.error < 0)
        return reading.error;
    if (bad_line != 0)
        return REFUSE(&reading, bad_line, "this is neither `key = value` nor a [section]");
    return end_or_refuse_section(&reading);
}

int config_resolve(const struct settings *given, const struct buffer *file,
                   const struct buffer *remote, struct settings *ret)
{
    CLEANUP(settings_done) struct settings settings = {};
    int r = options_parse(FOR_AGENT, given->argc, given->argv, &settings);
    settings.config = given->config;
    if (r == 0)
        r = apply(&settings, "the config URL", remote, SOURCE_REMOTE);
    if (r == 0)
        r = apply(&settings, config_file_path(given), file, SOURCE_FILE);
    if (r < 0)
        return r;
    options_apply_defaults(&settings);
    if (given->adjust)
        given->adjust(&settings);
    settings.delivery.destinations = settings.destinations.items;
    settings.delivery.destination_count = settings.destinations.count;
    *ret = settings;
    settings = (struct settings){};
    return 0;
}

int config_load(const struct settings *given, struct buffer *text, struct settings *ret)
{
    int r = config_file_read(config_file_path(given), text);
    if (r < 0)
        return config_file_log_error(r, config_file_path(given));
    return config_resolve(given, text, &(struct buffer){}, ret);
}

static void print_value(const struct given_value *value, FILE *stream)
{
    static const char *const origins[] = {
        [SOURCE_FLAG] = "flag", [SOURCE_VARIABLE] = "variable", [SOURCE_REMOTE] = "config URL",
        [SOURCE_FILE] = "file", [SOURCE_DEFAULT] = "default",
    };
    AUTO_FREE char *line = format_text("%s = %s", value->key, value->text);
    text_make_printable(line);
    if (value->section)
        (void)fprintf(stream, "%s\n", line);
    else
        (void)fprintf(stream, "%-40s ; %s\n", line, origins[value->source]);
}

void config_print(const struct settings *settings, FILE *stream)
{
    for (const struct option_row *row = option_rows; row->name; row++)
        ARRAY_FOREACH(value, settings->given)
            if (!value->section && strcmp(value->key, row->name) == 0 &&
                row->commands & FOR_AGENT && !(row->traits & OPTION_NO_KEY))
                print_value(value, stream);

    const char *section = nullptr;
    ARRAY_FOREACH(value, settings->given) {
        if (value->section && value->section != section)
            (void)fprintf(stream, "\n[%s]\n", section = value->section);
        if (value->section)
            print_value(value, stream);
    }
}
