/* V8's strings, which may be in pieces, outside the heap, and one or two bytes wide. */
#pragma once

#include "runtimes/node/objects.h"
#include "runtimes/runtime.h"

bool node_is_string(const struct target *target, u64 object);

/* As UTF-8, cut to FRAME_TEXT_MAX characters. NULL if it is no string, or an empty one. */
char *node_text(const struct target *target, u64 string);

/*
 * Whether a field holds no text on purpose: a number, `undefined` or the empty string. Where there
 * is neither that nor a text, the collector is moving the string.
 */
bool node_is_blank(const struct target *target, u64 word);

/* Appends, as a u32, where each line ends, up to a limit. The last ends with the string. */
bool node_find_line_ends(const struct target *target, u64 string, struct buffer *ret);
