#include "orchestrator/supervision/spawner.h"

#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#include "native/base/cleanup.h"
#include "runtimes/helper/protocol.h"

#define OWN_FD 3
#define EARLY_FDS_MAX 16384

/* A message for each descriptor, then one with none. The answer has the result. */
static struct channel channel = {-1, -1};
static pid_t thread_id;
static struct {
    int (*spawn)(const int *fds, size_t count, void *context);
    void *context;
    size_t count;
} order;

static int serve_one(const struct channel *own)
{
    int fds[SPAWNER_FDS_MAX];
    size_t count = 0;
    int r;
    do {
        CLEANUP(message_done) struct message message = {.fd = -1};
        r = channel_receive(own, &message) ?: message.result;
        if (message.fd >= 0 && count < LENGTH(fds))
            fds[count++] = steal_fd(&message.fd);
    } while (r > 0);
    if (r < 0)
        return r;
    r = count == order.count ? order.spawn(fds, count, order.context) : -EMFILE;
    while (count > 0)
        close_fd(&fds[--count]);
    return channel_send(own, MESSAGE_RESULT, r, nullptr, -1);
}

static void *serve(void *argument)
{
    struct channel own = {*(const int *)argument, -1};
    thread_id = gettid();
    (void)pthread_detach(pthread_self());
    /* Containers forbid the second, and kernels before 5.9 lack the first. */
    if (close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) < 0 && unshare(CLONE_FILES) < 0) {
        (void)channel_send(&own, MESSAGE_RESULT, -errno, nullptr, -1);
        return nullptr;
    }
    own.socket = dup2(own.socket, OWN_FD);
    /* Not closefrom(), which may fall back on the list of the first thread's. */
    if (close_range(OWN_FD + 1, ~0U, 0) < 0)
        for (int fd = OWN_FD + 1; fd < EARLY_FDS_MAX; fd++)
            (void)close(fd);
    int r = channel_send(&own, MESSAGE_RESULT, 0, nullptr, -1);
    /* Children die with the thread that started them, so it stays. */
    while (r == 0)
        r = serve_one(&own);
    return nullptr;
}

static int await_result(void)
{
    CLEANUP(message_done) struct message message = {.fd = -1};
    return channel_receive(&channel, &message) ?: message.result;
}

void spawner_start(void)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return;
    channel.socket = sockets[0];
    AUTO_FD int theirs = sockets[1];
    pthread_t thread;
    if (pthread_create(&thread, nullptr, serve, &theirs) != 0 || await_result() < 0)
        close_fd(&channel.socket);
}

pid_t spawner_thread_id(void)
{
    return channel.socket < 0 ? getpid() : thread_id;
}

int spawner_run(int (*spawn)(const int *fds, size_t count, void *context), const int *fds,
                size_t count, void *context)
{
    if (channel.socket < 0)
        return spawn(fds, count, context);
    order = (typeof(order)){spawn, context, count};
    /* One that is not sent is missed on the other side. */
    for (size_t i = 0; i < count; i++)
        (void)channel_send(&channel, MESSAGE_RESULT, 1, nullptr, fds[i]);
    return channel_send(&channel, MESSAGE_RESULT, 0, nullptr, -1) ?: await_result();
}
