#include "orchestrator/processes/proc.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include "native/base/cleanup.h"
#include "native/base/memory.h"
#include "native/base/text.h"

size_t proc_path_length(const char *path)
{
    return strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0);
}

int proc_open(u32 pid, const char *name, int flags)
{
    AUTO_FREE char *path = format_text("/proc/%u/%s", pid, name);
    return or_errno(open(path, flags | O_CLOEXEC));
}

int proc_status_number(u32 pid, const char *key, u32 *ret)
{
    AUTO_FREE char *path = format_text("/proc/%u/status", pid);
    AUTO_FILE *status = fopen(path, "re");
    char line[512];
    while (status && fgets(line, sizeof(line), status))
        if (text_starts_with(line, key) && strchr(line, '\t')) {
            *ret = (u32)strtoul(strrchr(line, '\t'), NULL, 10);
            return 0;
        }
    return -ESRCH;
}

bool proc_has_ended(u32 pid)
{
    AUTO_FD int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return errno != EMFILE;
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}
