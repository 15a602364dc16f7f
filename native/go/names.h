#pragma once

#include "native/frame.h"
#include "native/module.h"

/*
 * If the address of `blank` is in a Go function, gives `sink` its frames, inlined ones first, and
 * returns true.
 */
bool go_emit_frames(struct module *module, const struct frame *blank, struct frame_sink *sink,
                    size_t index);

/* The release that built it, such as 1.22.3; empty before 1.18, or without section headers. */
struct span go_release(struct module *module);
