#include "orchestrator/debuginfod/cache.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "native/base/cleanup.h"
#include "native/base/hash.h"
#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/upload/disk.h"

#define OWN_FOLDER "debuginfod"
#define DEBUG_NAME "%s.debug"
#define MISS_ENDING ".missing"
#define ENTRY_BYTES_MIN (4 * KIB)

struct entry {
    const char *path;
    u64 used_at;
    u64 bytes;
};

static char *usual_folder(void)
{
    const char *home = getenv("HOME");
    bool is_shared = geteuid() == 0 || !home;
    AUTO_FREE char *caches =
        format_text(is_shared ? "%s/cache" : "%s/.cache", is_shared ? "/var" : home);
    (void)mkdir(caches, is_shared ? 0755 : S_IRWXU);
    return format_text("%s/stackweave", caches);
}

int debug_cache_open(const struct debuginfod_settings *settings, struct debug_cache *ret)
{
    AUTO_FREE char *path =
        settings->cache_folder ? duplicate_text(settings->cache_folder) : usual_folder();
    AUTO_FD int parent = or_errno(mkdir(path, S_IRWXU) < 0 && errno != EEXIST
                                      ? -1
                                      : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    AUTO_FD int folder = parent < 0 ? parent : disk_open_folder(parent, OWN_FOLDER);
    if (folder < 0)
        return log_error(folder,
                         "cannot keep debug files in %s/" OWN_FOLDER ": %m; give debuginfod-cache "
                         "a writable folder",
                         path);
    struct stat status;
    if (fstat(folder, &status) < 0 || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH))
        return log_error(-EPERM,
                         "other users can write to %s/" OWN_FOLDER "; remove it, or give "
                         "debuginfod-cache another folder",
                         path);
    *ret = (struct debug_cache){steal_fd(&folder), settings->cache_bytes,
                                XXH3_64bits(settings->url, strlen(settings->url))};
    return 0;
}

static char *miss_name(const struct debug_cache *cache, const char *build_id)
{
    return format_text("%s-%016" PRIx64 MISS_ENDING, build_id, cache->server);
}

static bool is_recent(const struct stat *miss)
{
    return clock_read(CLOCK_REALTIME) - clock_time_of(miss->st_mtim) < MISS_REMEMBERED;
}

int debug_cache_find(const struct debug_cache *cache, const char *build_id)
{
    AUTO_FREE char *name = format_text(DEBUG_NAME, build_id);
    int fd = openat(cache->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0) {
        (void)futimens(fd, nullptr);
        return fd;
    }
    AUTO_FREE char *miss = miss_name(cache, build_id);
    struct stat status;
    return fstatat(cache->folder, miss, &status, 0) == 0 && is_recent(&status) ? -ENOENT : -ENODATA;
}

int debug_cache_draft(const struct debug_cache *cache)
{
    return or_errno(openat(cache->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
}

static int newest_first(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)b)->used_at, ((const struct entry *)a)->used_at);
}

static void trim(const struct debug_cache *cache)
{
    AUTO_FREE char *pattern =
        format_text("/proc/self/fd/%d/*{.debug," MISS_ENDING "}", cache->folder);
    CLEANUP(globfree) glob_t found = {};
    (void)glob(pattern, GLOB_BRACE | GLOB_NOSORT, nullptr, &found);
    AUTO_FREE struct entry *entries = allocate(found.gl_pathc * sizeof(*entries));
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        struct stat status;
        if (lstat(path, &status) < 0)
            continue;
        if (text_ends_with(path, MISS_ENDING) && !is_recent(&status))
            (void)unlink(path);
        else
            entries[count++] = (struct entry){path, clock_time_of(status.st_mtim),
                                              GREATER((u64)status.st_size, ENTRY_BYTES_MIN)};
    }
    qsort(entries, count, sizeof(*entries), newest_first);
    u64 bytes = 0;
    for (size_t i = 0; i < count; i++)
        if ((bytes += entries[i].bytes) > cache->bytes_max)
            (void)unlink(entries[i].path);
}

static int note_miss(const struct debug_cache *cache, const char *build_id)
{
    AUTO_FREE char *name = miss_name(cache, build_id);
    AUTO_FD int fd =
        openat(cache->folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return LESSER(or_errno(fd), 0);
}

static int name_draft(const struct debug_cache *cache, const char *build_id, int draft)
{
    AUTO_FREE char *link = format_text("/proc/self/fd/%d", draft);
    AUTO_FREE char *name = format_text(DEBUG_NAME, build_id);
    int r = or_errno(fsync(draft));
    if (r == 0)
        r = or_errno(linkat(AT_FDCWD, link, cache->folder, name, AT_SYMLINK_FOLLOW));
    /* Another stackweave may share the folder. */
    return r == -EEXIST ? 0 : r;
}

int debug_cache_keep(const struct debug_cache *cache, const char *build_id, int draft)
{
    int r = draft < 0 ? note_miss(cache, build_id) : name_draft(cache, build_id, draft);
    trim(cache);
    return r;
}
