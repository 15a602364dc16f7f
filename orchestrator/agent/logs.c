#include "orchestrator/agent/logs.h"

#include <jansson.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "native/base/log.h"
#include "native/base/memory.h"

/* Each kind of message may come this often in a row, and then once in an interval. */
#define BURST 20
#define INTERVAL (10 * SECOND)
#define KINDS_MAX 256

static struct kind {
    const char *format;
    u64 paid_until;
    unsigned left_out;
} kinds[KINDS_MAX];
static bool as_json;

static struct kind *kind_of(const char *format)
{
    struct kind *kind = kinds;
    while (kind < kinds + KINDS_MAX - 1 && kind->format && kind->format != format)
        kind++;
    kind->format = format;
    return kind;
}

static void write_json(enum log_level level, const char *line)
{
    static const char *const levels[] = {"error", "info", "debug"};
    char time_text[sizeof("2000-01-01T00:00:00Z")];
    time_t now = time(nullptr);
    (void)strftime(time_text, sizeof(time_text), "%FT%TZ", gmtime_r(&now, &(struct tm){}));
    json_auto_t *entry =
        json_pack("{ssssss}", "time", time_text, "level", levels[level], "message", line);
    AUTO_FREE char *text = json_dumps(entry, JSON_COMPACT);
    if (text)
        (void)fprintf(stderr, "%s\n", text);
}

static void write_limited(enum log_level level, const char *format, const char *line)
{
    u64 now = clock_now();
    struct kind *kind = kind_of(format);
    if (level != LOG_LEVEL_DEBUG && kind->paid_until >= now + BURST * INTERVAL - INTERVAL / 2) {
        kind->left_out++;
        return;
    }
    kind->paid_until = GREATER(kind->paid_until, now) + INTERVAL;
    AUTO_FREE char *whole = kind->left_out
                                ? format_text("%s (and %u more like it)", line, kind->left_out)
                                : duplicate_text(line);
    kind->left_out = 0;
    if (as_json)
        write_json(level, whole);
    else
        log_write_text(level, format, whole);
}

void agent_logs_use(bool json)
{
    as_json = json;
    log_writer = write_limited;
}
