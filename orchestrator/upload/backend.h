/* A kind of server that takes profiles. */
#pragma once

#include "orchestrator/profile/profile.h"
#include "orchestrator/upload/host.h"

struct http;

struct backend {
    const char *name;
    const char *path; /* under the URL that the user gave */
    const char *content_type;
    /* Whether a request that got this status may be sent again. */
    bool (*is_transient)(long status);
    /* Posts the profile, in as many requests as the server's limits call for. Logs its errors. */
    int (*send)(struct http *http, const struct profile *profile, const struct host *host);
};

extern const struct backend pyroscope_backend;
