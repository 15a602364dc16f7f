/* A kind of server that takes profiles. send.c splits them, and does the rest that is shared. */
#pragma once

#include "native/span.h"
#include "orchestrator/upload/uploader/host.h"
#include "orchestrator/upload/uploader/http.h"

/* What one request holds. */
struct piece {
    const struct profile *profile; /* an excerpt, so all of it may leave the host */
    const struct host *host;
    const struct task_numbers *task;
    const char *ticket; /* what the server last asked us to repeat, or NULL */
};

/* What the body of a reply says. The caller frees the texts. */
struct verdict {
    char *message;
    char *ticket;
    bool rejected; /* in whole or in part, whatever the status */
};

struct backend {
    const char *title;
    const char *path; /* under the URL that the user gave */
    const char *content_type;
    const char *content_encoding; /* or NULL */
    const char *token_header;     /* or NULL, for a bearer token */
    const char *service_header;   /* or NULL */
    const char *health_path;      /* or NULL, if an empty request serves as a check */
    struct span empty_request;
    size_t depth_max;
    size_t frame_size; /* about what each frame of each stack adds to a request */
    bool has_tables_per_series;
    /* Whether a request that got this status may be sent again. */
    bool (*is_transient)(long status);
    /* Makes a request's body. Returns its size as the server counts it against its limits. */
    size_t (*encode)(const struct piece *piece, struct buffer *body);
    struct verdict (*read_reply)(const struct http_reply *reply);
};

extern const struct backend pyroscope_backend;
extern const struct backend otlp_backend;
extern const struct backend studio_backend;

/* For the servers that answer in JSON, and whose protocols allow a retry of any passing fault. */
struct verdict backend_read_json(const struct http_reply *reply);
bool backend_is_passing_fault(long status);
