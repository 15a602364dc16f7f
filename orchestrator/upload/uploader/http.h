/* HTTP, with the TLS, proxy and credentials that all servers share. Only the uploader links this.
 */
#pragma once

#include "orchestrator/upload/task.h"

/* Keeps its connections from one request to the next. */
struct http;

struct http_target {
    const struct destination_settings *server;
    const struct task_files *files;
    const char *title;        /* what a message calls the server */
    const char *path;         /* added to the URL, unless that ends with it; or NULL */
    const char *token_header; /* in place of a bearer token; or NULL */
    u64 time_max;             /* for one request; 0 for the usual */
    size_t reply_max;         /* 0 for enough to hold an error */
};

/* It lasts until the next request. */
struct http_reply {
    long status;   /* 0 if none came */
    bool complete; /* the whole body is there */
    u64 retry_after;
    const char *body; /* with a NUL after it */
    size_t size;
};

struct http *http_new(void);
void http_free(struct http *http);
DEFINE_AUTO(http)

/* Forgets the last target and its headers. Returns NULL, or a problem that the caller frees. */
char *http_aim(struct http *http, const struct http_target *target);
/* Ignores a value that is NULL, or that would end the header's line. */
void http_add_header(struct http *http, const char *name, const char *value);

/* Tries once, and follows no redirect. `body` may be NULL. */
struct http_reply http_request(struct http *http, const char *method, const struct buffer *body);
/* A GET whose body goes to `take`, which works as fwrite() does. Gives up when it stalls. */
struct http_reply http_download(struct http *http, size_t (*take)(char *, size_t, size_t, void *),
                                void *context);
/* A header of the last reply, or NULL. */
const char *http_reply_header(struct http *http, const char *name);

/* Why the last request failed, with the server's `message` if that shows no secret. Free it. */
char *http_problem(const struct http *http, const struct http_reply *reply, const char *message);
