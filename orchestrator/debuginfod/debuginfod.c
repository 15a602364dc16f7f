/*
 * A download waits in the queue for a fetcher, which takes it through four steps: a worker makes a
 * draft, the uploader fills it, the native helper checks it, and a worker keeps it or notes a miss.
 * It is then remembered for a while, so that a cache that is too small does not cause a flood.
 */
#include "orchestrator/debuginfod/debuginfod.h"

#include "native/base/cleanup.h"
#include "native/base/hash.h"
#include "native/base/log.h"
#include "native/names/debug_file.h"
#include "orchestrator/debuginfod/cache.h"
#include "orchestrator/supervision/helpers.h"
#include "orchestrator/supervision/worker.h"
#include "orchestrator/upload/lane.h"

#define FETCHERS 4
#define DOWNLOADS_MAX 4096
/* Failures that may lie in the file itself. Those of the connection are tried without end. */
#define SUSPICIONS_MAX 3
#define COMPLAINT_INTERVAL (10 * 60 * SECOND)

struct download {
    u64 ticket;
    struct build_id id;
    u64 queued_at;
    u64 ended_at; /* or 0 */
    bool has_come;
    u32 suspicions;
    struct download *prev, *next;
    UT_hash_handle hh;
};

struct fetcher {
    struct lane lane;
    struct download *download; /* or NULL */
    int draft;
    int result;
    struct job job;
    struct request request;
};

static struct {
    char *url;
    u64 patience;
    struct debug_cache cache;
    bool is_running;
    bool is_unreachable;
    struct download *by_ticket, *queue;
    struct download_waiter *waiters;
    struct fetcher fetchers[FETCHERS];
} client;

static void complain(const char *problem)
{
    static u64 quiet_until;
    bool is_news = clock_now() >= quiet_until;
    log_message(is_news ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG, "cannot get a debug file: %s",
                problem);
    if (is_news)
        quiet_until = clock_now() + COMPLAINT_INTERVAL;
}

static void complain_of_disk(int error)
{
    AUTO_FREE char *problem =
        format_text("%s; give debuginfod-cache a local disk with room", strerror(-error));
    complain(problem);
}

static struct download *download_of(u64 ticket)
{
    struct download *download;
    HASH_FIND(hh, client.by_ticket, &ticket, sizeof(ticket), download);
    return download;
}

static bool is_worth_waiting_for(const struct download *download, u64 now)
{
    static bool said;
    if (!download || download->ended_at || download->suspicions || client.is_unreachable)
        return false;
    /* Patience runs from the first need, so that a slow file holds up only one window. */
    bool is_late = now >= download->queued_at + client.patience;
    if (is_late && !said)
        log_info("the debuginfod server is slow, so some frames lack names for now; raise "
                 "debuginfod-wait to wait longer");
    said |= is_late;
    return !is_late;
}

static void wake_waiters(u64 now)
{
    struct download_waiter *all = STEAL(client.waiters), *waiter, *next;
    DL_FOREACH_SAFE(all, waiter, next) {
        const struct download *download = client.is_running ? download_of(waiter->ticket) : nullptr;
        if (is_worth_waiting_for(download, now))
            DL_APPEND(client.waiters, waiter);
        else
            waiter->wake(waiter, download && download->has_come);
    }
}

static void take_next(struct lane *lane);

static void end_download(struct fetcher *fetcher, bool has_come)
{
    struct download *download = STEAL(fetcher->download);
    log_debug("the debug file for %s %s", download->id.hex, has_come ? "has come" : "is missing");
    download->ended_at = clock_now();
    download->has_come = has_come;
    close_fd(&fetcher->draft);
    wake_waiters(download->ended_at);
    take_next(&fetcher->lane);
}

static void keep(struct job *job)
{
    struct fetcher *fetcher = CONTAINER_OF(job, struct fetcher, job);
    fetcher->result = debug_cache_keep(&client.cache, fetcher->download->id.hex, fetcher->draft);
}

static void on_kept(struct job *job)
{
    struct fetcher *fetcher = CONTAINER_OF(job, struct fetcher, job);
    if (fetcher->result < 0)
        complain_of_disk(fetcher->result);
    end_download(fetcher, fetcher->draft >= 0 && fetcher->result == 0);
}

static void keep_or_note_miss(struct fetcher *fetcher, bool is_good)
{
    if (!is_good)
        close_fd(&fetcher->draft);
    fetcher->job = (struct job){.run = keep, .done = on_kept};
    workers_submit(&fetcher->job);
}

static void on_checked(struct request *request, struct message *reply)
{
    if (!client.is_running)
        return;
    if (reply->result < 0)
        complain("the server's is damaged, or of another build; check the debuginfod URL");
    keep_or_note_miss(CONTAINER_OF(request, struct fetcher, request), reply->result == 0);
}

static void on_report(struct lane *lane, const struct report *report)
{
    struct fetcher *fetcher = CONTAINER_OF(lane, struct fetcher, lane);
    const struct report_numbers *numbers = &report->numbers;
    if (report->kind != REPORT_FINAL)
        return;
    if (report->problem)
        complain(report->problem);
    client.is_unreachable = numbers->try_again && !numbers->suspect;
    fetcher->download->suspicions += numbers->suspect;
    if (numbers->try_again && fetcher->download->suspicions < SUSPICIONS_MAX) {
        struct download *download = STEAL(fetcher->download);
        DL_APPEND(client.queue, download);
        close_fd(&fetcher->draft);
        lane_back_off(lane, numbers->retry_after);
        wake_waiters(clock_now());
        return;
    }
    lane->failures = 0;
    if (numbers->refused) {
        keep_or_note_miss(fetcher, false);
    } else if (report->problem) {
        end_download(fetcher, false);
    } else {
        fetcher->request = (struct request){
            .type = REQUEST_CHECK_DEBUG_FILE, .fd = fetcher->draft, .done = on_checked};
        part_put_text(&fetcher->request.body, fetcher->download->id.hex);
        helpers_submit(RUNTIME_native, &fetcher->request);
    }
}

static void make_draft(struct job *job)
{
    CONTAINER_OF(job, struct fetcher, job)->draft = debug_cache_draft(&client.cache);
}

static void on_draft_made(struct job *job)
{
    struct fetcher *fetcher = CONTAINER_OF(job, struct fetcher, job);
    if (fetcher->draft < 0) {
        complain_of_disk(fetcher->draft);
        end_download(fetcher, false);
    } else if (client.is_running) {
        /* So that the files that come at once do not push each other out. */
        struct task task = {{TASK_FETCH_DEBUG_FILE, .bytes_max = client.cache.bytes_max / FETCHERS},
                            {.url = client.url},
                            fetcher->download->id.hex};
        lane_run(&fetcher->lane, &task, (struct subject){.fd = fetcher->draft});
    }
}

static void take_next(struct lane *lane)
{
    struct fetcher *fetcher = CONTAINER_OF(lane, struct fetcher, lane);
    if (!client.is_running)
        return;
    fetcher->download = client.queue;
    if (!fetcher->download) {
        lane_stop(lane); /* so that the uploader may end */
        return;
    }
    DL_DELETE(client.queue, fetcher->download);
    fetcher->job = (struct job){.run = make_draft, .done = on_draft_made};
    workers_submit(&fetcher->job);
}

int debuginfod_start(const struct debuginfod_settings *settings)
{
    static const struct lane_hooks hooks = {.on_time = take_next, .on_report = on_report};
    if (!settings->url)
        return 0;
    int r = debug_cache_open(settings, &client.cache);
    for (size_t i = 0; r == 0 && i < FETCHERS; i++)
        r = lane_init(&client.fetchers[i].lane, &hooks);
    if (r < 0)
        return r;
    client.url = duplicate_text(settings->url);
    client.patience = settings->patience;
    client.is_running = true;
    return 0;
}

/* Frees nothing, since a worker may still be at it. */
void debuginfod_stop(void)
{
    if (!client.is_running)
        return;
    client.is_running = false;
    for (size_t i = 0; i < FETCHERS; i++)
        lane_done(&client.fetchers[i].lane);
    wake_waiters(0);
}

int debuginfod_find(const char *build_id)
{
    size_t length = strspn(build_id, "0123456789abcdef");
    if (!client.url || !length || length >= sizeof(struct build_id) || build_id[length])
        return -ENOENT;
    return debug_cache_find(&client.cache, build_id);
}

static void forget_old_downloads(u64 now)
{
    struct download *download, *next;
    HASH_ITER(hh, client.by_ticket, download, next) {
        if (download->ended_at && now > download->ended_at + MISS_REMEMBERED) {
            HASH_DEL(client.by_ticket, download);
            free(download);
        }
    }
}

u64 debuginfod_fetch(const char *build_id, u64 looked_at)
{
    forget_old_downloads(looked_at);
    u64 ticket = XXH3_64bits(build_id, strlen(build_id)) | 1;
    struct download *download = download_of(ticket);
    if (download)
        return !download->ended_at || download->ended_at >= looked_at ? ticket : 0;
    if (!client.is_running || HASH_COUNT(client.by_ticket) >= DOWNLOADS_MAX)
        return 0;

    download = NEW(struct download);
    download->ticket = ticket;
    download->queued_at = looked_at;
    (void)snprintf(download->id.hex, sizeof(download->id.hex), "%s", build_id);
    HASH_ADD(hh, client.by_ticket, ticket, sizeof(ticket), download);
    DL_APPEND(client.queue, download);
    for (size_t i = 0; i < FETCHERS && client.queue; i++)
        if (!client.fetchers[i].download && client.fetchers[i].lane.state == LANE_RESTING)
            take_next(&client.fetchers[i].lane);
    return ticket;
}

bool debuginfod_is_pending(u64 ticket)
{
    const struct download *download = download_of(ticket);
    return download && !download->ended_at;
}

void debuginfod_await(u64 ticket, struct download_waiter *waiter)
{
    waiter->ticket = ticket;
    DL_APPEND(client.waiters, waiter);
    wake_waiters(clock_now());
}

bool debuginfod_is_awaited(void)
{
    return client.waiters != nullptr;
}

void debuginfod_tick(u64 now)
{
    wake_waiters(now);
}
