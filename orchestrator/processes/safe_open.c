#include "orchestrator/processes/safe_open.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "native/base/cleanup.h"
#include "native/base/hash.h"
#include "native/base/memory.h"
#include "orchestrator/supervision/worker.h"

/* Enough to tell /usr/lib/debug from /usr/lib, but not each folder within it. */
#define PLACE_FOLDERS 3

/* Asks no server. */
static int look_at(int fd, struct statx *ret)
{
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, ret) == 0)
        return 0;
    /* Older containers forbid statx(). */
    struct stat status;
    if (errno != EPERM || fstatat(fd, "", &status, AT_EMPTY_PATH) < 0)
        return or_errno(-1);
    *ret = (struct statx){.stx_mode = (u16)status.st_mode,
                          .stx_dev_major = major(status.st_dev),
                          .stx_dev_minor = minor(status.st_dev)};
    return 0;
}

static u64 device_of(const struct statx *file)
{
    return makedev(file->stx_dev_major, file->stx_dev_minor);
}

int safe_approach(int fd)
{
    struct statx file;
    return look_at(fd, &file) ?: worker_enter(PLACE_FILE_SYSTEM, device_of(&file));
}

/* The mounts that a path crosses are not known beforehand, so its first folders stand for them. */
static int approach_path(int root, const char *path)
{
    struct statx start = {};
    (void)look_at(root, &start);
    const char *end = path, *slash;
    for (int i = 0; i < PLACE_FOLDERS && (slash = strchr(end + 1, '/')); i++)
        end = slash;
    u64 mount = root == AT_FDCWD ? 0 : device_of(&start) << 32 ^ start.stx_mnt_id;
    return worker_enter(PLACE_FOLDER, XXH3_64bits_withSeed(path, (size_t)(end - path), mount));
}

/* Merely opening a device or a FIFO has effects, so the file is looked at through O_PATH first. */
static int reopen_if_regular(int result)
{
    AUTO_FD int place = result;
    struct statx file;
    if (place < 0)
        return place;
    if (look_at(place, &file) < 0 || !S_ISREG(file.stx_mode))
        return -EBADFD;
    if (worker_enter(PLACE_FILE_SYSTEM, device_of(&file)) < 0)
        return -ETIMEDOUT;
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
         name = strtok_r(nullptr, "/", &rest)) {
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
    if (approach_path(root, path) < 0)
        return -ETIMEDOUT;
    int r = or_errno(syscall(SYS_openat2, root, path, &how, sizeof(how)));
    return reopen_if_regular(r == -ENOSYS || r == -EPERM ? find_without_links(root, path) : r);
}
