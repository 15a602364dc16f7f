#include "orchestrator/upload/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "orchestrator/upload/disk.h"

#define TIME_FORMAT "%Y%m%dT%H%M%S."
#define BLOCK_SIZE (4 * KIB)

struct window_name window_name_of(u64 start)
{
    struct window_name name = {""};
    struct tm time;
    (void)gmtime_r(&(time_t){(time_t)(start / 1000)}, &time);
    size_t length = strftime(name.text, sizeof(name.text), TIME_FORMAT, &time);
    (void)snprintf(name.text + length, sizeof(name.text) - length, "%03luZ.pb.gz", start % 1000);
    return name;
}

bool window_name_parse(const char *name, u64 *ret)
{
    struct tm time = {};
    const char *rest = strptime(name, TIME_FORMAT, &time);
    if (!rest)
        return false;
    *ret = (u64)timegm(&time) * 1000 + strtoul(rest, nullptr, 10);
    return strcmp(name, window_name_of(*ret).text) == 0;
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(((const struct spooled *)left)->start, ((const struct spooled *)right)->start);
}

static s64 milliseconds_since_boot(void)
{
    return (s64)(clock_read(CLOCK_BOOTTIME) / MILLISECOND);
}

static void append(struct spool *spool, u64 start, u64 size, s64 dated)
{
    u64 bytes = (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
    ARRAY_PUSH(spool->windows, (struct spooled){.start = start, .bytes = bytes, .dated = dated});
    spool->bytes += bytes;
}

static void sort(struct spool *spool)
{
    if (spool->windows.count > 1)
        qsort(spool->windows.items, spool->windows.count, sizeof(struct spooled), by_start);
}

int spool_open(struct spool *spool, int parent, const char *name)
{
    *spool = (struct spool){.folder = disk_open_folder(parent, name)};
    if (spool->folder < 0)
        return spool->folder;
    DIR *listing = fdopendir(fcntl(spool->folder, F_DUPFD_CLOEXEC, 0));
    if (!listing)
        return or_errno(-1);
    u64 today = clock_read(CLOCK_REALTIME) / MILLISECOND;
    s64 now = milliseconds_since_boot();
    for (const struct dirent *entry; (entry = readdir(listing));) {
        u64 start;
        struct stat file;
        if (window_name_parse(entry->d_name, &start) &&
            fstatat(spool->folder, entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(file.st_mode))
            append(spool, start, (u64)file.st_size, now - (s64)(today - LESSER(start, today)));
    }
    (void)closedir(listing);
    sort(spool);
    return 0;
}

void spool_done(struct spool *spool)
{
    close_fd(&spool->folder);
    ARRAY_FREE(spool->windows);
}

void spool_add(struct spool *spool, u64 start, u64 size)
{
    append(spool, start, size, milliseconds_since_boot());
}

struct spooled *spool_find(const struct spool *spool, u64 start)
{
    ARRAY_FOREACH(window, spool->windows)
        if (window->start == start)
            return window;
    return nullptr;
}

static void remove_file(struct spool *spool, const struct spooled *window)
{
    disk_remove(spool->folder, window_name_of(window->start).text);
    spool->bytes -= window->bytes;
}

static void forget(struct spool *spool, struct spooled *first, size_t count)
{
    spool->windows.count -= count;
    size_t later = spool->windows.count - (size_t)(first - spool->windows.items);
    memmove(first, first + count, later * sizeof(*first));
}

void spool_remove(struct spool *spool, struct spooled *window)
{
    remove_file(spool, window);
    forget(spool, window, 1);
}

size_t spool_trim(struct spool *spool, u64 bytes_max, u64 age_max, size_t kept)
{
    s64 earliest = milliseconds_since_boot() - (s64)(age_max / MILLISECOND);
    struct spooled *windows = spool->windows.items;
    size_t count = 0;
    while (count + kept < spool->windows.count &&
           (spool->bytes > bytes_max || windows[count].dated < earliest))
        remove_file(spool, &windows[count++]);
    if (count > 0)
        forget(spool, windows, count);
    return count;
}
