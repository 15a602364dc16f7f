#include "orchestrator/gprofiler/flags.h"

#include <ctype.h>
#include <fcntl.h>
#include <getopt.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/config/settings.h"
#include "orchestrator/config/values.h"
#include "orchestrator/gprofiler/table.h"

#define DEFAULT_FILE "/etc/gprofiler/config.ini"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r"
/* What getopt returns for a row's long name starts here. */
#define FIRST_LONG 256

static struct given {
    char *value; /* NULL for a switch that is off */
    enum source source;
} given[FLAG_ROWS_MAX];

const char *flag_name(enum flag flag)
{
    return flag_rows[flag].name;
}

/* `place` names where the value stands, for a message. */
static int take(size_t index, const char *text, enum source source, const char *place)
{
    bool on = true;
    if (!flag_rows[index].value && parse_switch(text, &on))
        return log_error(-EINVAL, "%s must be true or false", place);
    if (index == FLAG_FLAMEGRAPH) {
        index = FLAG_NO_FLAMEGRAPH;
        on = !on;
    }
    struct given *slot = &given[index];
    if (slot->source && slot->source != source)
        return 0;
    AUTO_FREE char *earlier = slot->value;
    slot->source = source;
    slot->value = index == FLAG_PIDS && earlier ? format_text("%s,%s", earlier, text)
                  : on                          ? duplicate_text(text)
                                                : nullptr;
    return 0;
}

static size_t row_of_code(int code)
{
    size_t index = 0;
    while (flag_rows[index].name && flag_rows[index].letter != code &&
           FIRST_LONG + (int)index != code)
        index++;
    return index;
}

static int read_arguments(int argc, char **argv)
{
    struct option longs[FLAG_ROWS_MAX] = {};
    char shorts[2 * FLAG_COUNT + 2] = ":";
    for (size_t i = 0, length = 1; flag_rows[i].name; i++) {
        const struct flag_row *row = &flag_rows[i];
        longs[i] = (struct option){row->name, row->value != nullptr, nullptr, FIRST_LONG + (int)i};
        if (row->letter)
            shorts[length++] = row->letter;
        if (row->letter && row->value)
            shorts[length++] = ':';
    }
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "upload-file") == 0 || strcmp(argv[i], "extract-resources") == 0)
            return log_error(-EINVAL, "stackweave has no %s; see docs/gprofiler.md", argv[i]);

    for (int code; (code = getopt_long(argc, argv, shorts, longs, nullptr)) != -1;) {
        size_t index = row_of_code(code);
        /* Without its value, which may be a secret. */
        const char *word = argv[optind - 1];
        if (code == '?' && optopt && optopt < FIRST_LONG)
            return log_error(-EINVAL, "-%c is no flag of gProfiler; see --help", optopt);
        if (!flag_rows[index].name)
            return log_error(-EINVAL, "%.*s %s; see --help", (int)strcspn(word, "="), word,
                             code == ':' ? "needs a value"
                             : optopt    ? "takes no value"
                                         : "is no flag of gProfiler");
        (void)take(index, flag_rows[index].value ? optarg : "true", SOURCE_FLAG, word);
        /* Anyone can read a command line. */
        if (index == FLAG_TOKEN)
            memset(optarg, '*', strlen(optarg));
    }
    return optind < argc ? log_error(-EINVAL, "a word belongs to no flag; see --help") : 0;
}

/* Takes the quotes off a value, or the brackets off a list. */
static char *unwrapped(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'[", *text) || text[length - 1] != (*text == '[' ? ']' : *text))
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static int read_variables(void)
{
    int r = 0;
    for (size_t i = 0; flag_rows[i].name && r == 0; i++) {
        AUTO_FREE char *name = format_text("GPROFILER_%s", flag_rows[i].name);
        for (char *at = name; *at; at++)
            *at = (char)(*at == '-' ? '_' : toupper(*at));
        const char *text = getenv(name);
        /* Install scripts keep the release to fetch in GPROFILER_VERSION. */
        if (!text || !*text || i == FLAG_VERSION || i == FLAG_HELP)
            continue;
        AUTO_FREE char *copy = duplicate_text(text);
        r = take(i, i == FLAG_PIDS ? unwrapped(copy) : copy, SOURCE_VARIABLE, name);
    }
    return r;
}

static void cut_comment_and_blanks(char *line)
{
    char *end = line;
    while (*end && !(strchr("#;", *end) && (end == line || isblank((u8)end[-1]))))
        end++;
    while (end > line && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
}

/* `key = value`, `key: value`, `key value` or a lone switch, of which inih knows only two. */
static int read_line(char *line, const char *path, size_t number)
{
    cut_comment_and_blanks(line);
    char *key = line + strspn(line, BLANKS "-");
    if (!*key || *key == '[')
        return 0;
    size_t length = strcspn(key, BLANKS "=:");
    char *value = key + length + strspn(key + length, BLANKS);
    value += *value == '=' || *value == ':';
    value = unwrapped(value + strspn(value, BLANKS));
    AUTO_FREE char *name = format_text("%.*s", (int)length, key);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((u8)*at));

    size_t index = 0;
    while (flag_rows[index].name && strcmp(flag_rows[index].name, name) != 0)
        index++;
    /* The line is not quoted, since it may be a stray token. */
    if (!flag_rows[index].name)
        return log_error(-EINVAL, "%s:%zu: the key is no flag of gProfiler; see --help", path,
                         number);
    AUTO_FREE char *place = format_text("%s:%zu: %s", path, number, name);
    if (!*value && flag_rows[index].value)
        return log_error(-EINVAL, "%s needs a value", place);
    return take(index, *value ? value : "true", SOURCE_FILE, place);
}

static int read_file(void)
{
    const char *named = given[FLAG_CONFIG].value;
    AUTO_FREE char *path = duplicate_text(named ? named : DEFAULT_FILE);
    CLEANUP(buffer_done) struct buffer text = {};
    AUTO_FD int fd = or_errno(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (fd == -ENOENT && !named)
        return 0;
    int r = fd < 0 ? fd : buffer_read(&text, fd, CONFIG_BYTES_MAX);
    if (r < 0)
        return log_error(r, "cannot read %s: %m; check --config", path);
    buffer_append(&text, "", 1);
    char *rest = (char *)text.items;
    if (strlen(rest) + 1 < text.count)
        return log_error(-EINVAL, "%s is binary or UTF-16; save it as UTF-8", path);
    if (text_starts_with(rest, BYTE_ORDER_MARK))
        rest += strlen(BYTE_ORDER_MARK);
    const char *line_end = strchr(rest, '\n') ? "\n" : "\r";
    for (size_t number = 1; rest && r == 0; number++)
        r = read_line(strsep(&rest, line_end), path, number);
    return r;
}

int flags_read(int argc, char **argv, struct flags *ret)
{
    int r = read_arguments(argc, argv);
    if (r == 0)
        r = read_variables();
    if (r == 0)
        r = read_file();
    for (size_t i = 0; flag_rows[i].name && r == 0; i++) {
        const struct flag_row *row = &flag_rows[i];
        if (i < FLAG_COUNT)
            ret->values[i] = given[i].value;
        else if (given[i].value && row->effect == EFFECT_LACKING)
            r = log_error(-EINVAL, "--%s is not supported: %s; remove it", row->name, row->help);
        else if (given[i].value && row->effect == EFFECT_NONE)
            log_info("--%s has no effect: %s", row->name, row->help);
    }
    return r;
}

void flags_print(FILE *stream)
{
    for (const struct flag_row *row = flag_rows; row < flag_rows + FLAG_COUNT; row++) {
        AUTO_FREE char *flag = format_text("%s %s", row->name, row->value ? row->value : "");
        char letter[] = {'-', row->letter, ',', '\0'};
        (void)fprintf(stream, "  %3s --%-32s %s\n", row->letter ? letter : "", flag, row->help);
    }
}
