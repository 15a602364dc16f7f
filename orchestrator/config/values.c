#include "orchestrator/config/values.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdint.h>

#include "bpf/records.h"
#include "native/base/clock.h"
#include "orchestrator/config/settings.h"
#include "orchestrator/upload/settings.h"
#include "runtimes/list.h"

#define FREQUENCY_MAX 10000
#define DAY (24 * 3600 * SECOND)
#define LABELS_MAX 12
#define LABEL_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct unit {
    const char *name;
    u64 scale;
};

const char *parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return *text ? nullptr : "a value";
}

const char *parse_texts(const char *text, void *field)
{
    ARRAY_PUSH(*(struct text_list *)field, text);
    return *text ? nullptr : "a value";
}

const char *parse_path(const char *text, void *field)
{
    *(const char **)field = text;
    return *text == '/' ? nullptr : "a path that starts with /";
}

const char *parse_url(const char *text, void *field)
{
    *(const char **)field = text;
    return url_problem(text) ? "one URL, such as https://HOST or http://HOST:8002" : nullptr;
}

const char *parse_https_url(const char *text, void *field)
{
    *(const char **)field = text;
    const char *host =
        strncasecmp(text, "https://", strlen("https://")) ? "" : text + strlen("https://");
    return *host && host[strcspn(host, "/@")] != '@' ? nullptr
                                                     : "an https:// URL with no password in it";
}

static bool read_whole_number(const char *text, const char *unit, long least, long most, u32 *ret)
{
    char *end;
    long number = strtol(text, &end, 10);
    *ret = (u32)number;
    return end > text && number >= least && number <= most &&
           (!*end || strcasecmp(end + strspn(end, " "), unit) == 0);
}

const char *parse_address(const char *text, void *field)
{
    u32 port;
    const char *colon = strrchr(text, ':');
    *(const char **)field = text;
    return colon && colon > text && !strchr(text, '/') &&
                   read_whole_number(colon + 1, "", 1, 65535, &port)
               ? nullptr
               : "ADDRESS:PORT, such as 127.0.0.1:9464";
}

const char *parse_label(const char *text, void *field)
{
    struct text_list *labels = field;
    size_t length = strspn(text, LABEL_NAME_CHARACTERS);
    const char *rest = text + length + strspn(text + length, " ");
    ARRAY_PUSH(*labels, text);
    if (length == 0 || isdigit((u8)*text) || strncmp(text, "__", 2) == 0 || *rest != '=' ||
        !rest[1])
        return "NAME=VALUE, with a name of letters, digits and _";
    return labels->count <= LABELS_MAX ? nullptr : "at most 12 labels";
}

const char *parse_runtimes(const char *text, void *field)
{
    static const char wanted[] = "one or more of: native"
#define X(folder, title, kind) ", " #folder
        RUNTIMES(X)
#undef X
        ;
    *(const char **)field = text;
    AUTO_FREE char *copy = duplicate_text(text);
    char *rest;
    for (const char *name = strtok_r(copy, ", ", &rest); name;
         name = strtok_r(nullptr, ", ", &rest)) {
        size_t i = 0;
        while (i < RUNTIME_COUNT && fnmatch(name, runtime_facts[i].folder, FNM_CASEFOLD) != 0)
            i++;
        if (i == RUNTIME_COUNT)
            return wanted;
    }
    return *text ? nullptr : wanted;
}

const char *parse_sampler(const char *text, void *field)
{
    *(const char **)field = text;
    return fnmatch("@(auto|bpf|perf|ptrace)", text, FNM_EXTMATCH | FNM_CASEFOLD) == 0
               ? nullptr
               : "auto, bpf, perf or ptrace";
}

const char *parse_switch(const char *text, void *field)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    for (size_t i = 0; i < LENGTH(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)field = i % 2;
            return nullptr;
        }
    return "on or off";
}

const char *parse_auto(const char *text, void *field)
{
    return parse_switch(strcasecmp(text, "auto") == 0 ? "on" : text, field) ? "auto or off"
                                                                            : nullptr;
}

const char *parse_log_format(const char *text, void *field)
{
    *(bool *)field = strcasecmp(text, "json") == 0;
    return *(bool *)field || strcasecmp(text, "text") == 0 ? nullptr : "text or json";
}

const char *parse_profiling(const char *text, void *field)
{
    bool on;
    if (strcasecmp(text, "opt-in") == 0)
        *(enum profiling *)field = PROFILING_OPT_IN;
    else if (!parse_switch(text, &on))
        *(enum profiling *)field = on ? PROFILING_ON : PROFILING_OFF;
    else
        return "on, off or opt-in";
    return nullptr;
}

/* `units` ends with a NULL name. */
static bool read_quantity(const char *text, const struct unit *units, u64 least, u64 most, u64 *ret)
{
    char *end;
    double number = strtod(text, &end);
    while (units->name && strcasecmp(end + strspn(end, " "), units->name) != 0)
        units++;
    number *= (double)units->scale;
    if (!(number >= (double)least && number <= (double)most))
        return false;
    *ret = (u64)number;
    return true;
}

static bool read_time(const char *text, u64 least, u64 most, u64 *ret)
{
    static const struct unit units[] = {
        {"", SECOND},         {"ms", MILLISECOND},  {"s", SECOND}, {"m", 60 * SECOND},
        {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", DAY},    {nullptr, 0},
    };
    return read_quantity(text, units, least, most, ret);
}

const char *parse_time(const char *text, void *field)
{
    return read_time(text, MILLISECOND, 3650 * DAY, field)
               ? nullptr
               : "seconds, or a time such as 90s, 5m, 2h or 7d";
}

/* What a format leaves out is as at the start of today. */
static bool read_date(const char *text, const char *format, u64 *ret)
{
    struct tm date;
    (void)localtime_r(&(time_t){time(nullptr)}, &date);
    date.tm_hour = date.tm_min = date.tm_sec = 0;
    date.tm_isdst = -1;
    const char *rest = strptime(text, format, &date);
    const char *end = rest && *rest ? strptime(rest, " %z", &date) : rest;
    if (!end || *end || date.tm_year <= 70 || date.tm_year > 500)
        return false;
    long offset = date.tm_gmtoff;
    *ret = (u64)(*rest ? timegm(&date) - offset : mktime(&date)) * SECOND;
    return true;
}

const char *parse_moment(const char *text, void *field)
{
    static const char *const formats[] = {"%FT%T", "%FT%R", "%F %T", "%F %R", "%F", "%T", "%R"};
    for (size_t i = 0; i < LENGTH(formats); i++)
        if (read_date(text, formats[i], field))
            return nullptr;
    if (!read_time(text, MILLISECOND, 3650 * DAY, field))
        return "how long ago, such as 90s, 5m, 2h or 7d, or a time such as 09:30 or "
               "2026-01-31T09:30";
    *(u64 *)field = clock_read(CLOCK_REALTIME) - *(u64 *)field;
    return nullptr;
}

const char *parse_count(const char *text, void *field)
{
    return read_whole_number(text, "", 1, INT32_MAX, field) ? nullptr : "a whole number from 1";
}

const char *parse_interval(const char *text, void *field)
{
    return read_time(text, SECOND, DAY, field) ? nullptr : "a time from 1s to 1d";
}

const char *parse_window(const char *text, void *field)
{
    return read_time(text, SECOND, 600 * SECOND, field) ? nullptr : "a time from 1s to 10m";
}

const char *parse_size(const char *text, void *field)
{
    static const struct unit units[] = {
        {"K", KIB},   {"KB", KIB},      {"KiB", KIB},      {"M", MIB},         {"MB", MIB},
        {"MiB", MIB}, {"G", KIB * MIB}, {"GB", KIB * MIB}, {"GiB", KIB * MIB}, {nullptr, 0},
    };
    return read_quantity(text, units, KIB, MIB * MIB, field)
               ? nullptr
               : "a size with its unit, from 1K to 1024G";
}

const char *parse_frequency(const char *text, void *field)
{
    return read_whole_number(text, "Hz", 1, FREQUENCY_MAX, field)
               ? nullptr
               : "a whole number from 1 to 10000";
}

const char *parse_percentage(const char *text, void *field)
{
    return read_whole_number(text, "%", 0, 100, field) ? nullptr
                                                       : "a whole percentage from 0 to 100";
}

const char *parse_pids(const char *text, void *field)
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
    return nullptr;
}
