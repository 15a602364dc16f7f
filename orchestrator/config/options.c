#include "orchestrator/config/options.h"

#include <ctype.h>
#include <getopt.h>

#include "bpf/records.h"
#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "native/base/log.h"

#define FREQUENCY_MAX 10000
#define DURATION_SECONDS_MAX (30 * 24 * 3600)
/* What getopt returns for the options that have no letter starts here. */
#define FIRST_LONG_ONLY 256

struct option_row {
    const char *name;
    char letter;
    const char *value; /* its name in the help; NULL for a switch */
    /* Returns NULL, or what the value should have been. */
    const char *(*parse)(const char *text, void *field);
    size_t field;
    enum command_flag commands;
    const char *help;
};

static const char *parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return *text ? NULL : "a value";
}

static const char *parse_texts(const char *text, void *field)
{
    ARRAY_PUSH(*(struct text_list *)field, text);
    return *text ? NULL : "a value";
}

static const char *parse_switch(const char *text, void *field)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    for (size_t i = 0; i < LENGTH(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)field = i % 2;
            return NULL;
        }
    return "yes or no";
}

static const char *parse_seconds(const char *text, void *field)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds >= 0.001 && seconds <= DURATION_SECONDS_MAX))
        return "a number of seconds, from 0.001 to 2592000";
    *(u64 *)field = (u64)(seconds * (double)SECOND);
    return NULL;
}

static const char *parse_frequency(const char *text, void *field)
{
    char *end;
    long hertz = strtol(text, &end, 10);
    if (*end || hertz < 1 || hertz > FREQUENCY_MAX)
        return "a whole number from 1 to 10000";
    *(u32 *)field = (u32)hertz;
    return NULL;
}

static const char *parse_pids(const char *text, void *field)
{
    /* Spaces and newlines too, as pidof and pgrep print them. */
    do {
        char *end;
        long pid = strtol(text, &end, 10);
        if (pid < 1 || pid >= PID_LIMIT)
            return "PIDs, such as 12,34";
        ARRAY_PUSH(*(struct number_list *)field, (u32)pid);
        text = end + strspn(end, ", \n");
    } while (*text);
    return NULL;
}

#define FIELD(name) offsetof(struct settings, name)

static const struct option_row rows[] = {
    {"duration", 'd', "SECONDS", parse_seconds, FIELD(duration), FOR_RECORD,
     "how long to sample (10; a command: until it ends)"},
    {"frequency", 'f', "HZ", parse_frequency, FIELD(frequency), FOR_RECORD,
     "samples a second on each CPU (99)"},
    {"pid", 'p', "PID,...", parse_pids, FIELD(pids), FOR_RECORD,
     "only these processes and their later children"},
    {"cgroup", 0, "PATH", parse_text, FIELD(cgroup), FOR_RECORD,
     "only this cgroup, v1 or v2, and those below it"},
    {"output", 'o', "FILE", parse_texts, FIELD(outputs), FOR_RECORD,
     ".html, .pb.gz or .folded; repeatable (stackweave.html)"},
    {"upload", 0, "URL", parse_text, FIELD(upload), FOR_RECORD,
     "also push the profile to this Pyroscope server"},
    {"verbose", 'v', NULL, parse_switch, FIELD(verbose), FOR_RECORD, "log more"},
    {"help", 'h', NULL, parse_switch, FIELD(help), FOR_RECORD, "show this help"},
};

static int apply(const struct option_row *row, const char *source, const char *text,
                 struct settings *settings)
{
    const char *wanted = row->parse(text, (char *)settings + row->field);
    return wanted ? log_error(-EINVAL, "%s cannot be \"%s\"; give %s", source, text, wanted) : 0;
}

static int apply_variable(const struct option_row *row, struct settings *settings)
{
    AUTO_FREE char *name = format_text("STACKWEAVE_%s", row->name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper(*at));
    const char *text = getenv(name);
    return text && *text ? apply(row, name, text, settings) : 0;
}

static int code_of(const struct option_row *row)
{
    return row->letter ? row->letter : FIRST_LONG_ONLY + (int)(row - rows);
}

static int refuse_flag(int code, char **argv)
{
    /* Without its value, which may be a secret. */
    const char *word = argv[optind - 1];
    AUTO_FREE char *flag = optopt && strncmp(word, "--", 2) != 0
                               ? format_text("-%c", optopt)
                               : format_text("%.*s", (int)strcspn(word, "="), word);
    return log_error(-EINVAL,
                     code == ':' ? "%s needs a value; see `stackweave %s --help`"
                                 : "unknown option %s; see `stackweave %s --help`",
                     flag, argv[0]);
}

static int parse_flags(enum command_flag command, int argc, char **argv, struct settings *settings,
                       bool *given)
{
    struct option longs[LENGTH(rows) + 1] = {0};
    char shorts[2 * LENGTH(rows) + 3] = "+:";
    for (size_t i = 0, count = 0, length = strlen(shorts); i < LENGTH(rows); i++) {
        if (!(rows[i].commands & command))
            continue;
        longs[count++] =
            (struct option){rows[i].name, rows[i].value != NULL, NULL, code_of(&rows[i])};
        if (rows[i].letter)
            shorts[length++] = rows[i].letter;
        if (rows[i].letter && rows[i].value)
            shorts[length++] = ':';
    }

    optind = 0;
    for (int code; (code = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
        size_t i = 0;
        while (i < LENGTH(rows) && (code_of(&rows[i]) != code || !(rows[i].commands & command)))
            i++;
        if (i == LENGTH(rows))
            return refuse_flag(code, argv);
        AUTO_FREE char *flag = format_text("--%s", rows[i].name);
        given[i] = true;
        int r = apply(&rows[i], flag, rows[i].value ? optarg : "yes", settings);
        if (r < 0)
            return r;
    }
    /* An empty variable after `--` must not turn a command's profile into the whole host's. */
    if (optind == argc && strcmp(argv[argc - 1], "--") == 0)
        return log_error(-EINVAL, "nothing follows --; give a command there, or leave it out");
    settings->operands = argv + optind;
    return 0;
}

int options_parse(enum command_flag command, int argc, char **argv, struct settings *settings)
{
    bool given[LENGTH(rows)] = {0};
    int r = parse_flags(command, argc, argv, settings, given);
    for (size_t i = 0; r == 0 && i < LENGTH(rows); i++)
        if (!given[i] && rows[i].commands & command)
            r = apply_variable(&rows[i], settings);
    return r;
}

void options_print(enum command_flag command, FILE *stream)
{
    for (const struct option_row *row = rows; row < rows + LENGTH(rows); row++) {
        if (!(row->commands & command))
            continue;
        AUTO_FREE char *letter = format_text(row->letter ? "-%c," : "%.0d", row->letter);
        AUTO_FREE char *flag = format_text("--%s %s", row->name, row->value ? row->value : "");
        (void)fprintf(stream, "  %-3s %-19s %s\n", letter, flag, row->help);
    }
}

void settings_done(struct settings *settings)
{
    ARRAY_FREE(settings->pids);
    ARRAY_FREE(settings->outputs);
}
