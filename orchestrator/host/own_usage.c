#include "orchestrator/host/own_usage.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "native/base/memory.h"
#include "orchestrator/processes/proc.h"
#include "orchestrator/supervision/spawner.h"

static char *read_entry(pid_t pid, const char *name)
{
    struct buffer text = {};
    AUTO_FD int fd = proc_open((u32)pid, name, O_RDONLY);
    (void)buffer_read(&text, fd, KIB);
    buffer_append(&text, "", 1);
    return (char *)text.items;
}

static u64 resident_bytes(pid_t pid)
{
    AUTO_FREE char *sizes = read_entry(pid, "statm");
    return strtoull(strchrnul(sizes, ' '), nullptr, 10) * (u64)getpagesize();
}

static u64 time_of(struct timeval time)
{
    return (u64)time.tv_sec * SECOND + (u64)time.tv_usec * MICROSECOND;
}

/* The main thread reaps every child, so none is counted twice or missed. */
struct own_usage own_usage_read(pid_t uploader)
{
    struct rusage ended;
    (void)getrusage(RUSAGE_CHILDREN, &ended);
    struct own_usage usage = {
        .cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID) + time_of(ended.ru_utime) +
               time_of(ended.ru_stime),
        .supervisor_bytes = resident_bytes(getpid()),
    };
    AUTO_FREE char *name = format_text("task/%d/children", spawner_thread_id());
    AUTO_FREE char *children = read_entry(getpid(), name);
    pid_t pid;
    for (char *at = children; (pid = (pid_t)strtol(at, &at, 10)) > 0;) {
        clockid_t clock;
        if (clock_getcpuclockid(pid, &clock) == 0)
            usage.cpu += clock_read(clock);
        *(pid == uploader ? &usage.uploader_bytes : &usage.helper_bytes) += resident_bytes(pid);
    }
    return usage;
}
