/* The words for what a stack lacks: the cause, and the fix where there is one. */
#pragma once

#include "native/frame.h"
#include "orchestrator/profile/merge.h"

/* Completes "N stacks were truncated: ". */
const char *gap_cause(enum walk_status status);

struct frame gap_truncated(enum walk_status status);
struct frame gap_marker(enum marker marker);
struct frame gap_anonymous_code(void);
/* A frame that its helper could not name. */
struct frame gap_unnamed(enum frame_kind kind);
/* A frame in a file that could not be read. `name` receives its name. */
struct frame gap_unreadable_file(const char *path, char name[FRAME_TEXT_MAX]);
