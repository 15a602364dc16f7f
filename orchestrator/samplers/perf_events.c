#include "orchestrator/samplers/perf_events.h"

#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"

int perf_events_open(struct perf_events *events, struct perf_event_attr attributes)
{
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof(attributes);
    for (int cpu = 0, cpus = get_nprocs_conf(); cpu < cpus; cpu++) {
        int fd =
            or_errno(syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC));
        if (fd >= 0)
            ARRAY_PUSH(events->fds, fd);
        else if (fd != -ENODEV)
            return log_error(fd,
                             "cannot open a perf event on CPU %d: %m; run as root, or with "
                             "CAP_PERFMON and perf_event_open() allowed",
                             cpu);
    }
    return 0;
}

void perf_events_close(struct perf_events *events)
{
    ARRAY_FOREACH(fd, events->fds)
        close_fd(fd);
    ARRAY_FREE(events->fds);
}
