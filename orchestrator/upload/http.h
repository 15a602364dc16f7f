/* A connection to one backend. Only the uploader may link this. */
#pragma once

#include "native/base/memory.h"
#include "orchestrator/upload/backend.h"

/* Sends nothing yet. -EINVAL is a bad URL. Logs its errors, which never show the URL's secrets. */
int http_open(const char *url, const struct backend *backend, struct http **ret);
void http_free(struct http *http);
DEFINE_AUTO(http)

/* Tries a bounded number of times, with the same bytes. Logs its errors. */
int http_post(struct http *http, const struct buffer *body);

void http_pause(u64 duration);
