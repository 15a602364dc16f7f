#include "orchestrator/upload/lane.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "native/base/log.h"
#include "orchestrator/supervision/worker.h"
#include "orchestrator/upload/settings.h"

#define FIRST_BACKOFF SECOND
#define BACKOFF_MAX (60 * SECOND)
#define RETRY_AFTER_MAX (3600 * SECOND)

struct opening {
    struct job job;
    struct lane *lane; /* NULL once it has stopped */
    struct task task;
    struct task_files files;
    char *subject_name;
    char *problem;
    bool subject_is_gone;
};

static void rest(struct lane *lane)
{
    lane->state = LANE_RESTING;
    (void)loop_set_alarm(&lane->timer, 0);
}

static void conclude(struct lane *lane, const struct report *report)
{
    rest(lane);
    lane->hooks->on_report(lane, report);
}

static void lose_uploader(struct lane *lane)
{
    connection_abandon(&lane->connection);
    if (lane->state == LANE_RUNNING && !lane->opening)
        conclude(lane, &(struct report){.numbers = {.try_again = true, .suspect = true},
                                        .problem = UPLOADER_LOST "; it is restarted"});
}

static void on_timer(struct watch *watch)
{
    struct lane *lane = CONTAINER_OF(watch, struct lane, timer);
    loop_acknowledge(watch);
    if (lane->state == LANE_RUNNING) {
        lose_uploader(lane);
    } else if (lane->state == LANE_WAITING) {
        lane->state = LANE_RESTING;
        lane->hooks->on_time(lane);
    }
}

static void on_message(struct watch *watch)
{
    struct lane *lane = CONTAINER_OF(watch, struct lane, socket);
    CLEANUP(message_done) struct message storage = {.fd = -1};
    struct report report;
    int r = report_receive(&lane->connection.channel, &storage, &report);
    if (r == -EAGAIN)
        return;
    if (r < 0 || lane->state != LANE_RUNNING || lane->opening) {
        lose_uploader(lane);
    } else if (report.kind == REPORT_FINAL) {
        conclude(lane, &report);
    } else {
        if (report.kind == REPORT_PROGRESS)
            (void)loop_set_alarm(&lane->timer, UPLOADER_SILENCE_MAX);
        lane->hooks->on_report(lane, &report);
    }
}

int lane_init(struct lane *lane, const struct lane_hooks *hooks)
{
    *lane = (struct lane){.hooks = hooks, .timer.ready = on_timer, .socket.ready = on_message};
    int r = loop_watch_timer(&lane->timer, 0);
    return r < 0 ? log_error(r, "cannot create a timer: %m; raise `ulimit -n`") : 0;
}

void lane_stop(struct lane *lane)
{
    if (lane->opening)
        STEAL(lane->opening)->lane = nullptr;
    connection_close(&lane->connection);
    free(STEAL(lane->logged));
    lane->failures = 0;
    rest(lane);
}

void lane_done(struct lane *lane)
{
    if (!lane->hooks)
        return;
    lane_stop(lane);
    close_fd(&lane->timer.fd);
}

void lane_wait(struct lane *lane, u64 duration)
{
    lane->state = LANE_WAITING;
    (void)loop_set_alarm(&lane->timer, GREATER(duration, 1));
}

void lane_back_off(struct lane *lane, u64 asked)
{
    lane_wait(lane, LESSER(asked, RETRY_AFTER_MAX) +
                        backoff_time(++lane->failures, FIRST_BACKOFF, BACKOFF_MAX));
}

void lane_log(struct lane *lane, const char *what, const char *problem)
{
    if (problem && !same_setting(problem, lane->logged))
        log_message(LOG_LEVEL_ERROR, "%s: %s", what, problem);
    free(lane->logged);
    lane->logged = copy_setting(problem);
}

/* Anything else could keep the uploader waiting. */
static int open_regular_file(int folder, const char *path)
{
    struct stat file;
    AUTO_FD int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file) < 0)
        return or_errno(-1);
    return S_ISREG(file.st_mode) ? steal_fd(&fd) : -EBADFD;
}

static void open_files(struct job *job)
{
    struct opening *opening = CONTAINER_OF(job, struct opening, job);
    const struct destination_settings *server = &opening->task.server;
    const char *const paths[TASK_FILE_COUNT] = {opening->subject_name,    server->token_file,
                                                server->password_file,    server->ca_file,
                                                server->certificate_file, server->key_file};
    for (size_t i = 0; i < TASK_FILE_COUNT && !opening->problem; i++) {
        if (!paths[i])
            continue;
        AUTO_FD int folder = opening->files.fds[i];
        int fd = open_regular_file(i == TASK_SUBJECT ? folder : AT_FDCWD, paths[i]);
        opening->files.fds[i] = fd;
        if (fd >= 0)
            continue;
        opening->subject_is_gone = i == TASK_SUBJECT && (fd == -ENOENT || fd == -EBADFD);
        errno = -fd;
        opening->problem = format_text("cannot open %s: %m; it must be a readable, regular file",
                                       task_file_titles[i]);
    }
}

static int send_task(struct lane *lane, const struct opening *opening)
{
    if (!lane->connection.generation) {
        int r = connection_open(&lane->connection);
        if (r < 0)
            return r;
        lane->socket.fd = lane->connection.channel.socket;
        r = loop_watch(&lane->socket, WATCH_READABLE);
        if (r < 0)
            return r;
    }
    if (opening->task.numbers.kind != TASK_LISTEN)
        (void)loop_set_alarm(&lane->timer, UPLOADER_SILENCE_MAX);
    return task_send(&lane->connection.channel, &opening->task, &opening->files);
}

static void on_opened(struct job *job)
{
    AUTO_FREE struct opening *opening = CONTAINER_OF(job, struct opening, job);
    struct lane *lane = opening->lane;
    if (lane) {
        lane->opening = nullptr;
        if (opening->problem)
            conclude(lane, &(struct report){.numbers = {.try_again = !opening->subject_is_gone,
                                                        .damaged = opening->subject_is_gone},
                                            .problem = opening->problem});
        else if (send_task(lane, opening) < 0)
            lose_uploader(lane);
    }
    task_files_done(&opening->files);
    destination_settings_done(&opening->task.server);
    free((char *)opening->task.detail);
    free(opening->subject_name);
    free(opening->problem);
}

void lane_run(struct lane *lane, const struct task *task, struct subject subject)
{
    struct opening *opening = NEW(struct opening);
    *opening = (struct opening){
        .job = {.run = open_files, .done = on_opened},
        .lane = lane,
        .task = {task->numbers, destination_settings_copy(&task->server),
                 copy_setting(task->detail)},
        .files = NO_TASK_FILES,
        .subject_name = copy_setting(subject.name),
    };
    opening->files.fds[TASK_SUBJECT] = fcntl(subject.fd, F_DUPFD_CLOEXEC, 0);
    (void)loop_set_alarm(&lane->timer, 0);
    lane->state = LANE_RUNNING;
    lane->opening = opening;
    workers_submit(&opening->job);
}
