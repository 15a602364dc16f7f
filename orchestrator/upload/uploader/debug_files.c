/* Asks a debuginfod server for the debug file of one build. */
#include "native/base/clock.h"
#include "orchestrator/upload/uploader/backend.h"
#include "orchestrator/upload/uploader/session.h"

#define DOWNLOAD_TIME_MAX (3600 * SECOND)
#define PROGRESS_INTERVAL (5 * SECOND)
#define STATUS_OK 200
#define STATUS_NOT_FOUND 404

struct saving {
    const struct channel *channel;
    int fd;
    u64 room;
    u64 reported_at;
    int error;
};

static size_t save(char *bytes, UNUSED size_t one, size_t size, void *context)
{
    struct saving *saving = context;
    saving->error = size > saving->room ? -EFBIG : 0;
    for (size_t done = 0; done < size && !saving->error;) {
        int r = or_errno(write(saving->fd, bytes + done, size - done));
        saving->error = LESSER(r, 0);
        done += (size_t)r;
    }
    if (saving->error)
        return 0;
    saving->room -= size;
    if (clock_now() < saving->reported_at + PROGRESS_INTERVAL)
        return size;
    saving->reported_at = clock_now();
    return report_send(saving->channel, &(struct report){.kind = REPORT_PROGRESS}) < 0 ? 0 : size;
}

static char *download(struct session *session, const struct task *task, int fd,
                      struct report_numbers *outcome)
{
    struct saving saving = {&session->channel, fd, task->numbers.bytes_max, clock_now(), 0};
    struct http_reply reply = http_download(session->http, save, &saving);
    bool is_found = reply.status == STATUS_OK;
    outcome->refused = reply.status == STATUS_NOT_FOUND;
    if (outcome->refused || (is_found && (reply.complete || fd < 0)))
        return nullptr;
    if (is_found && saving.error == -EFBIG) {
        outcome->refused = true;
        return format_text("that of build %s is over a quarter of the cache's size; raise "
                           "debuginfod-cache-size",
                           task->detail);
    }
    if (is_found && saving.error)
        return format_text("%s; give debuginfod-cache a disk with room", strerror(-saving.error));
    outcome->try_again = !reply.status || is_found || backend_is_passing_fault(reply.status);
    outcome->suspect = outcome->try_again && reply.status;
    outcome->retry_after = reply.retry_after;
    return http_problem(session->http, &reply, nullptr);
}

void fetch_debug_file(struct session *session, const struct task *task,
                      const struct task_files *files)
{
    int fd = files->fds[TASK_SUBJECT];
    AUTO_FREE char *path = format_text("/buildid/%s/debuginfo", task->detail);
    struct http_target target = {&task->server, files, "debuginfod", path,
                                 .time_max = fd < 0 ? 0 : DOWNLOAD_TIME_MAX};
    struct report report = {};
    AUTO_FREE char *problem = http_aim(session->http, &target);
    if (!problem)
        problem = download(session, task, fd, &report.numbers);
    report.problem = problem;
    (void)report_send(&session->channel, &report);
}
