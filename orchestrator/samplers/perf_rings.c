#include "orchestrator/samplers/perf_rings.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "native/base/log.h"

static int add_ring(struct perf_rings *rings, int event, int cpu, size_t bytes)
{
    AUTO_FD int fd = event;
    if (fd < 0)
        return fd == -ENODEV ? 0 : fd;
    void *page = mmap(nullptr, PAGE_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return -ENOBUFS;
    ARRAY_PUSH(rings->list, (struct perf_ring){steal_fd(&fd), cpu, page, bytes});
    return 0;
}

static int add_thread(struct perf_rings *rings, struct perf_event_attr attributes, u32 tid)
{
    attributes.inherit = true;
    ARRAY_FOREACH(ring, rings->list) {
        int fd = perf_event_open(attributes, (int)tid, ring->cpu, 0);
        if (fd < 0)
            return fd == -ESRCH ? 0 : fd;
        ARRAY_PUSH(rings->writers.fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
            return or_errno(-1);
    }
    return 0;
}

static int open_on_cpu(void *context, int cpu)
{
    struct perf_rings *rings = context;
    AUTO_FD int fd = -1;
    if (rings->cgroup >= 0)
        fd = perf_event_open(rings->attributes, rings->cgroup, cpu, PERF_FLAG_PID_CGROUP);
    if (fd < 0)
        fd = perf_event_open(rings->attributes, -1, cpu, 0);
    if (fd < 0)
        return fd;
    int ring_fd = -1;
    ARRAY_FOREACH(ring, rings->list)
        ring_fd = ring->cpu == cpu ? ring->fd : ring_fd;
    int r = ring_fd >= 0
                ? or_errno(ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd))
                : add_ring(rings, or_errno(fcntl(fd, F_DUPFD_CLOEXEC, 0)), cpu, rings->bytes);
    if (r == 0)
        perf_events_put(&rings->writers, cpu, steal_fd(&fd));
    return r;
}

int perf_rings_add_cpu(struct perf_rings *rings, int cpu, u64 period)
{
    /* A thread's events are there for every CPU, and outlive its going. */
    if (rings->follows_threads)
        return 0;
    return open_on_cpu(rings, cpu)
               ?: period ? perf_event_start(rings->writers.fds.items[cpu], period)
                         : 0;
}

static int open_for_pids(struct perf_rings *rings, struct perf_event_attr attributes,
                         const struct selection *selection, size_t bytes)
{
    /* The rings belong to idle events of our own, since any of the targets' threads may end. */
    struct perf_event_attr owner = attributes;
    owner.config = PERF_COUNT_SW_DUMMY;
    owner.disabled = true;
    int r = 0;
    for (int cpu = 0, cpus = get_nprocs_conf(); r == 0 && cpu < cpus; cpu++)
        r = add_ring(rings, perf_event_open(owner, 0, cpu, 0), cpu, bytes);

    /* Listed first, or a thread that has just inherited its events would get more. */
    CLEANUP(id_list_done) struct id_list threads = {};
    ARRAY_FOREACH(pid, selection->pids)
        tasks_list(*pid, &threads);
    id_list_sort(&threads);
    for (size_t i = 0; r == 0 && i < threads.count; i++)
        if (i == 0 || threads.items[i] != threads.items[i - 1])
            r = add_thread(rings, attributes, threads.items[i]);
    return r;
}

int perf_rings_open(struct perf_rings *rings, struct perf_event_attr attributes,
                    const struct selection *selection, size_t bytes)
{
    attributes.use_clockid = true;
    attributes.clockid = CLOCK_MONOTONIC;
    *rings = (struct perf_rings){
        .attributes = attributes,
        .bytes = bytes,
        .cgroup = selection->cgroup_path ? open(selection->cgroup_path, O_RDONLY | O_CLOEXEC) : -1,
        .follows_threads = selection->kind == SELECT_PIDS,
    };
    ARRAY_RESERVE(rings->list, (size_t)get_nprocs_conf());
    int r = rings->follows_threads ? open_for_pids(rings, attributes, selection, bytes)
                                   : perf_events_on_each_cpu(open_on_cpu, rings);
    if (r < 0)
        perf_rings_close(rings);
    return r;
}

void perf_rings_close(struct perf_rings *rings)
{
    if (!rings->list.items)
        return;
    close_fd(&rings->cgroup);
    perf_events_close(&rings->writers);
    ARRAY_FOREACH(ring, rings->list) {
        (void)munmap(ring->page, PAGE_BYTES + ring->bytes);
        close_fd(&ring->fd);
    }
    ARRAY_FREE(rings->list);
}

int perf_rings_log_error(int error)
{
    const char *fix = "allow perf_event_open(), and run as root (sudo) or with CAP_PERFMON";
    if (error == -ENOBUFS)
        fix = "raise `ulimit -l`";
    else if (error == -EMFILE)
        fix = "raise `ulimit -n`";
    else if (error == -EACCES)
        fix = "run as root (sudo), or name your own processes and set "
              "kernel.perf_event_paranoid to 2 or less";
    return log_error(error, "cannot open perf events: %m; %s", fix);
}

const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring, void *spare)
{
    u64 tail = ring->page->data_tail;
    if (tail == __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE))
        return nullptr;
    const u8 *data = (const u8 *)ring->page + PAGE_BYTES;
    const struct perf_event_header *record = (const void *)(data + tail % ring->bytes);
    size_t before_end = ring->bytes - tail % ring->bytes;
    if (record->size <= before_end)
        return record;
    memcpy(spare, record, before_end);
    memcpy((u8 *)spare + before_end, data, record->size - before_end);
    return spare;
}

void perf_ring_pop(const struct perf_ring *ring, const struct perf_event_header *record)
{
    __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + record->size,
                     __ATOMIC_RELEASE);
}
