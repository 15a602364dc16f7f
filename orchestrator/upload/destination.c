#include "orchestrator/upload/destination.h"

#include <inttypes.h>

#include "native/base/hash.h"
#include "native/base/log.h"
#include "orchestrator/upload/disk.h"
#include "orchestrator/upload/settings.h"

/* "START SAMPLES REFUSED URL_HASH": how far the window that is being sent in parts has got. */
#define PROGRESS_FILE "progress"
#define PROGRESS_BYTES_MAX 128
/* A window that has failed this often, and may be the cause, lets the others go first. */
#define SUSPICIONS_A_TURN 3
/* So that such a window is not tried for ever. */
#define QUEUE_AGE_MAX (SECOND * 3600 * 24 * 7)

static struct spooled *next_window(const struct spool *queue)
{
    struct spooled *next = nullptr;
    ARRAY_FOREACH(window, queue->windows) {
        if (!next || window->suspicions / SUSPICIONS_A_TURN < next->suspicions / SUSPICIONS_A_TURN)
            next = window;
        if (next->suspicions < SUSPICIONS_A_TURN)
            break;
    }
    return next;
}

static void send_next(struct lane *lane)
{
    struct destination *destination = CONTAINER_OF(lane, struct destination, lane);
    const struct spooled *window = next_window(&destination->queue);
    if (!window)
        return;
    destination->sending = window->start;
    destination->sending_since = clock_now();
    destination->task.numbers.samples_done = window->samples_done;
    lane_run(lane, &destination->task,
             (struct subject){destination->queue.folder, window_name_of(window->start).text});
}

static void note_progress(struct destination *destination, struct spooled *window,
                          const struct report_numbers *numbers)
{
    destination->lane.failures = 0;
    window->samples_done = numbers->samples_done;
    window->refused |= numbers->refused;
    AUTO_FREE char *text =
        format_text("%" PRIu64 " %" PRIu64 " %d %" PRIu64 "\n", window->start, window->samples_done,
                    window->refused, destination->url_hash);
    disk_replace(destination->queue.folder, PROGRESS_FILE, text);
}

static void log_outcome(struct destination *destination, const struct report *report)
{
    if (!report->problem && destination->lane.logged)
        log_info("upload %s works again", destination->name);
    AUTO_FREE char *what =
        format_text(report->numbers.try_again ? "upload %s failed and will be tried again"
                                              : "upload %s gave up on a window",
                    destination->name);
    lane_log(&destination->lane, what, report->problem);
}

/* A backlog goes at about eight times the usual rate, or a fleet would flood a server just back. */
static void schedule_next(struct destination *destination)
{
    u64 gap = destination->last_chance ? 0 : random_time(destination->window / 4);
    u64 spent = clock_now() - destination->sending_since;
    destination->lane.failures = 0;
    if (destination->queue.windows.count > 0)
        lane_wait(&destination->lane, gap - LESSER(spent, gap));
}

static void schedule_retry(struct destination *destination, const struct report *report)
{
    u64 asked = report->numbers.retry_after;
    destination->retries++;
    destination->quiet_until = clock_now() + asked;
    /* A whole fleet may have been given the same time. */
    if (!destination->last_chance)
        lane_back_off(&destination->lane, asked ? asked + destination->offset : 0);
}

static void on_report(struct lane *lane, const struct report *report)
{
    struct destination *destination = CONTAINER_OF(lane, struct destination, lane);
    const struct report_numbers *numbers = &report->numbers;
    /* NULL if it has been dropped meanwhile. */
    struct spooled *window = spool_find(&destination->queue, destination->sending);
    if (report->kind != REPORT_FINAL) {
        if (window)
            note_progress(destination, window, numbers);
        return;
    }
    log_outcome(destination, report);
    if (numbers->try_again) {
        if (window && numbers->suspect && window->suspicions < UINT16_MAX)
            window->suspicions++;
        schedule_retry(destination, report);
        return;
    }
    if (window) {
        bool refused = window->refused || numbers->refused;
        destination->windows[numbers->damaged ? UPLOAD_DAMAGED
                             : refused        ? UPLOAD_REFUSED
                                              : UPLOAD_DELIVERED]++;
        spool_remove(&destination->queue, window);
    }
    schedule_next(destination);
}

struct destination *destination_new(const char *name)
{
    static const struct lane_hooks hooks = {.on_time = send_next, .on_report = on_report};
    struct destination *destination = NEW(struct destination);
    destination->name = duplicate_text(name);
    destination->queue.folder = -1;
    if (lane_init(&destination->lane, &hooks) == 0)
        return destination;
    destination_free(destination);
    return nullptr;
}

int destination_load(struct destination *destination, int queues)
{
    int r = spool_open(&destination->queue, queues, destination->name);
    AUTO_FREE char *progress =
        r < 0 ? nullptr : disk_read(destination->queue.folder, PROGRESS_FILE, PROGRESS_BYTES_MAX);
    char *rest;
    struct spooled *window =
        progress ? spool_find(&destination->queue, strtoull(progress, &rest, 10)) : nullptr;
    if (window) {
        window->samples_done = strtoull(rest, &rest, 10);
        window->refused = strtoul(rest, &rest, 10) != 0;
        destination->url_hash = strtoull(rest, nullptr, 10);
    }
    return r;
}

void destination_free(struct destination *destination)
{
    lane_done(&destination->lane);
    spool_done(&destination->queue);
    destination_settings_done(&destination->task.server);
    free(destination->name);
    free(destination);
}

static void trim_and_schedule(struct destination *destination)
{
    if (!destination->task.server.url)
        return;
    size_t dropped = spool_trim(&destination->queue, destination->bytes_max, QUEUE_AGE_MAX, 1);
    if (dropped && destination->windows[UPLOAD_DROPPED] == 0)
        log_message(LOG_LEVEL_ERROR,
                    "the queue of upload %s is full or a week behind, and drops its oldest "
                    "windows; bring the "
                    "server back, or make the queue larger",
                    destination->name);
    destination->windows[UPLOAD_DROPPED] += dropped;
    if (destination->lane.state == LANE_RESTING && destination->queue.windows.count > 0)
        lane_wait(&destination->lane, destination->offset);
}

void destination_configure(struct destination *destination, const struct delivery_settings *all,
                           const struct destination_settings *own, u64 agent_start)
{
    static const struct destination_settings none;
    struct task *task = &destination->task;
    own = own ? own : &none;

    /* Another server has none of a window's parts. */
    u64 url_hash = own->url ? XXH3_64bits(own->url, strlen(own->url)) : destination->url_hash;
    if (url_hash != destination->url_hash) {
        destination->url_hash = url_hash;
        lane_stop(&destination->lane);
        ARRAY_FOREACH(window, destination->queue.windows)
            window->samples_done = 0;
        if (destination->queue.folder >= 0)
            disk_remove(destination->queue.folder, PROGRESS_FILE);
    }
    /* New settings get a try without the backoff that the old ones earned. */
    if (!own->url || (destination->lane.state == LANE_WAITING &&
                      !destination_settings_equal(&task->server, own)))
        lane_stop(&destination->lane);

    destination_settings_done(&task->server);
    task->server = destination_settings_copy(own);
    task->numbers.kind = TASK_SEND;
    task->numbers.agent_start = agent_start;
    task->numbers.col_omits = all->col_omits;
    task->numbers.threads = all->upload_threads;
    task->numbers.pids = all->upload_pids;
    destination->bytes_max = all->queue_bytes;
    destination->window = all->window;
    destination->offset = random_time(all->window / 4 * 3);
    trim_and_schedule(destination);
}

void destination_add(struct destination *destination, u64 start, u64 size)
{
    spool_add(&destination->queue, start, size);
    trim_and_schedule(destination);
}

void destination_hurry(struct destination *destination)
{
    destination->last_chance = true;
    if (destination->lane.state != LANE_WAITING)
        return;
    if (clock_now() < destination->quiet_until)
        lane_stop(&destination->lane);
    else
        lane_wait(&destination->lane, 0);
}
