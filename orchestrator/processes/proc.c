#include "orchestrator/processes/proc.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "native/base/cleanup.h"
#include "native/base/memory.h"
#include "native/base/text.h"

#define MAPS_LINES_MAX (1U << 20)

size_t proc_path_length(const char *path)
{
    return strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0);
}

int proc_open(u32 pid, const char *name, int flags)
{
    AUTO_FREE char *path = format_text("/proc/%u/%s", pid, name);
    return or_errno(open(path, flags | O_CLOEXEC));
}

/* The last field on the line of `status` that starts with `key`, or NULL. */
static char *status_field(u32 pid, const char *key)
{
    AUTO_FREE char *path = format_text("/proc/%u/status", pid);
    AUTO_FILE *status = fopen(path, "re");
    char line[512];
    while (status && fgets(line, sizeof(line), status))
        if (text_starts_with(line, key) && strchr(line, '\t'))
            return duplicate_text(strrchr(line, '\t') + 1);
    return nullptr;
}

int proc_status_number(u32 pid, const char *key, u32 *ret)
{
    AUTO_FREE char *field = status_field(pid, key);
    if (!field)
        return -ESRCH;
    *ret = (u32)strtoul(field, nullptr, 10);
    return 0;
}

bool proc_is_asleep(u32 pid)
{
    AUTO_FREE char *state = status_field(pid, "State:");
    return state && (state[0] == 'S' || state[0] == 'D');
}

static bool parse_maps_line(char *text, struct maps_line *ret)
{
    /* start-end rwxp offset major:minor inode path */
    char *at = text;
    ret->start = strtoull(at, &at, 16);
    ret->end = strtoull(at + 1, &at, 16);
    if (strlen(at) < sizeof(" rwxp"))
        return false;
    ret->access = at + 1;
    ret->file_offset = strtoull(at + strlen(" rwxp"), &at, 16);
    unsigned major = (unsigned)strtoul(at, &at, 16);
    ret->device = makedev(major, (unsigned)strtoul(at + 1, &at, 16));
    ret->inode = strtoull(at, &at, 10);
    at[strcspn(at, "\n")] = '\0';
    ret->path = at + strspn(at, " ");
    return true;
}

void proc_read_maps(u32 pid, bool (*take)(const struct maps_line *line, void *context),
                    void *context)
{
    AUTO_FREE char *path = format_text("/proc/%u/maps", pid);
    AUTO_FILE *maps = fopen(path, "re");
    AUTO_FREE char *text = nullptr;
    size_t size = 0;
    struct maps_line line;
    for (u32 i = 0; maps && i < MAPS_LINES_MAX && getline(&text, &size, maps) > 0; i++)
        if (parse_maps_line(text, &line) && !take(&line, context))
            return;
}

bool proc_has_ended(u32 pid)
{
    AUTO_FD int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd >= 0)
        return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
    if (errno != ENOSYS && errno != EPERM)
        return errno != EMFILE;
    /* Before Linux 5.3, or under a filter. A zombie alone has one thread and no descriptors. */
    u32 threads, descriptors;
    return proc_status_number(pid, "Threads:", &threads) < 0 ||
           proc_status_number(pid, "FDSize:", &descriptors) < 0 || (threads <= 1 && !descriptors);
}
