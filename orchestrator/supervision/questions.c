#include "orchestrator/supervision/questions.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/statfs.h>

#include "native/base/clock.h"
#include "native/symbols.h"
#include "orchestrator/debuginfod/debuginfod.h"
#include "orchestrator/processes/binary.h"
#include "orchestrator/processes/closing.h"
#include "orchestrator/processes/safe_open.h"
#include "orchestrator/supervision/file_servers.h"
#include "orchestrator/supervision/worker.h"

struct question {
    struct job job;
    const struct channel *channel;
    struct question **pending; /* NULL once abandoned */
    struct binary *binary;
    int root;
    char *path;
    u64 asked_at;
    int result;
    struct file_identity debug_file;
};

/* Only ELF files, so that a helper cannot ask for secrets. */
static void open_debug_file(struct job *job)
{
    struct question *question = CONTAINER_OF(job, struct question, job);
    AUTO_FD int fd = safe_open_in_root(question->root, question->path);
    char magic[SELFMAG];
    if (fd >= 0 &&
        (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0 ||
         file_identify(fd, &question->debug_file) < 0))
        question->result = -ENOEXEC;
    else
        question->result = steal_fd(&fd);
}

static void question_free(struct question *question)
{
    binary_release(question->binary);
    free(question->path);
    free(question);
}
DEFINE_AUTO(question)

/* Whether the helper is still to be answered, which the caller then does. */
static bool take_turn(struct question *question)
{
    bool is_awaited = question->pending != nullptr;
    if (is_awaited)
        question_abandon(question->pending);
    return is_awaited;
}

static void send_time_out(struct job *job)
{
    struct question *question = CONTAINER_OF(job, struct question, job);
    if (take_turn(question))
        (void)channel_send(question->channel, MESSAGE_RESULT, -ETIMEDOUT, nullptr, -1);
}

static void send_debug_file(struct job *job)
{
    AUTO(question) *question = CONTAINER_OF(job, struct question, job);
    int fd = question->result;
    if (question->debug_file.inode && !file_servers_allow(&question->debug_file))
        send_time_out(job);
    else if (take_turn(question))
        (void)channel_send(question->channel, MESSAGE_RESULT, LESSER(fd, 0), nullptr, fd);
    close_on_worker(&fd);
}

static void look_in_cache(struct job *job)
{
    struct question *question = CONTAINER_OF(job, struct question, job);
    /* A server would unpack a whole kernel for the vDSO's few functions. */
    bool is_vdso = strcmp(question->binary->path, MODULE_VDSO) == 0;
    question->result = is_vdso ? -ENOENT : debuginfod_find(question->path);
}

static void send_or_fetch(struct job *job)
{
    struct question *question = CONTAINER_OF(job, struct question, job);
    if (question->pending && question->result == -ENODATA)
        question->binary->wanted_download = debuginfod_fetch(question->path, question->asked_at);
    send_debug_file(job);
}

static int answer_with_binary(const struct channel *channel, const struct binary *binary)
{
    CLEANUP(buffer_done) struct buffer body = {};
    PART_PUT(&body, binary->identity.version);
    part_put_text(&body, binary->path);
    return channel_send(channel, MESSAGE_RESULT, 0, &body, binary->fd);
}

/* One helper serves all tenants, so it gets no file whose server does not answer. */
static void try_server(struct job *job)
{
    struct question *question = CONTAINER_OF(job, struct question, job);
    question->result = safe_approach(question->binary->fd);
    if (question->result < 0)
        return;
    /* No cache answers for these two. */
    AUTO_FD int copy = fcntl(question->binary->fd, F_DUPFD_CLOEXEC, 0);
    (void)fstatfs(copy, &(struct statfs){});
}

static void send_binary(struct job *job)
{
    AUTO(question) *question = CONTAINER_OF(job, struct question, job);
    if (question->result == -ETIMEDOUT || !file_servers_allow(&question->binary->identity))
        send_time_out(job);
    else if (take_turn(question))
        (void)answer_with_binary(question->channel, question->binary);
}

int question_answer(const struct channel *channel, struct message *message,
                    struct question **pending)
{
    u32 id, root = ROOT_TARGET;
    PART_TAKE(message, id);
    struct binary *binary = binary_by_id(id);
    if (!binary)
        return channel_send(channel, MESSAGE_RESULT, -ENOENT, nullptr, -1);
    if (message->type == QUESTION_MODULE && !file_has_server(&binary->identity))
        return answer_with_binary(channel, binary);

    struct job job = {.run = try_server, .done = send_binary, .give_up = send_time_out};
    const char *path = "";
    if (message->type != QUESTION_MODULE) {
        PART_TAKE(message, root);
        path = part_take_text(message);
        if (message->type != QUESTION_DEBUG_FILE || !path)
            return -EBADMSG;
        job.run = root == ROOT_SERVER ? look_in_cache : open_debug_file;
        job.done = root == ROOT_SERVER ? send_or_fetch : send_debug_file;
    }
    *pending = NEW(struct question);
    **pending = (struct question){
        .job = job,
        .channel = channel,
        .pending = pending,
        .binary = binary_hold(binary),
        .root = root == ROOT_HOST ? AT_FDCWD : binary->root->fd,
        .path = duplicate_text(path),
        .asked_at = clock_now(),
    };
    workers_submit(&(*pending)->job);
    return 0;
}

void question_abandon(struct question **pending)
{
    if (*pending)
        STEAL(*pending)->pending = nullptr;
}
