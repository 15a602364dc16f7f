#include "orchestrator/config/options.h"

#include <ctype.h>
#include <getopt.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"

/* What getopt returns for the options that have no letter starts here. */
#define FIRST_LONG_ONLY 256

#define FOR_EACH_ROW(row, command)                                           \
    for (const struct option_row *(row) = option_rows; (row)->name; (row)++) \
        if ((row)->commands & (command))

/* A URL less what may be secret: a user and password, and a query. */
static char *redacted(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : url;
    const char *at = strrchr(host, '@');
    const char *rest = at ? at + 1 : host;
    size_t length = strcspn(rest, "?#");
    return format_text("%.*s%s%.*s%s", (int)(host - url), url, at ? "***@" : "", (int)length, rest,
                       rest[length] ? "?***" : "");
}

int option_store(struct settings *settings, const struct option_row *row, void *base,
                 struct given_value value, const char *place)
{
    const char *wanted = row->parse(value.text, (char *)base + row->field);
    if (row->traits & OPTION_URL) {
        AUTO_FREE char *shown = redacted(value.text);
        value.text = settings_keep(settings, shown);
    }
    /* A secret is easily pasted where the name of its file belongs. */
    if (wanted && row->parse == parse_path)
        return log_error(-EINVAL, "%s must be %s", place, wanted);
    if (wanted)
        return log_error(-EINVAL, "%s cannot be \"%s\"; give %s", place, value.text, wanted);
    ARRAY_PUSH(settings->given, value);
    return 0;
}

int option_set(struct settings *settings, const struct option_row *row, const char *text,
               enum source source, const char *place)
{
    struct given_value value = {.key = row->name, .text = text, .source = source};
    enum source *winner = &settings->sources[row - option_rows];
    if (!*winner)
        *winner = source;
    /* Host labels add up from all sources. */
    if (*winner == source || row->parse == parse_label)
        return option_store(settings, row, settings, value, place);
    CLEANUP(settings_done) struct settings only_checked = {};
    return option_store(&only_checked, row, &only_checked, value, place);
}

static int apply_variable(const struct option_row *row, struct settings *settings)
{
    AUTO_FREE char *name = format_text("STACKWEAVE_%s", row->name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper(*at));
    const char *text = row->traits & OPTION_NO_VARIABLE ? nullptr : getenv(name);
    if (!text || !*text || (settings->sources[row - option_rows] && row->parse != parse_label))
        return 0;
    return option_set(settings, row, text, SOURCE_VARIABLE, name);
}

static int code_of(const struct option_row *row)
{
    return row->letter ? row->letter : FIRST_LONG_ONLY + (int)(row - option_rows);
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

static int apply_flag(struct settings *settings, int code)
{
    FOR_EACH_ROW(row, settings->command)
    if (code_of(row) == code) {
        AUTO_FREE char *flag = format_text("--%s", row->name);
        return option_set(settings, row, row->value ? optarg : "on", SOURCE_FLAG, flag);
    }
    return refuse_flag(code, settings->argv);
}

static int parse_flags(struct settings *settings, int argc, char **argv)
{
    struct option longs[OPTIONS_MAX] = {};
    char shorts[2 * OPTIONS_MAX + 3] = "+:";
    size_t count = 0, length = strlen(shorts);
    FOR_EACH_ROW(row, settings->command)
    {
        longs[count++] = (struct option){row->name, row->value != nullptr, nullptr, code_of(row)};
        if (row->letter)
            shorts[length++] = row->letter;
        if (row->letter && row->value)
            shorts[length++] = ':';
    }

    /* Only a command to run ends the options at its first word. */
    const char *letters = settings->command == FOR_RECORD ? shorts : shorts + 1;
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters, longs, nullptr)) != -1;) {
        int r = apply_flag(settings, code);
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
    settings->command = command;
    settings->argc = argc;
    settings->argv = argv;
    int r = parse_flags(settings, argc, argv);
    FOR_EACH_ROW(row, command)
    r = r < 0 ? r : apply_variable(row, settings);
    return r;
}

void options_apply_defaults(struct settings *settings)
{
    FOR_EACH_ROW(row, settings->command)
    if (row->fallback)
        (void)option_set(settings, row, row->fallback, SOURCE_DEFAULT, row->name);
}

void options_print(enum command_flag command, FILE *stream)
{
    int width = 0;
    FOR_EACH_ROW(row, command)
    width = GREATER(width, (int)(strlen(row->name) + (row->value ? strlen(row->value) : 0)));
    FOR_EACH_ROW(row, command)
    {
        AUTO_FREE char *flag = format_text("%s %s", row->name, row->value ? row->value : "");
        char letter[] = {'-', row->letter, ',', '\0'};
        (void)fprintf(stream, "  %3s --%-*s  %s", row->letter ? letter : "", width + 1, flag,
                      row->help);
        if (row->fallback && row->value)
            (void)fprintf(stream, " (%s)", row->fallback);
        (void)fputc('\n', stream);
    }
}
