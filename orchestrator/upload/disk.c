#include "orchestrator/upload/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "native/base/cleanup.h"
#include "native/base/hash.h"
#include "native/base/log.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

struct change {
    struct job job;
    int folder;
    char *name;
    char *text; /* NULL removes the file */
    int result;
};

static struct job *waiting;
static struct job *running;

static bool is_empty(int folder)
{
    struct dirent **entries = nullptr;
    int count = scandirat(folder, ".", &entries, nullptr, nullptr);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    return count == 2;
}

/* Makes the last folder if need be. -EMLINK is for a link that another user has put on the way. */
static int open_own_way(const char *path)
{
    AUTO_FD int place = or_errno(open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC));
    AUTO_FREE char *names = duplicate_text(path);
    char *rest;
    for (const char *name = strtok_r(names, "/", &rest), *next; name && place >= 0; name = next) {
        next = strtok_r(nullptr, "/", &rest);
        AUTO_FD int folder = steal_fd(&place);
        if (!next && mkdirat(folder, name, S_IRWXU) < 0 && errno != EEXIST)
            return or_errno(-1);
        struct stat link;
        if (fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) < 0)
            return or_errno(-1);
        if (S_ISLNK(link.st_mode) && link.st_uid != 0 && link.st_uid != geteuid())
            return -EMLINK;
        int follow = S_ISLNK(link.st_mode) ? 0 : O_NOFOLLOW;
        place = or_errno(openat(folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | follow));
    }
    return place < 0 ? place : or_errno(openat(place, ".", FOLDER_FLAGS));
}

int disk_open_state_folder(const char *path)
{
    struct stat folder;
    AUTO_FD int fd = open_own_way(path);
    if (fd == -EMLINK)
        return log_error(-EPERM,
                         "another user's symbolic link leads to the state folder %s; give "
                         "state-dir the folder's real path",
                         path);
    if (fd < 0 || fstat(fd, &folder) < 0)
        return log_error(fd < 0 ? fd : or_errno(-1),
                         "cannot open the state folder %s: %m; give state-dir a place in a "
                         "writable folder",
                         path);
    if (folder.st_uid != geteuid())
        return log_error(-EPERM, "the state folder %s belongs to user %u; give it to user %u", path,
                         folder.st_uid, geteuid());
    /* A folder that holds other things is not ours to close. */
    bool made_private = !(folder.st_mode & S_ISVTX) && is_empty(fd) && fchmod(fd, S_IRWXU) == 0;
    if (!made_private && folder.st_mode & (S_IWGRP | S_IWOTH))
        return log_error(-EPERM,
                         "other users can write to the state folder %s; give state-dir a folder "
                         "of its own, with mode 700",
                         path);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return steal_fd(&fd);
    if (errno == EWOULDBLOCK)
        return log_error(-EBUSY,
                         "another agent is using the state folder %s; stop it, or give this one "
                         "another state-dir",
                         path);
    return log_error(or_errno(-1), "cannot lock the state folder %s: %m; put it on a local disk",
                     path);
}

int disk_open_folder(int parent, const char *name)
{
    if (mkdirat(parent, name, S_IRWXU) == 0)
        (void)fsync(parent);
    else if (errno != EEXIST)
        return or_errno(-1);
    return or_errno(openat(parent, name, FOLDER_FLAGS | O_NOFOLLOW));
}

char *disk_read(int folder, const char *name, size_t size_max)
{
    AUTO_FD int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *text = allocate(size_max + 1);
    return fd >= 0 && read(fd, text, size_max) >= 0 ? STEAL(text) : nullptr;
}

int disk_write_draft(int folder, const void *bytes, size_t size)
{
    /* One that a crash left may have other names by now. */
    (void)unlinkat(folder, DRAFT_NAME, 0);
    AUTO_FD int fd =
        or_errno(openat(folder, DRAFT_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    int r = fd;
    for (size_t done = 0; r >= 0 && done < size; done += (size_t)r)
        r = or_errno(write(fd, (const u8 *)bytes + done, size - done));
    if (r >= 0)
        r = or_errno(fsync(fd));
    if (r < 0)
        (void)unlinkat(folder, DRAFT_NAME, 0);
    return r;
}

static void run_next(UNUSED struct job *runner)
{
    running->run(running);
}

static void start_next(void);

static void on_done(UNUSED struct job *runner)
{
    running->done(running);
    running = nullptr;
    start_next();
}

static void start_next(void)
{
    static struct job runner = {.run = run_next, .done = on_done};
    if (running || !waiting)
        return;
    running = waiting;
    DL_DELETE(waiting, running);
    workers_submit(&runner);
}

void disk_submit(struct job *job)
{
    DL_APPEND(waiting, job);
    start_next();
}

bool disk_is_idle(void)
{
    return !running;
}

static void make_change(struct job *job)
{
    struct change *change = CONTAINER_OF(job, struct change, job);
    int folder = change->folder;
    if (!change->text)
        change->result = or_errno(unlinkat(folder, change->name, 0));
    else if ((change->result = disk_write_draft(folder, change->text, strlen(change->text))) == 0)
        change->result = or_errno(renameat(folder, DRAFT_NAME, folder, change->name));
}

static void on_changed(struct job *job)
{
    static int last_result;
    AUTO_FREE struct change *change = CONTAINER_OF(job, struct change, job);
    if (change->result < 0 && change->result != -ENOENT && change->result != last_result)
        log_failure(change->result, "cannot %s %s in the state folder: %m; check its disk",
                    change->text ? "write" : "remove", change->name);
    last_result = change->result;
    free(change->name);
    free(change->text);
}

void disk_replace(int folder, const char *name, const char *text)
{
    struct change *change = NEW(struct change);
    *change = (struct change){
        .job = {.run = make_change, .done = on_changed},
        .folder = folder,
        .name = duplicate_text(name),
        .text = text ? duplicate_text(text) : nullptr,
    };
    disk_submit(&change->job);
}

void disk_remove(int folder, const char *name)
{
    disk_replace(folder, name, nullptr);
}
