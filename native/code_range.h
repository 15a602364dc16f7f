/* A stretch of executable memory in a process. Freestanding. */
#pragma once

#include "native/rule.h"

/* Other values of `module` are numbers that the supervisor gives to files, and never reuses. */
#define MODULE_ANONYMOUS 0U
#define MODULE_UNREADABLE 0xffffffffU

#define CODE_RANGES_MAX 2048

struct code_range {
    u64 start;
    u64 end;
    u64 file_offset;
    u32 module;
    u32 runtime; /* that the module holds, or 0 */
};

INLINE bool code_range_has_rules(const struct code_range *range)
{
    return range->module != MODULE_ANONYMOUS && range->module != MODULE_UNREADABLE;
}

/* For a range without rules. JITs mostly keep frame pointers; files mostly do not. */
INLINE union unwind_rule code_range_default_rule(const struct code_range *range)
{
    union unwind_rule rule = {.bits = 0};
    rule.kind = range->module == MODULE_ANONYMOUS ? RULE_FRAME_POINTER : RULE_NONE;
    return rule;
}
