#include "orchestrator/upload/remote_config.h"

#include <inttypes.h>

#include "native/base/hash.h"
#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/upload/disk.h"
#include "orchestrator/upload/settings.h"

#define STORED_FILE "remote-config"
/* The copy's first line. */
#define SOURCE_LINE "; source %016" PRIx64 "\n"

static u64 hash_of(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

/* The listener may configure us anew. */
static bool offer(struct remote_config *remote, const char *text)
{
    remote->text_hash = hash_of(text);
    remote->is_bad = !remote->listener->on_remote_config(remote->listener, text, strlen(text));
    return !remote->is_bad;
}

static void fetch(struct lane *lane)
{
    struct remote_config *remote = CONTAINER_OF(lane, struct remote_config, lane);
    lane_run(lane, &(struct task){{.kind = TASK_FETCH_CONFIG}, remote->server, remote->etag},
             NO_SUBJECT);
}

static void on_report(struct lane *lane, const struct report *report)
{
    struct remote_config *remote = CONTAINER_OF(lane, struct remote_config, lane);
    if (report->kind != REPORT_FINAL)
        return;
    lane_log(lane, "cannot fetch the remote config", report->problem);
    remote->failures += report->problem != nullptr;
    if (report->numbers.try_again) {
        lane_back_off(lane, report->numbers.retry_after);
        return;
    }
    lane->failures = 0;
    lane_wait(lane, remote->interval - random_time(remote->interval / 4));

    const char *text = report->results[1];
    if (!text)
        return;
    free(remote->etag);
    remote->etag = copy_setting(report->results[0]);
    AUTO_FREE char *stored = format_text(SOURCE_LINE "%s", hash_of(remote->server.url), text);
    if (hash_of(text) != remote->text_hash && offer(remote, text))
        disk_replace(remote->state_folder, STORED_FILE, stored);
}

int remote_config_init(struct remote_config *remote, struct delivery_listener *listener,
                       int state_folder)
{
    static const struct lane_hooks hooks = {.on_time = fetch, .on_report = on_report};
    remote->listener = listener;
    remote->state_folder = state_folder;
    return lane_init(&remote->lane, &hooks);
}

void remote_config_done(struct remote_config *remote)
{
    lane_done(&remote->lane);
    destination_settings_done(&remote->server);
    free(remote->etag);
}

void remote_config_configure(struct remote_config *remote, const struct delivery_settings *settings)
{
    const struct destination_settings server = {
        .url = settings->config_url,
        .token_file = settings->config_token_file,
        .ca_file = settings->config_ca_file,
    };
    u64 interval = GREATER(settings->config_interval, SECOND);
    if (destination_settings_equal(&server, &remote->server) && interval == remote->interval)
        return;
    if (!same_setting(server.url, remote->server.url)) {
        free(STEAL(remote->etag));
        remote->text_hash = 0;
        remote->is_bad = false;
    }
    destination_settings_done(&remote->server);
    remote->server = destination_settings_copy(&server);
    remote->interval = interval;
    lane_stop(&remote->lane);
    if (server.url)
        lane_wait(&remote->lane, 0);
}

void remote_config_restore(struct remote_config *remote)
{
    if (!remote->server.url)
        return;
    AUTO_FREE char *source = format_text(SOURCE_LINE, hash_of(remote->server.url));
    AUTO_FREE char *stored =
        disk_read(remote->state_folder, STORED_FILE, strlen(source) + REMOTE_CONFIG_BYTES_MAX);
    if (stored && text_starts_with(stored, source))
        (void)offer(remote, stored + strlen(source));
}
