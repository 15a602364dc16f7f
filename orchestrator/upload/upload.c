#include "orchestrator/upload/upload.h"

#include <poll.h>
#include <sys/mman.h>

#include "native/base/log.h"
#include "orchestrator/profile/gzip.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/upload/connection.h"
#include "orchestrator/upload/settings.h"

#define TRIES_MAX 5
#define FIRST_BACKOFF (200 * MILLISECOND)
/* No try of a request starts later than this after its first. */
#define RETRY_TIME (15 * SECOND)

struct upload {
    struct connection connection;
    struct task task;
    u32 failures; /* of the present request */
    u64 deadline;
    bool refused;
};

int upload_check_url(const char *url)
{
    const char *problem = url_problem(url);
    return problem ? log_error(-EINVAL, "cannot upload to that URL: the %s", problem) : 0;
}

static int await_final_report(struct upload *upload, struct message *storage, struct report *ret)
{
    const struct channel *channel = &upload->connection.channel;
    for (;;) {
        struct pollfd socket = {.fd = channel->socket, .events = POLLIN};
        (void)TEMP_FAILURE_RETRY(poll(&socket, 1, UPLOADER_SILENCE_MAX / MILLISECOND));
        message_done(storage);
        int r = report_receive(channel, storage, ret);
        if (r < 0 || ret->kind == REPORT_FINAL)
            return r;
        upload->refused |= ret->numbers.refused;
        upload->task.numbers.samples_done = ret->numbers.samples_done;
        upload->failures = 0;
        upload->deadline = clock_now() + RETRY_TIME;
    }
}

static int send_until_done(struct upload *upload, const struct task_files *files)
{
    for (;;) {
        CLEANUP(message_done) struct message storage = {.fd = -1};
        struct report report;
        if (task_send(&upload->connection.channel, &upload->task, files) < 0 ||
            await_final_report(upload, &storage, &report) < 0)
            return log_error(-EIO, "cannot upload: " UPLOADER_LOST "; check the memory limit");
        if (!report.problem)
            return upload->refused ? log_error(-EREMOTEIO, "the server refused a part of the "
                                                           "profile; see its log")
                                   : 0;

        u64 pause = report.numbers.retry_after +
                    backoff_time(++upload->failures, FIRST_BACKOFF, RETRY_TIME);
        if (!report.numbers.try_again || upload->failures == TRIES_MAX ||
            clock_now() + pause > upload->deadline)
            return log_error(-EREMOTEIO, "cannot upload to %s", report.problem);
        (void)poll(nullptr, 0, (int)(pause / MILLISECOND));
    }
}

int upload_profile(const char *url, const struct profile *profile)
{
    CLEANUP(buffer_done) struct buffer bytes = {};
    pprof_encode(profile, PPROF_TIME_ONLY, &bytes);
    gzip_buffer(&bytes);
    CLEANUP(task_files_done) struct task_files files = NO_TASK_FILES;
    int fd = files.fds[TASK_SUBJECT] = memfd_create("profile", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes.items, bytes.count) != (ssize_t)bytes.count)
        return log_error(or_errno(-1), "cannot hand data to the uploader: %m; free some memory");
    buffer_done(&bytes);

    struct upload upload = {
        .task = {.numbers.kind = TASK_SEND, .server.url = url},
        .deadline = clock_now() + RETRY_TIME,
    };
    int r = connection_open(&upload.connection);
    if (r < 0)
        return log_error(r, "cannot upload without the uploader: %m");
    r = send_until_done(&upload, &files);
    connection_close(&upload.connection);
    return r;
}
