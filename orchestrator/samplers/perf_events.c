#include "orchestrator/samplers/perf_events.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"

int perf_event_open(struct perf_event_attr attributes, int target, int cpu, unsigned long flags)
{
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof(attributes);
    return or_errno(
        syscall(SYS_perf_event_open, &attributes, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC));
}

int perf_events_on_each_cpu(int (*open)(void *context, int cpu), void *context)
{
    for (int cpu = 0, cpus = get_nprocs_conf(); cpu < cpus; cpu++) {
        int r = open(context, cpu);
        if (r < 0 && r != -ENODEV)
            return r;
    }
    return 0;
}

int perf_event_start(int fd, u64 period)
{
    if (period && ioctl(fd, PERF_EVENT_IOC_PERIOD, &period) < 0)
        return or_errno(-1);
    return or_errno(ioctl(fd, period ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0));
}

void perf_events_put(struct perf_events *events, int cpu, int fd)
{
    while (events->fds.count <= (size_t)cpu)
        ARRAY_PUSH(events->fds, -1);
    int *place = &events->fds.items[cpu];
    /* A ring may keep it open. */
    if (*place >= 0)
        (void)perf_event_start(*place, 0);
    close_fd(place);
    *place = fd;
}

int perf_events_set_period(const struct perf_events *events, u64 period)
{
    ARRAY_FOREACH(fd, events->fds) {
        int r = *fd < 0 ? 0 : perf_event_start(*fd, period);
        if (r < 0)
            return log_error(r, "cannot set the sampling frequency: %m");
    }
    return 0;
}

void perf_events_close(struct perf_events *events)
{
    ARRAY_FOREACH(fd, events->fds)
        close_fd(fd);
    ARRAY_FREE(events->fds);
}
