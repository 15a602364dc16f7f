#pragma once

#include "runtimes/runtime.h"

int node_load_function(const struct target *target, const struct raw_frame *frame,
                       struct buffer *ret);
void node_describe(const struct target *target, const struct buffer *function,
                   const struct raw_frame *frame, struct frame_sink *sink, size_t index);
