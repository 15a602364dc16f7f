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
    void *page = mmap(NULL, PAGE_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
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

static int open_for_host(struct perf_rings *rings, struct perf_event_attr attributes,
                         const char *cgroup_path, size_t bytes)
{
    AUTO_FD int cgroup = cgroup_path ? open(cgroup_path, O_RDONLY | O_CLOEXEC) : -1;
    int r = 0;
    for (int cpu = 0, cpus = get_nprocs_conf(); r == 0 && cpu < cpus; cpu++) {
        int event =
            cgroup < 0 ? -1 : perf_event_open(attributes, cgroup, cpu, PERF_FLAG_PID_CGROUP);
        r = add_ring(rings, event < 0 ? perf_event_open(attributes, -1, cpu, 0) : event, cpu,
                     bytes);
    }
    ARRAY_FOREACH(ring, rings->list)
        ARRAY_PUSH(rings->writers.fds, fcntl(ring->fd, F_DUPFD_CLOEXEC, 0));
    return r;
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
    CLEANUP(id_list_done) struct id_list threads = {0};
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
    int r = selection->kind == SELECT_PIDS
                ? open_for_pids(rings, attributes, selection, bytes)
                : open_for_host(rings, attributes, selection->cgroup_path, bytes);
    if (r < 0)
        perf_rings_close(rings);
    return r;
}

void perf_rings_close(struct perf_rings *rings)
{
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
        return NULL;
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
