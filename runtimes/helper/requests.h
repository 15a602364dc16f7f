/* A helper's work. Each handler reads a request, writes the reply's body and returns its result. */
#pragma once

#include "native/user_walk.h"
#include "runtimes/helper/protocol.h"
#include "runtimes/runtime.h"

struct request_context {
    enum runtime_id runtime_id;
    const struct runtime *runtime; /* NULL in the native helper */
    struct message *request;
    struct buffer *reply;
    struct target target;
    struct user_walk *walk; /* over the target, and current */
};

extern const struct runtime *const runtimes[RUNTIME_COUNT];

int handle_inspect(struct request_context *context);
int handle_attach(struct request_context *context);
int handle_walk(struct request_context *context);
int handle_whole_walk(struct request_context *context);
int handle_name_runtime(struct request_context *context);
int handle_name_native(struct request_context *context);
int handle_name_source(struct request_context *context);
int handle_check_debug_file(struct request_context *context);
int handle_name_kernel(struct request_context *context);
int handle_name_generated(struct request_context *context);
