/* Serves /metrics and /healthz. The supervisor is asked each time, so a stuck one shows as 503. */
#include <fcntl.h>
#include <limits.h>
#include <microhttpd.h>
#include <poll.h>

#include "orchestrator/upload/uploader/session.h"

#define ANSWER_MILLISECONDS_MAX 3000
#define CONNECTIONS_MAX 64U
#define CONNECTIONS_A_CLIENT_MAX 16U
#define IDLE_SECONDS_MAX 10U

struct server {
    const struct channel *channel;
    bool awaits_answer; /* to a question that has been given up */
};

static int await_answer(struct server *server, int milliseconds, struct message *storage,
                        struct report *ret)
{
    struct pollfd socket = {.fd = server->channel->socket, .events = POLLIN};
    if (poll(&socket, 1, milliseconds) <= 0)
        return -ETIMEDOUT;
    server->awaits_answer = false;
    return report_receive(server->channel, storage, ret);
}

/* NULL if the supervisor does not answer. */
static char *ask_supervisor(struct server *server, enum report_kind question)
{
    CLEANUP(message_done) struct message storage = {.fd = -1};
    struct report answer;
    if (server->awaits_answer ||
        report_send(server->channel, &(struct report){.kind = question}) < 0)
        return nullptr;
    server->awaits_answer = true;
    if (await_answer(server, ANSWER_MILLISECONDS_MAX, &storage, &answer) < 0)
        return nullptr;
    return duplicate_text(answer.results[0] ? answer.results[0] : "");
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    (void)MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                  "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, UNUSED const char *version,
                                  UNUSED const char *body, UNUSED size_t *body_size,
                                  UNUSED void **state)
{
    bool metrics = strcmp(path, "/metrics") == 0;
    if (!metrics && strcmp(path, "/healthz") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, "only /metrics and /healthz are served\n");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");
    AUTO_FREE char *text =
        ask_supervisor(server, metrics ? REPORT_WANTS_METRICS : REPORT_WANTS_SIGN_OF_LIFE);
    if (!text)
        return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "the agent does not answer\n");
    return reply(connection, MHD_HTTP_OK, metrics ? text : "ok\n");
}

static void serve(struct server *server, struct MHD_Daemon *daemon)
{
    struct pollfd watched[] = {
        {server->channel->socket, POLLIN, 0},
        {MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0},
    };
    for (;;) {
        MHD_UNSIGNED_LONG_LONG time;
        bool timed = MHD_get_timeout(daemon, &time) == MHD_YES;
        (void)poll(watched, LENGTH(watched), timed ? (int)LESSER(time, INT_MAX) : -1);
        /* A late answer, or the channel's end. */
        CLEANUP(message_done) struct message storage = {.fd = -1};
        struct report late;
        if (watched[0].revents && await_answer(server, 0, &storage, &late) < 0)
            return;
        (void)MHD_run(daemon);
    }
}

void serve_endpoint(struct session *session, UNUSED const struct task *task,
                    const struct task_files *files)
{
    struct server server = {.channel = &session->channel};
    /* The daemon closes its socket. */
    int socket = fcntl(files->fds[TASK_SUBJECT], F_DUPFD_CLOEXEC, 0);
    struct MHD_Daemon *daemon =
        socket < 0 ? nullptr
                   : MHD_start_daemon(MHD_USE_EPOLL, 0, nullptr, nullptr, on_request, &server,
                                      MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_CONNECTION_LIMIT,
                                      CONNECTIONS_MAX, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
                                      CONNECTIONS_A_CLIENT_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
                                      IDLE_SECONDS_MAX, MHD_OPTION_END);
    if (daemon) {
        serve(&server, daemon);
        MHD_stop_daemon(daemon);
    }
    (void)report_send(&session->channel,
                      &(struct report){.problem = "the server did not start; raise `ulimit -n`"});
}
