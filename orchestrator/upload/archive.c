/*
 * A window is written once, as a draft. The draft is linked into each queue and then renamed into
 * the history, so a crash leaves no part of a file, and none in the history that was not queued.
 */
#include "orchestrator/upload/archive.h"

#include <dirent.h>
#include <fcntl.h>

#include "native/base/hash.h"
#include "native/base/log.h"
#include "orchestrator/profile/gzip.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/upload/disk.h"

/* The number is the version of the queues' layout. Their files have a version of their own. */
#define QUEUES_FOLDER "queue-v1"
/* How many windows may wait in memory for a stalled disk. */
#define UNSAVED_MAX 8

struct queueing {
    struct destination *destination; /* a worker reads only its name */
    int folder;
    int result;
};

struct saving {
    struct job job;
    struct archive *archive;
    struct profile *profile;
    void (*on_window)(const struct profile *profile);
    ARRAY(struct queueing) queueings;
    struct buffer bytes;
    u64 start;
    int result;
    bool made_room;
};

static struct destination *destination_named(struct archive *archive, const char *name)
{
    struct destination *destination;
    LL_FOREACH(archive->destinations, destination)
        if (strcmp(destination->name, name) == 0)
            return destination;
    destination = destination_new(name);
    if (destination)
        LL_APPEND(archive->destinations, destination);
    return destination;
}

static int load_queues(struct archive *archive)
{
    DIR *listing = fdopendir(fcntl(archive->queues, F_DUPFD_CLOEXEC, 0));
    if (!listing)
        return or_errno(-1);
    int r = 0;
    for (const struct dirent *entry; r == 0 && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.')
            continue;
        struct destination *destination = destination_named(archive, entry->d_name);
        r = destination ? destination_load(destination, archive->queues) : -EMFILE;
        r = r == -ENOTDIR ? 0 : r;
    }
    (void)closedir(listing);
    return r;
}

int archive_open(struct archive *archive, int state_folder)
{
    *archive = (struct archive){
        .queues = disk_open_folder(state_folder, QUEUES_FOLDER),
        .history.folder = -1,
    };
    int r = archive->queues < 0 ? archive->queues : load_queues(archive);
    if (r == 0)
        r = spool_open(&archive->history, state_folder, HISTORY_FOLDER);
    if (r < 0)
        return log_error(r, "cannot open " HISTORY_FOLDER " and " QUEUES_FOLDER
                            " in the state folder: %m; give state-dir a writable folder");
    return 0;
}

void archive_done(struct archive *archive)
{
    struct destination *destination, *next;
    LL_FOREACH_SAFE(archive->destinations, destination, next)
        destination_free(destination);
    spool_done(&archive->history);
    close_fd(&archive->queues);
}

static void trim(struct archive *archive)
{
    (void)spool_trim(&archive->history, archive->bytes_max, archive->age_max, 0);
    struct destination *destination;
    LL_FOREACH(archive->destinations, destination)
        if (!destination->task.server.url)
            (void)spool_trim(&destination->queue, UINT64_MAX, archive->age_max, 0);
}

void archive_configure(struct archive *archive, const struct delivery_settings *settings,
                       u64 agent_start)
{
    archive->bytes_max = settings->history_bytes;
    archive->age_max = settings->history_age;
    archive->on_window = settings->on_window;
    for (size_t i = 0; i < settings->destination_count; i++)
        (void)destination_named(archive, settings->destinations[i].name);

    struct destination *destination;
    LL_FOREACH(archive->destinations, destination) {
        const struct destination_settings *own = nullptr;
        for (size_t i = 0; i < settings->destination_count; i++)
            if (strcmp(settings->destinations[i].name, destination->name) == 0)
                own = &settings->destinations[i];
        destination_configure(destination, settings, own, agent_start);
    }
    trim(archive);
}

static int link_into_queue(const struct archive *archive, struct queueing *queueing,
                           const char *name)
{
    queueing->folder = disk_open_folder(archive->queues, queueing->destination->name);
    if (queueing->folder < 0)
        return queueing->folder;
    if (linkat(archive->history.folder, DRAFT_NAME, queueing->folder, name, 0) < 0)
        return or_errno(-1);
    (void)fsync(queueing->folder);
    return 0;
}

/* A clock that was set back may give a start twice. A queue may outlast the history. */
static bool is_taken(const struct saving *saving)
{
    struct window_name name = window_name_of(saving->start);
    ARRAY_FOREACH(queueing, saving->queueings) {
        AUTO_FREE char *path = format_text("%s/%s", queueing->destination->name, name.text);
        if (faccessat(saving->archive->queues, path, F_OK, 0) == 0)
            return true;
    }
    return faccessat(saving->archive->history.folder, name.text, F_OK, 0) == 0;
}

static void save(struct job *job)
{
    struct saving *saving = CONTAINER_OF(job, struct saving, job);
    int history = saving->archive->history.folder;
    if (saving->profile) {
        if (saving->on_window && !profile_is_off_cpu(saving->profile))
            saving->on_window(saving->profile);
        pprof_encode(saving->profile, PPROF_COUNT_AND_TIME, &saving->bytes);
        profile_free(STEAL(saving->profile));
        gzip_buffer(&saving->bytes);
    }
    saving->result = disk_write_draft(history, saving->bytes.items, saving->bytes.count);
    if (saving->result < 0)
        return;

    while (is_taken(saving))
        saving->start++;
    struct window_name name = window_name_of(saving->start);
    ARRAY_FOREACH(queueing, saving->queueings)
        queueing->result = link_into_queue(saving->archive, queueing, name.text);
    saving->result = or_errno(renameat(history, DRAFT_NAME, history, name.text));
    (void)fsync(history);
}

/* Logs only the first of a run of equal failures. */
static void note_failure(struct archive *archive, int error)
{
    if (error < 0 && error != archive->last_failure)
        log_failure(error, "cannot save or queue a window in the state folder: %m; check that its "
                           "disk works, has room and allows hard links");
    archive->last_failure = error;
}

/* On a disk smaller than the history may grow, the oldest windows give way to the newest. */
static bool make_room(struct saving *saving)
{
    struct spool *history = &saving->archive->history;
    if (saving->made_room || (saving->result != -ENOSPC && saving->result != -EDQUOT))
        return false;
    saving->made_room = true;
    u64 wanted = LESSER(saving->bytes.count, history->bytes);
    size_t removed = spool_trim(history, history->bytes - wanted, UINT64_MAX, 0);

    /* A file that a queue has a link to is still on the disk. */
    struct destination *destination;
    LL_FOREACH(saving->archive->destinations, destination) {
        struct spool *queue = &destination->queue;
        for (size_t i = 0; i < removed && queue->windows.count > 0 &&
                           !spool_find(history, queue->windows.items[0].start);
             i++) {
            spool_remove(queue, queue->windows.items);
            destination->windows[UPLOAD_DROPPED]++;
        }
    }
    return removed > 0;
}

static void on_saved(struct job *job)
{
    struct saving *saving = CONTAINER_OF(job, struct saving, job);
    struct archive *archive = saving->archive;
    if (make_room(saving)) {
        disk_submit(job);
        return;
    }
    archive->unsaved--;
    archive->saved += saving->result == 0;
    archive->lost += saving->result < 0;
    if (saving->result == 0)
        spool_add(&archive->history, saving->start, saving->bytes.count);

    int failure = saving->result;
    ARRAY_FOREACH(queueing, saving->queueings) {
        struct destination *destination = queueing->destination;
        if (destination->queue.folder < 0)
            destination->queue.folder = steal_fd(&queueing->folder);
        close_fd(&queueing->folder);
        if (queueing->result == 0)
            destination_add(destination, saving->start, saving->bytes.count);
        else
            destination->windows[UPLOAD_DROPPED]++;
        failure = failure ? failure : queueing->result;
    }
    ARRAY_FREE(saving->queueings);
    buffer_done(&saving->bytes);
    free(saving);
    note_failure(archive, failure);
    trim(archive);
}

void archive_add(struct archive *archive, struct profile *profile)
{
    if (archive->unsaved == UNSAVED_MAX) {
        archive->lost++;
        note_failure(archive, -ETIMEDOUT);
        profile_free(profile);
        return;
    }
    struct saving *saving = NEW(struct saving);
    saving->job = (struct job){.run = save, .done = on_saved};
    saving->archive = archive;
    saving->profile = profile;
    saving->on_window = archive->on_window;
    saving->start = profile->times.start / MILLISECOND;
    struct destination *destination;
    LL_FOREACH(archive->destinations, destination)
        if (destination->task.server.url && !profile_is_off_cpu(profile))
            ARRAY_PUSH(saving->queueings, (struct queueing){destination, -1, -ECANCELED});
    archive->unsaved++;
    disk_submit(&saving->job);
}
