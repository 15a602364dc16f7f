#include "orchestrator/upload/connection.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "native/base/text.h"
#include "orchestrator/supervision/child.h"

#define DOUBLINGS_MAX 16

static const char *const proxy_variables[] = {
    "http_proxy=", "https_proxy=", "HTTPS_PROXY=", "all_proxy=",
    "ALL_PROXY=",  "no_proxy=",    "NO_PROXY=",
};

static struct {
    pid_t pid;
    int socket;
    u32 generation;
    u32 connections;
    u64 restarts;
} uploader;

/* Only our end never blocks. */
static int open_sockets(int *ret_ours, int *ret_theirs)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return or_errno(-1);
    *ret_ours = sockets[0];
    *ret_theirs = sockets[1];
    return or_errno(fcntl(*ret_ours, F_SETFL, O_NONBLOCK));
}

static int start(void)
{
    const char *environment[LENGTH(proxy_variables) + 1] = {nullptr};
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < LENGTH(proxy_variables) && count < LENGTH(proxy_variables); i++)
            if (text_starts_with(*entry, proxy_variables[i]))
                environment[count++] = *entry;

    AUTO_FD int ours = -1;
    AUTO_FD int theirs = -1;
    pid_t pid = 0;
    int r = open_sockets(&ours, &theirs);
    if (r == 0)
        r = child_start((const char *[]){UPLOADER_PROGRAM, UPLOADER_SERVE, nullptr}, environment,
                        &theirs, 1, &pid);
    if (r < 0)
        return r;
    uploader.pid = pid;
    uploader.socket = steal_fd(&ours);
    uploader.generation++;
    uploader.connections = 0;
    return 0;
}

static void stop(void)
{
    (void)kill(uploader.pid, SIGKILL);
    close_fd(&uploader.socket); /* which ends it too, where we may not signal another user */
    (void)TEMP_FAILURE_RETRY(waitpid(uploader.pid, nullptr, 0));
    uploader.pid = 0;
}

int connection_open(struct connection *connection)
{
    AUTO_FD int body = or_errno(memfd_create("stackweave-upload", MFD_CLOEXEC));
    AUTO_FD int ours = -1;
    AUTO_FD int theirs = -1;
    int r = body < 0 ? body : open_sockets(&ours, &theirs);
    if (r == 0)
        r = descriptor_send(ours, body);
    if (r == 0 && !uploader.pid)
        r = start();
    if (r < 0)
        return r;

    uploader.connections++;
    *connection = (struct connection){{steal_fd(&ours), steal_fd(&body)}, uploader.generation};
    r = descriptor_send(uploader.socket, theirs);
    if (r < 0)
        connection_abandon(connection);
    return r;
}

static bool is_current(const struct connection *connection)
{
    return uploader.pid && connection->generation == uploader.generation;
}

void connection_close(struct connection *connection)
{
    if (!connection->generation)
        return;
    if (is_current(connection) && --uploader.connections == 0)
        stop();
    close_fd(&connection->channel.socket);
    close_fd(&connection->channel.body);
    connection->generation = 0;
}

void connection_abandon(struct connection *connection)
{
    if (is_current(connection)) {
        uploader.restarts++;
        stop();
    }
    connection_close(connection);
}

u64 uploader_restarts(void)
{
    return uploader.restarts;
}

pid_t uploader_pid(void)
{
    return uploader.pid;
}

u64 random_time(u64 limit)
{
    return arc4random_uniform((u32)LESSER(limit / MILLISECOND, UINT32_MAX)) * MILLISECOND;
}

u64 backoff_time(u32 failures, u64 first, u64 longest)
{
    u64 limit = LESSER(first << LESSER(failures - 1, DOUBLINGS_MAX), longest);
    return limit / 2 + random_time(limit / 2);
}
