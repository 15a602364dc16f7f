#include "orchestrator/processes/safe_open.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "native/base/cleanup.h"
#include "native/base/memory.h"

/* Merely opening a device or a FIFO has effects, so the file is looked at through O_PATH first. */
static int reopen_if_regular(int result)
{
    AUTO_FD int place = result;
    struct stat status;
    if (place < 0)
        return place;
    if (fstat(place, &status) < 0 || !S_ISREG(status.st_mode))
        return -EBADFD;
    AUTO_FREE char *link = format_text("/proc/self/fd/%d", place);
    return or_errno(open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

int safe_open(const char *path)
{
    return reopen_if_regular(or_errno(open(path, O_PATH | O_CLOEXEC)));
}

/* Before Linux 5.6, a path stays within its root by having no links and no "..". */
static int find_without_links(int root, const char *path)
{
    AUTO_FD int place = or_errno(openat(root, root == AT_FDCWD ? "/" : ".", O_PATH | O_CLOEXEC));
    AUTO_FREE char *names = duplicate_text(path);
    char *rest;
    for (const char *name = strtok_r(names, "/", &rest); name && place >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        AUTO_FD int folder = place;
        place = strcmp(name, "..") == 0
                    ? -EXDEV
                    : or_errno(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    }
    return steal_fd(&place);
}

int safe_open_in_root(int root, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_NO_MAGICLINKS | (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
    };
    if (path[0] != '/' || (root < 0 && root != AT_FDCWD))
        return -EINVAL;
    int r = or_errno(syscall(SYS_openat2, root, path, &how, sizeof(how)));
    return reopen_if_regular(r == -ENOSYS || r == -EPERM ? find_without_links(root, path) : r);
}
