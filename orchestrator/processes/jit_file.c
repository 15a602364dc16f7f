#include "orchestrator/processes/jit_file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "native/base/cleanup.h"
#include "native/base/text.h"
#include "orchestrator/processes/proc.h"
#include "orchestrator/processes/safe_open.h"

int jit_file_open_dump(const struct process *process)
{
    ARRAY_FOREACH(mapping, process->mappings.list) {
        const struct mapped_file *file = mapping->file;
        if (file && file->binary && fnmatch("jit-*.dump", text_file_name(file->path), 0) == 0)
            return or_errno(fcntl(file->binary->fd, F_DUPFD_CLOEXEC, 0));
    }
    return -ENOENT;
}

int jit_file_open_perf_map(const struct process_identity *process)
{
    u32 own_pid, user;
    AUTO_FD int root = proc_open(process->pid, "root", O_PATH);
    if (root < 0 || proc_status_number(process->pid, "NSpid:", &own_pid) < 0 ||
        proc_status_number(process->pid, "Uid:", &user) < 0)
        return -ESRCH;
    AUTO_FREE char *path = format_text("/tmp/perf-%u.map", own_pid);
    AUTO_FD int fd = safe_open_in_root(root, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -ENOENT;

    /* Anyone can write to /tmp, and an earlier process with this PID may have left its map. */
    u64 now = clock_read(CLOCK_REALTIME), written = clock_time_of(status.st_mtim);
    u64 started = now - (clock_now() - process->start_time);
    if (status.st_uid != user || written + SECOND < started || written > now + SECOND)
        return -ESTALE;
    return steal_fd(&fd);
}
