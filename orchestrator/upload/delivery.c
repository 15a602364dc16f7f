#include "orchestrator/upload/delivery.h"

#include "native/base/hash.h"
#include "native/base/log.h"
#include "orchestrator/upload/cloud.h"
#include "orchestrator/upload/disk.h"
#include "orchestrator/upload/endpoint.h"
#include "orchestrator/upload/metrics.h"

/* Together well inside the 30 s that Kubernetes gives a pod to end. */
#define LAST_UPLOAD_TIME (3 * SECOND)
#define LAST_SAVE_TIME (20 * SECOND)

struct delivery {
    struct delivery_listener *listener;
    u64 start;
    u64 last_upload_time;
    int state_folder;
    struct archive archive;
    struct cloud cloud;
    struct remote_config remote;
    struct endpoint endpoint;
};

static void write_metrics(struct endpoint *endpoint, struct buffer *text)
{
    struct delivery *delivery = CONTAINER_OF(endpoint, struct delivery, endpoint);
    delivery->listener->write_metrics(delivery->listener, text);

    AUTO_FREE char *lines = nullptr;
    size_t size;
    FILE *stream = open_memstream(&lines, &size);
    if (!stream)
        out_of_memory();
    delivery_metrics_write(&delivery->archive, &delivery->remote, stream);
    (void)fclose(stream);
    buffer_append(text, lines, size);
}

static int configure(struct delivery *delivery, const struct delivery_settings *settings)
{
    delivery->last_upload_time = GREATER(settings->last_upload_time, LAST_UPLOAD_TIME);
    archive_configure(&delivery->archive, settings, delivery->start);
    cloud_configure(&delivery->cloud, settings);
    remote_config_configure(&delivery->remote, settings);
    return endpoint_configure(&delivery->endpoint, settings->listen);
}

int delivery_open(const struct delivery_settings *settings, struct delivery_listener *listener,
                  struct delivery **ret)
{
    int state_folder = disk_open_state_folder(settings->state_folder);
    if (state_folder < 0)
        return state_folder;
    AUTO(delivery) *delivery = NEW(struct delivery);
    delivery->listener = listener;
    delivery->start = clock_read(CLOCK_REALTIME);
    delivery->state_folder = state_folder;
    int r = archive_open(&delivery->archive, state_folder);
    if (r == 0)
        r = cloud_init(&delivery->cloud, listener);
    if (r == 0)
        r = remote_config_init(&delivery->remote, listener, state_folder);
    if (r == 0)
        r = endpoint_init(&delivery->endpoint, write_metrics);
    if (r == 0)
        r = configure(delivery, settings);
    if (r < 0)
        return r;
    /* First, since the listener may call delivery_reconfigure(). */
    *ret = STEAL(delivery);
    remote_config_restore(&(*ret)->remote);
    return 0;
}

void delivery_reconfigure(struct delivery *delivery, const struct delivery_settings *settings)
{
    (void)configure(delivery, settings);
}

void delivery_add(struct delivery *delivery, struct profile *profile)
{
    archive_add(&delivery->archive, profile);
}

static bool is_writing(UNUSED const struct delivery *delivery)
{
    return !disk_is_idle();
}

static bool is_uploading(const struct delivery *delivery)
{
    const struct destination *destination;
    LL_FOREACH(delivery->archive.destinations, destination)
        if (destination->lane.state != LANE_RESTING)
            return true;
    return false;
}

static void end_wait(struct watch *timer)
{
    close_fd(&timer->fd);
}

static void turn_loop_while(bool (*is_busy)(const struct delivery *),
                            const struct delivery *delivery, u64 time_max)
{
    struct watch timer = {.ready = end_wait};
    if (loop_watch_timer(&timer, time_max) == 0)
        while (timer.fd >= 0 && is_busy(delivery))
            loop_turn();
    end_wait(&timer);
}

bool delivery_finish(struct delivery *delivery)
{
    lane_stop(&delivery->cloud.lane);
    lane_stop(&delivery->remote.lane);
    turn_loop_while(is_writing, delivery, LAST_SAVE_TIME);
    if (delivery->archive.unsaved > 0) {
        log_message(LOG_LEVEL_ERROR,
                    "the last windows are not saved; check the state folder's disk");
        return false;
    }

    struct destination *destination;
    LL_FOREACH(delivery->archive.destinations, destination)
        destination_hurry(destination);
    turn_loop_while(is_uploading, delivery, delivery->last_upload_time);
    bool complete = delivery->archive.lost == 0;
    LL_FOREACH(delivery->archive.destinations, destination) {
        lane_stop(&destination->lane);
        size_t left = destination->task.server.url ? destination->queue.windows.count : 0;
        if (left > 0)
            log_info("upload %s has %zu queued, to be sent at the next start", destination->name,
                     left);
        complete &= left == 0;
        for (size_t i = UPLOAD_DELIVERED + 1; i < UPLOAD_RESULT_COUNT; i++)
            complete &= destination->windows[i] == 0;
    }
    turn_loop_while(is_writing, delivery, LAST_UPLOAD_TIME);
    return complete;
}

void delivery_free(struct delivery *delivery)
{
    /* What a worker still uses lasts until the process ends. */
    if (!delivery || !disk_is_idle())
        return;
    endpoint_done(&delivery->endpoint);
    remote_config_done(&delivery->remote);
    cloud_done(&delivery->cloud);
    archive_done(&delivery->archive);
    close_fd(&delivery->state_folder);
    free(delivery);
}
