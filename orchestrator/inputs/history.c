/*
 * The time is cut into slices, one for each step of the page's timeline, and a slice's windows are
 * added up under one label. A week holds more than a page can, so of a long history only a part of
 * each slice is read, spread evenly over it, and weighted to stand for the rest.
 *
 * A window's waits, if the agent took any, are in a second file, named a millisecond later.
 */
#include "orchestrator/inputs/history.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "orchestrator/inputs/file.h"
#include "orchestrator/profile/combine.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/upload/spool.h"

#define SLICES_MAX 240
#define SLICES_MIN 12
/* Of gzipped windows. The page is then at most about as large. */
#define READ_BYTES_MAX (12 * MIB)

struct history {
    const struct history_query *query;
    char *folder;
    ARRAY(struct spooled) windows; /* those in the range, oldest first */
    u64 bytes;
    size_t outside; /* of the range */
    double part;    /* of the windows, that is read */
    size_t read;
    struct profile_sum sum;
};

static void history_done(struct history *history)
{
    free(history->folder);
    ARRAY_FREE(history->windows);
    profile_sum_done(&history->sum);
}

static void note_file(struct history *history, u64 start, u64 bytes)
{
    size_t count = history->windows.count;
    struct spooled *last = count ? &history->windows.items[count - 1] : nullptr;
    if (last && start == last->start + 1) {
        if (!history->query->off_cpu)
            return;
        history->bytes -= last->bytes;
        history->windows.count--;
    }
    ARRAY_PUSH(history->windows, (struct spooled){.start = start, .bytes = bytes});
    history->bytes += bytes;
}

static int list_windows(struct history *history)
{
    const struct history_query *query = history->query;
    struct dirent **entries;
    int count = or_errno(scandir(history->folder, &entries, nullptr, alphasort));
    if (count < 0)
        return log_error(count, "cannot read %s: %m; an agent's history needs root",
                         history->folder);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path = format_text("%s/%s", history->folder, entry->d_name);
        u64 start;
        struct stat file;
        if (!window_name_parse(entry->d_name, &start))
            continue;
        if (start < query->since / MILLISECOND ||
            (query->until && start >= query->until / MILLISECOND)) {
            history->outside++;
        } else if (stat(path, &file) == 0 && S_ISREG(file.st_mode)) {
            note_file(history, start, (u64)file.st_size);
        }
    }
    free((void *)entries);
    if (history->windows.count > 0)
        return 0;
    if (history->outside > 0)
        return log_error(
            -ENOENT, "none of the %zu windows in %s started in that time; widen --since or --until",
            history->outside, history->folder);
    return log_error(-ENOENT, "%s holds no windows; give an agent's state-dir, or the files in it",
                     history->folder);
}

/* Returns how many windows were read. One of the other sort counts as empty. */
static int add_window(const struct history *history, const struct spooled *window,
                      struct profile_sum *slice, u64 *length)
{
    AUTO_FREE char *path =
        format_text("%s/%s", history->folder, window_name_of(window->start).text);
    /* The agent may have trimmed it since. */
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;
    AUTO(profile) *profile = nullptr;
    int r = input_read_file(path, &profile);
    if (r < 0)
        return r;
    if (profile_is_off_cpu(profile) == history->query->off_cpu)
        (void)profile_sum_add(slice, profile, (struct label){}, 1);
    *length = profile->times.duration;
    return 1;
}

static int refuse_weight(const struct history *history)
{
    return log_error(-EBADMSG, "the times in %s add up to over a century; give a later --since",
                     history->folder);
}

static int add_slice(struct history *history, const struct spooled *windows, size_t count)
{
    size_t wanted = GREATER((size_t)((double)count * history->part + 0.5), 1), read = 0;
    CLEANUP(profile_sum_done) struct profile_sum slice = {};
    u64 length = 0;
    for (size_t i = 0; i < wanted; i++) {
        /* Not at a fixed step, which a job that runs every minute could fall in with. */
        size_t first = i * count / wanted, choices = (i + 1) * count / wanted - first;
        size_t pick = first + (hash_mix(0, windows[first].start) >> 32) % choices;
        int r = add_window(history, &windows[pick], &slice, &length);
        if (r < 0)
            return r;
        read += (size_t)r;
    }
    history->read += read;
    if (profile_sum_is_too_heavy(&slice))
        return refuse_weight(history);
    if (!slice.profile)
        return 0;
    struct profile_times *times = &slice.profile->times;
    times->start = windows[0].start * MILLISECOND;
    times->duration = (windows[count - 1].start - windows[0].start) * MILLISECOND + length;
    AUTO_FREE char *span = format_text("%" PRIu64 "+%" PRIu64, windows[0].start,
                                       GREATER(times->duration / MILLISECOND, 1));
    (void)profile_sum_add(&history->sum, slice.profile, (struct label){WINDOW_LABEL, span},
                          wanted < count ? (double)count / (double)read : 1);
    return profile_sum_is_too_heavy(&history->sum) ? refuse_weight(history) : 0;
}

static int add_slices(struct history *history)
{
    const struct spooled *windows = history->windows.items;
    size_t count = history->windows.count;
    size_t affordable = (size_t)((double)count * history->part);
    size_t slices = LESSER(GREATER(affordable, SLICES_MIN), SLICES_MAX);
    u64 length = count <= slices ? 1 : (windows[count - 1].start - windows[0].start) / slices + 1;
    int r = 0;
    for (size_t first = 0, end = 0; r == 0 && first < count; first = end) {
        u64 slice = (windows[first].start - windows[0].start) / length;
        while (end < count && (windows[end].start - windows[0].start) / length == slice)
            end++;
        r = add_slice(history, windows + first, end - first);
    }
    return r;
}

int history_read(const char *folder, const struct history_query *query, struct profile **ret)
{
    CLEANUP(history_done)
    struct history history = {.query = query, .folder = format_text("%s/" HISTORY_FOLDER, folder)};
    if (access(history.folder, F_OK) < 0) {
        free(history.folder);
        history.folder = duplicate_text(folder);
    }
    int r = list_windows(&history);
    if (r < 0)
        return r;
    bool too_long = !query->every_window && history.bytes > READ_BYTES_MAX;
    history.part = too_long ? (double)READ_BYTES_MAX / (double)history.bytes : 1;
    r = add_slices(&history);
    if (r < 0)
        return r;
    if (!history.sum.profile)
        return log_error(-ENOENT, "%s holds no %s", folder,
                         query->off_cpu ? "waits from that time; set off-cpu = on for the agent"
                                        : "CPU time from that time; try --off-cpu");

    if (too_long && history.read < history.windows.count) {
        AUTO_FREE char *note = format_text("Estimated from %zu of %zu windows, spread evenly. To "
                                           "read them all, give a shorter time or --every-window.",
                                           history.read, history.windows.count);
        profile_add_fact(history.sum.profile, ESTIMATE_FACT, note);
    }
    *ret = STEAL(history.sum.profile);
    return 0;
}
