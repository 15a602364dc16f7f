#include "orchestrator/upload/endpoint.h"

#include <netdb.h>
#include <stdint.h>

#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/upload/settings.h"

#define BACKLOG 32

/* Takes no host name but localhost, since looking one up could block. */
static int parse_address(const char *address, struct addrinfo **ret)
{
    AUTO_FREE char *copy = duplicate_text(address);
    char *host = copy;
    char *port = strrchr(host, ':');
    if (!port)
        return -EINVAL;
    *port++ = '\0';
    if (host[0] == '[' && text_ends_with(host, "]"))
        *strrchr(++host, ']') = '\0';
    unsigned long number = strtoul(port, nullptr, 10);
    const struct addrinfo hints = {
        .ai_flags = AI_PASSIVE | AI_NUMERICHOST | AI_NUMERICSERV,
        .ai_socktype = SOCK_STREAM,
    };
    const char *node = strcmp(host, "localhost") == 0 ? "127.0.0.1" : *host ? host : nullptr;
    bool good = number > 0 && number <= UINT16_MAX && getaddrinfo(node, port, &hints, ret) == 0;
    return good ? 0 : -EINVAL;
}

static int listen_on(const char *address)
{
    struct addrinfo *found;
    if (parse_address(address, &found) < 0)
        return log_error(-EINVAL, "cannot listen on %s; give ADDRESS:PORT, as in 127.0.0.1:9464",
                         address);
    AUTO_FD int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool failed = fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
                  bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0;
    int r = or_errno(failed ? -1 : 0);
    freeaddrinfo(found);
    if (r < 0)
        return log_error(r, "cannot listen on %s: %m; give listen another address", address);
    return steal_fd(&fd);
}

static void hand_over(struct lane *lane)
{
    struct endpoint *endpoint = CONTAINER_OF(lane, struct endpoint, lane);
    lane_run(lane, &(struct task){.numbers.kind = TASK_LISTEN},
             (struct subject){.fd = endpoint->socket});
}

static void on_report(struct lane *lane, const struct report *report)
{
    struct endpoint *endpoint = CONTAINER_OF(lane, struct endpoint, lane);
    lane_log(lane, "cannot serve /metrics and /healthz", report->problem);
    if (report->kind == REPORT_FINAL) {
        lane_back_off(lane, 0);
        return;
    }
    lane->failures = 0;
    CLEANUP(buffer_done) struct buffer text = {};
    if (report->kind == REPORT_WANTS_METRICS)
        endpoint->write_metrics(endpoint, &text);
    buffer_append(&text, "", 1);
    (void)report_send(&lane->connection.channel,
                      &(struct report){.results = {(const char *)text.items}});
}

int endpoint_init(struct endpoint *endpoint,
                  void (*write_metrics)(struct endpoint *endpoint, struct buffer *text))
{
    static const struct lane_hooks hooks = {.on_time = hand_over, .on_report = on_report};
    endpoint->write_metrics = write_metrics;
    return lane_init(&endpoint->lane, &hooks);
}

static void stop_listening(struct endpoint *endpoint)
{
    if (!endpoint->address)
        return;
    lane_stop(&endpoint->lane);
    /* Frees the port now, though the uploader still holds the socket. */
    (void)shutdown(endpoint->socket, SHUT_RDWR);
    close_fd(&endpoint->socket);
    free(STEAL(endpoint->address));
}

void endpoint_done(struct endpoint *endpoint)
{
    stop_listening(endpoint);
    lane_done(&endpoint->lane);
}

int endpoint_configure(struct endpoint *endpoint, const char *address)
{
    if (same_setting(address, endpoint->address))
        return 0;
    stop_listening(endpoint);
    if (!address)
        return 0;
    endpoint->socket = listen_on(address);
    if (endpoint->socket < 0)
        return endpoint->socket;
    endpoint->address = duplicate_text(address);
    lane_wait(&endpoint->lane, 0);
    return 0;
}
