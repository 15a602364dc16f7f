/* stackweave-upload: the only process that uses the network. task.h says how it is driven. */
#include <curl/curl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>

#include "native/base/log.h"
#include "native/base/privileges.h"
#include "native/base/sandbox.h"
#include "orchestrator/supervision/child.h"
#include "orchestrator/upload/uploader/session.h"

static task_runner *const runners[] = {
    [TASK_SEND] = send_profile,
    [TASK_FETCH_CONFIG] = fetch_config,
    [TASK_ASK_CLOUD] = ask_cloud,
    [TASK_LISTEN] = serve_endpoint,
    [TASK_FETCH_DEBUG_FILE] = fetch_debug_file,
    [TASK_CHECK] = check_backend,
};

static bool run_next_task(struct session *session)
{
    CLEANUP(message_done) struct message storage = {.fd = -1};
    CLEANUP(task_files_done) struct task_files files = NO_TASK_FILES;
    struct task task;
    if (task_receive(&session->channel, &storage, &task, &files) < 0 ||
        task.numbers.kind >= LENGTH(runners))
        return false;
    runners[task.numbers.kind](session, &task, &files);
    return true;
}

static void *run_session(void *argument)
{
    AUTO_FREE struct session *session = argument;
    session->channel.body = descriptor_receive(session->channel.socket);
    session->http = http_new();
    while (run_next_task(session))
        memory_trim();
    http_free(session->http);
    close_fd(&session->channel.socket);
    close_fd(&session->channel.body);
    free(session->ticket);
    return nullptr;
}

int main(int argc, char **argv)
{
    if (privileges_drop() < 0)
        return EXIT_FAILURE;
    if (argc != 2 || strcmp(argv[1], UPLOADER_SERVE) != 0) {
        log_info(UPLOADER_PROGRAM " is started by stackweave; see `stackweave --help`");
        return EXIT_FAILURE;
    }
    (void)signal(SIGPIPE, SIG_IGN);
    (void)mallopt(M_ARENA_MAX, 1);
    static struct host host;
    if (host_identify(&host) < 0 || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
        sandbox_enter(SANDBOX_UPLOADER) < 0)
        return EXIT_FAILURE;
    memory_shed_start_up();

    for (int socket; (socket = descriptor_receive(CHILD_FIRST_FD)) >= 0;) {
        struct session *session = NEW(struct session);
        *session = (struct session){.channel.socket = socket, .host = &host};
        pthread_t thread;
        if (pthread_create(&thread, nullptr, run_session, session) != 0)
            out_of_memory();
        (void)pthread_detach(thread);
    }
    /* Other threads may be inside the libraries that exit() would tear down. */
    _exit(EXIT_SUCCESS);
}
