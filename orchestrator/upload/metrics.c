#include "orchestrator/upload/metrics.h"

#include <inttypes.h>

#include "native/base/hash.h"
#include "native/base/text.h"
#include "orchestrator/host/own_usage.h"

struct family {
    FILE *stream;
    const char *name;
};

static struct family declare(FILE *stream, const char *name, const char *help)
{
    (void)fprintf(stream, "# HELP stackweave_%s %s\n# TYPE stackweave_%s %s\n", name, help, name,
                  text_ends_with(name, "_total") ? "counter" : "gauge");
    return (struct family){stream, name};
}

static void put(struct family family, const char *labels, u64 value)
{
    (void)fprintf(family.stream, "stackweave_%s%s %" PRIu64 "\n", family.name, labels, value);
}

/* A destination's name needs no escaping. */
static void put_for(struct family family, const struct destination *destination, const char *labels,
                    u64 value)
{
    AUTO_FREE char *all = format_text("{destination=\"%s\"%s}", destination->name, labels);
    if (destination->task.server.url)
        put(family, all, value);
}

static void write_uploads(const struct destination *destinations, FILE *stream)
{
    static const char *const results[UPLOAD_RESULT_COUNT] = {
        ",result=\"delivered\"", ",result=\"refused\"", ",result=\"dropped\"",
        ",result=\"damaged\""};
    const struct destination *each;
    struct family family = declare(stream, "queue_windows", "Windows that wait to be uploaded.");
    LL_FOREACH(destinations, each)
        put_for(family, each, "", each->queue.windows.count);
    family = declare(stream, "queue_bytes", "Their size on disk.");
    LL_FOREACH(destinations, each)
        put_for(family, each, "", each->queue.bytes);
    family = declare(stream, "uploads_total", "Windows that have left a queue.");
    LL_FOREACH(destinations, each)
        for (size_t i = 0; i < UPLOAD_RESULT_COUNT; i++)
            put_for(family, each, results[i], each->windows[i]);
    family = declare(stream, "upload_retries_total", "Failed tries that are to be repeated.");
    LL_FOREACH(destinations, each)
        put_for(family, each, "", each->retries);
    put(declare(stream, "uploader_restarts_total", "Times that the uploader died or hung."), "",
        uploader_restarts());
}

static void write_processes(FILE *stream)
{
    struct own_usage usage = own_usage_read(uploader_pid());
    struct family family =
        declare(stream, "cpu_seconds_total", "CPU time of all our processes, ended ones too.");
    (void)fprintf(stream, "stackweave_%s %.6f\n", family.name, (double)usage.cpu / SECOND);
    family = declare(stream, "resident_memory_bytes", "Resident memory, shared pages included.");
    put(family, "{process=\"supervisor\"}", usage.supervisor_bytes);
    put(family, "{process=\"uploader\"}", usage.uploader_bytes);
    put(family, "{process=\"helpers\"}", usage.helper_bytes);
}

void delivery_metrics_write(const struct archive *archive, const struct remote_config *remote,
                            FILE *stream)
{
    put(declare(stream, "windows_saved_total", "Windows written to the history."), "",
        archive->saved);
    put(declare(stream, "windows_unsaved_total", "Windows lost to a full or stalled disk."), "",
        archive->lost);
    put(declare(stream, "history_windows", "Windows in the history."), "",
        archive->history.windows.count);
    put(declare(stream, "history_bytes", "Their size on disk."), "", archive->history.bytes);
    write_uploads(archive->destinations, stream);
    if (remote->server.url) {
        put(declare(stream, "remote_config_failures_total", "Fetches that failed."), "",
            remote->failures);
        put(declare(stream, "remote_config_refused", "1 while the latest text is a bad one."), "",
            remote->is_bad);
    }
    write_processes(stream);
}
