/* One channel's thread, and the tasks that it runs. Each task ends by sending its final report. */
#pragma once

#include "orchestrator/upload/uploader/host.h"
#include "orchestrator/upload/uploader/http.h"

struct session {
    struct channel channel;
    const struct host *host;
    struct http *http;
    /* What has been learnt of the server that takes profiles: */
    char *ticket;
    size_t request_size_max; /* 0 unless it has refused the usual size */
};

typedef void task_runner(struct session *session, const struct task *task,
                         const struct task_files *files);

task_runner send_profile;
task_runner fetch_config;
task_runner check_backend;
task_runner fetch_debug_file;
task_runner ask_cloud;
task_runner serve_endpoint;
