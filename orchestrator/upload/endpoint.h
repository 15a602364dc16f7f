/* The supervisor's side of `listen`: it binds the socket, which the uploader serves. */
#pragma once

#include "orchestrator/upload/lane.h"

struct endpoint {
    struct lane lane;
    void (*write_metrics)(struct endpoint *endpoint, struct buffer *text);
    char *address;
    int socket;
};

int endpoint_init(struct endpoint *endpoint,
                  void (*write_metrics)(struct endpoint *endpoint, struct buffer *text));
void endpoint_done(struct endpoint *endpoint);
/* `address` is NULL for none. Logs its errors. */
int endpoint_configure(struct endpoint *endpoint, const char *address);
