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

int perf_events_open(struct perf_events *events, struct perf_event_attr attributes)
{
    for (int cpu = 0, cpus = get_nprocs_conf(); cpu < cpus; cpu++) {
        int fd = perf_event_open(attributes, -1, cpu, 0);
        if (fd >= 0)
            ARRAY_PUSH(events->fds, fd);
        else if (fd != -ENODEV)
            return log_error(
                fd,
                "cannot open a perf event on CPU %d: %m; run as root, or with "
                "perf_event_open() allowed and CAP_PERFMON (on Debian and Ubuntu, CAP_SYS_ADMIN)",
                cpu);
    }
    return 0;
}

int perf_events_set_period(const struct perf_events *events, u64 period)
{
    ARRAY_FOREACH(fd, events->fds)
        if ((period && ioctl(*fd, PERF_EVENT_IOC_PERIOD, &period) < 0) ||
            ioctl(*fd, period ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
            return log_error(-errno, "cannot set the sampling frequency: %m");
    return 0;
}

void perf_events_close(struct perf_events *events)
{
    ARRAY_FOREACH(fd, events->fds)
        close_fd(fd);
    ARRAY_FREE(events->fds);
}
