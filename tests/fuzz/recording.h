/*
 * What a helper saw of one real process, for fuzz_runtime.c to play back. The file is a sequence of
 * parts, as a message is. Each entry is a struct recorded, and the parts that its kind lists.
 */
#pragma once

#include "native/base/types.h"

enum recorded_kind {
    RECORDED_PAGE,       /* its bytes, as the entries that follow found them */
    RECORDED_MODULE,     /* its path */
    RECORDED_ATTACHMENT, /* struct code_range[] */
    RECORDED_SAMPLE,     /* struct code_range[], memory copies, struct walk_cursor */
};

struct recorded {
    u32 kind;
    u32 runtime;
    u64 number; /* a page's address, or a module's id */
};
