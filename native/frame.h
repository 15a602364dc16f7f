/* A named frame: what helpers produce and every output shows. */
#pragma once

#include "native/base/types.h"

/* The longest name, signature, module, file or note that is kept, in bytes. */
#define FRAME_TEXT_MAX 1024
/* The most frames that one address may expand to through inlining. */
#define FRAME_INLINED_MAX 64

enum frame_kind {
    FRAME_MARKER, /* not code: [truncated] and its like */
    FRAME_KERNEL,
    FRAME_NATIVE,
    FRAME_JAVA,
    FRAME_PYTHON,
    FRAME_RUBY,
    FRAME_PHP,
    FRAME_JAVASCRIPT,
    FRAME_KIND_COUNT,
};

enum frame_tier {
    TIER_NONE, /* compiled ahead of time, or not known */
    TIER_INTERPRETED,
    TIER_BASELINE,
    TIER_OPTIMISED,
    TIER_COUNT,
};

/* Texts are borrowed. NULL, or 0 for a number, means not known. */
struct frame {
    const char *name;      /* as in folded output, less the kind's suffix */
    const char *signature; /* the mangled symbol, or a Java descriptor */
    const char *module;    /* the binary's path, or the package or module */
    const char *file;
    const char *build_id; /* of the binary, in hex */
    const char *note;     /* why the frame is unnamed or the stack cut, and the fix */
    u64 address;          /* in the binary's own address space, as addr2line takes it */
    u32 line;
    u32 first_line;
    /* How many bytes of native code before the address, and from it on, have this name. */
    u32 reach_before, reach_after;
    enum frame_kind kind;
    enum frame_tier tier;
    bool inlined; /* into the next frame outward */
};

/* Receives the frames at the `index`th address of a batch, innermost first. */
struct frame_sink {
    void (*add)(struct frame_sink *sink, size_t index, const struct frame *frame);
};
