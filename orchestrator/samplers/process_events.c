#include "orchestrator/samplers/process_events.h"

#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "orchestrator/samplers/perf_rings.h"
#include "orchestrator/supervision/loop.h"

/* The kernel's records, each of which ends with its time. */
struct task_record {
    struct perf_event_header header;
    u32 pid, parent, tid, parent_tid;
};

struct map_record {
    struct perf_event_header header;
    u32 pid, tid;
    u64 start, size, file_offset;
    u32 major, minor;
    u64 inode, generation;
    u32 protection, flags;
    char path[];
};

struct cpu_buffer {
    struct watch watch;
    struct process_event_listener *listener;
};

struct process_events {
    struct process_event_listener *listener;
    struct perf_rings rings;
    ARRAY(struct cpu_buffer) buffers;
    u64 read_at;
    ARRAY(struct process_event) queue; /* by time; the paths are its own */
    size_t delivered;
};

static void on_wake_up(struct watch *watch)
{
    struct process_event_listener *listener =
        CONTAINER_OF(watch, struct cpu_buffer, watch)->listener;
    listener->wake(listener);
}

static int watch_new_rings(struct process_events *events)
{
    ARRAY_RESERVE(events->buffers, events->rings.list.capacity); /* watches must not move */
    for (size_t i = events->buffers.count; i < events->rings.list.count; i++) {
        struct cpu_buffer *buffer = &events->buffers.items[i];
        *buffer =
            (struct cpu_buffer){{events->rings.list.items[i].fd, on_wake_up}, events->listener};
        int r = loop_watch(&buffer->watch, WATCH_WAKE_UPS);
        if (r < 0)
            return r;
        events->buffers.count++;
    }
    return 0;
}

int process_events_add_cpu(struct process_events *events, int cpu)
{
    int r = perf_rings_add_cpu(&events->rings, cpu, 0) ?: watch_new_rings(events);
    if (r == 0 && !events->rings.follows_threads)
        ARRAY_PUSH(events->queue, (struct process_event){.type = EVENT_LOST, .time = clock_now()});
    return r;
}

int process_events_open(struct process_event_listener *listener, const struct selection *selection,
                        struct process_events **ret)
{
    AUTO(process_events) *events = NEW(struct process_events);
    events->listener = listener;
    size_t bytes = get_nprocs_conf() <= 8 ? 128 * KIB : 64 * KIB;
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = true,
        .exclude_kernel = true,
        .task = true,
        .comm = true,
        .comm_exec = true,
        .mmap = true,
        .mmap2 = true,
        .watermark = true,
        .wakeup_watermark = (u32)bytes / 4,
    };
    int r = perf_rings_open(&events->rings, attributes, selection, bytes);
    if (r < 0)
        return perf_rings_log_error(r);

    r = watch_new_rings(events);
    if (r < 0)
        return log_error(r, "cannot watch a perf buffer: %m");
    *ret = STEAL(events);
    return 0;
}

void process_events_free(struct process_events *events)
{
    if (!events)
        return;
    ARRAY_FOREACH(event, events->queue)
        free((void *)event->path);
    ARRAY_FREE(events->buffers);
    ARRAY_FREE(events->queue);
    perf_rings_close(&events->rings);
    free(events);
}

/* False for a record of no interest: about a thread, or a process outside our PID namespace. */
static bool translate(const struct perf_event_header *header, struct process_event *event)
{
    const struct task_record *task = (const void *)header;
    const struct map_record *map = (const void *)header;
    *event = (struct process_event){.pid = task->pid};
    memcpy(&event->time, (const u8 *)header + header->size - sizeof(u64), sizeof(u64));
    if (header->type == PERF_RECORD_LOST) {
        event->type = EVENT_LOST;
        return true;
    }
    if (event->pid == 0)
        return false;

    switch (header->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->type = header->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        event->parent = task->parent;
        return task->pid == task->tid;
    case PERF_RECORD_COMM:
        event->type = EVENT_EXEC;
        return header->misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_MMAP2:
        event->type = EVENT_MAP;
        event->start = map->start;
        event->size = map->size;
        event->file_offset = map->file_offset;
        event->device = makedev(map->major, map->minor);
        event->inode = map->inode;
        event->path = duplicate_text(map->path);
        return true;
    default:
        return false;
    }
}

static void read_ring(struct process_events *events, const struct perf_ring *ring)
{
    static u64 spare[PERF_RECORD_BYTES_MAX / sizeof(u64)];
    for (const struct perf_event_header *header; (header = perf_ring_peek(ring, spare));) {
        struct process_event event;
        if (translate(header, &event))
            ARRAY_PUSH(events->queue, event);
        perf_ring_pop(ring, header);
    }
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct process_event *)a)->time,
                   ((const struct process_event *)b)->time);
}

static void read_all(struct process_events *events)
{
    struct process_event *queue = ARRAY_RESERVE(events->queue, 0);
    events->queue.count -= events->delivered;
    memmove(queue, queue + events->delivered, events->queue.count * sizeof(*queue));
    events->delivered = 0;

    events->read_at = clock_now();
    ARRAY_FOREACH(ring, events->rings.list)
        read_ring(events, ring);
    qsort(events->queue.items, events->queue.count, sizeof(*queue), compare_times);
}

void process_events_deliver(struct process_events *events, u64 time)
{
    if (!events)
        return;
    if (time > events->read_at)
        read_all(events);
    while (events->delivered < events->queue.count &&
           events->queue.items[events->delivered].time <= time) {
        struct process_event *event = &events->queue.items[events->delivered++];
        events->listener->handle(events->listener, event);
        free((void *)STEAL(event->path));
    }
}
